"""Drawn faces whose shape follows a made-up BMI. They show nobody."""

import csv
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

SIDE = 320
OVERSAMPLING = 2
SKINS = np.array([(255, 221, 195), (236, 188, 150), (200, 144, 104), (156, 104, 70), (116, 76, 54)])
HAIRS = np.array([(30, 25, 24), (74, 48, 32), (130, 84, 42), (206, 168, 96), (150, 62, 34), (160, 160, 164)])
IRISES = np.array([(72, 44, 24), (58, 96, 140), (70, 108, 68), (36, 28, 24)])

Colour = NDArray[np.floating] | NDArray[np.integer]


def draw_dataset(folder: Path, people: int, seed: int = 0, *, test_people: int | None = None) -> Path:
    """Draw two photos of each person, and return the path of their label table.

    Values resemble the Face-to-BMI paper's. Without `test_people` the table has no split.
    """
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(seed)
    rows = []
    for person in range(people):
        gender = "male" if rng.random() < 0.55 else "female"
        usual, build = rng.normal(3.45, 0.19), rng.normal(0, 0.11)
        for photo, change in enumerate([0.11, -0.11]):
            bmi = float(np.clip(np.exp(usual + change + rng.normal(0, 0.06)), 16, 70))
            # As in life, a face tells only part of the story.
            fullness = (np.log(bmi) - 3.45 + build + rng.normal(0, 0.07)) / 0.28
            name = f"photos/{person:05}-{photo}.jpg"
            draw_face(fullness, gender, np.random.default_rng([seed, person]), rng).save(folder / name, quality=88)
            row = {"file": name, "person": f"drawn-{person}", "bmi": round(bmi, 2), "gender": gender}
            rows.append(row if test_people is None else row | {"split": "test" if person < test_people else "train"})
    with (folder / "labels.csv").open("w", newline="") as table:
        writer = csv.DictWriter(table, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return folder / "labels.csv"


def draw_face(fullness: float, gender: str, person: np.random.Generator, photo: np.random.Generator) -> Image.Image:
    """`fullness` is 0 for an average face, with a spread of about 1. `person` fixes the looks that last."""
    full, male = float(np.tanh(fullness / 2.2)), gender == "male"
    skin = person.choice(SKINS) * person.uniform(0.94, 1.02)
    hair, iris = person.choice(HAIRS), person.choice(IRISES)
    eye_gap, fringe, hair_length, nose = person.uniform([9.5, -25, 10, 4], [11, -18, 40, 5.2])
    smile = photo.uniform(0, 3.5)
    pen = _Pen(photo.uniform(170, 240, 3), photo.uniform(-2, 2, 2) + np.array([50, 46]), photo.uniform(0.95, 1.05))

    cheek, jaw, neck = 23.5 + 6.5 * full, 17 + 10.5 * full + male, 12 + 7.5 * full + male
    if not male:
        pen.oval(0, hair_length / 2 - 17, cheek + 5, hair_length / 2 + 21, hair)
    pen.oval(0, 64, 38 + 14 * full, 27, photo.uniform(40, 190, 3))
    pen.shape(np.array([[-neck, 10], [neck, 10], [neck + 1, 40], [-neck - 1, 40]]), skin * 0.8)
    pen.oval(0, 40, neck + 1, 6, skin * 0.8)
    if full > 0:
        pen.oval(0, 26, jaw - 4, 7 + 8 * full, skin * 0.9)
    for side in (-1, 1):
        pen.oval(side * (22.5 + 4.5 * full), 1, 3.2, 6, skin * 0.88)
    heights = np.linspace(-32, 31, 48)
    widths = np.interp(heights, [-32, -12, 7, 20, 31], [22, 22.5 + 3 * full, cheek, jaw + 3.5, jaw + 1])
    widths = np.convolve(np.pad(widths, 5, "edge"), np.ones(11) / 11, "valid")
    widths *= (1 - np.abs((heights + 0.5) / 31.5).clip(0, 1) ** 3.2) ** 0.45
    outline = np.concatenate([np.stack([widths, heights], 1), np.stack([-widths, heights], 1)[::-1]])
    for inset, light in [(1, 0.9), (0.95, 0.95), (0.88, 1)]:
        pen.shape(outline * [inset, (1 + inset) / 2], skin * light)
    across = np.linspace(-1, 1, 24)
    crown = np.stack([across * (24.5 + 3 * full), -9 - 27 * np.sqrt(1 - across**2)], 1)
    hairline = np.stack([across * (21.5 + 3 * full), -9 + (fringe + 9) * (1 - across**4)], 1)
    pen.shape(np.concatenate([crown, hairline[::-1]]), hair)

    for side in (-1, 1):
        x = side * eye_gap
        pen.oval(x, -4.5, 6.6, 4, skin * 0.86)
        pen.oval(x, -4.4, 4.9, 2.5 - 0.5 * full, hair * 0.3)
        pen.oval(x, -4, 4.5, 2.1 - 0.5 * full, np.full(3, 244))
        pen.oval(x, -4.1, 2.1, 2.1 - 0.4 * full, iris)
        pen.oval(x, -4.1, 0.9, 0.9, np.zeros(3))
        pen.line(np.stack([x + across * 5.5, -11.2 + 1.5 * across**2], 1), 1.1 + 0.7 * male, hair * 0.7)
        pen.oval(side * (12 + 4 * full), 9, 4.5 + 2.5 * full, 3.5 + 2 * full, skin * [1, 0.94, 0.93])
        pen.line(np.array([[side * 2.2, -2], [side * 3, 5], [side * nose, 9]]), 0.8, skin * 0.88)
    pen.oval(0, 9.8, nose + full, 1.9, skin * 0.8)
    for side in (-1, 1):
        pen.oval(side * 2.6, 10.3, 1.2, 0.7, skin * 0.45)
    mouth = np.stack([across * 8.5, 19 - smile * across**2], 1)
    lips = np.stack([0 * across, (2.4 - 0.6 * male) * (1 - across**2)], 1)
    pen.shape(np.concatenate([mouth - 0.7 * lips, (mouth + lips)[::-1]]), skin * [0.86, 0.58, 0.6])
    pen.line(mouth, 0.6, skin * 0.38)
    return pen.image.reduce(OVERSAMPLING)


class _Pen:
    """Draws in hundredths of the picture's side, measured from the middle of the face."""

    def __init__(self, background: Colour, centre: NDArray[np.float64], zoom: float) -> None:
        self.image = Image.new("RGB", (SIDE * OVERSAMPLING,) * 2, _rgb(background))
        self.draw = ImageDraw.Draw(self.image)
        self.centre, self.zoom, self.unit = centre, zoom, SIDE * OVERSAMPLING / 100

    def _place(self, points: NDArray[np.float64]) -> list[float]:
        return ((self.centre + points * self.zoom) * self.unit).ravel().tolist()

    def oval(self, x: float, y: float, half_width: float, half_height: float, colour: Colour) -> None:
        corners = np.array([[x - half_width, y - half_height], [x + half_width, y + half_height]])
        self.draw.ellipse(self._place(corners), _rgb(colour))

    def shape(self, points: NDArray[np.float64], colour: Colour) -> None:
        self.draw.polygon(self._place(points), _rgb(colour))

    def line(self, points: NDArray[np.float64], width: float, colour: Colour) -> None:
        self.draw.line(self._place(points), _rgb(colour), round(width * self.unit))


def _rgb(colour: Colour) -> tuple[int, ...]:
    return tuple(min(int(channel), 255) for channel in colour.tolist())
