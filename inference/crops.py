"""Crops that follow a face's landmarks: the aligned face, the same with its eyes barred, and its middle."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import dlib
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw

from inference.errors import InferenceError
from inference.landmarks import ADVICE, NEEDS_68, locate
from inference.pictures import GREY, Effects, decode

SIDE = 448
# Between the eyes, between the eyes and the nose: points that hardly move with weight, so that the crop does
# not scale away a face's width. Left eye, right eye and base of the nose, as shares of the side.
TEMPLATE = np.array([0.395 + 0.40j, 0.605 + 0.40j, 0.5 + 0.565j])
# The mid-face paper's 146 x 86 of a 200 x 200 face, and where the eyes go. It is stored larger, for people to see.
MID_FACE, MID_FACE_EYES, MID_FACE_ZOOM = (146, 86), np.array([35 + 28j, 111 + 28j]), 4
BAR = np.array([-0.42 - 0.2j, 1.42 - 0.2j, 1.42 + 0.2j, -0.42 + 0.2j])  # with one eye at 0 and the other at 1
# The same three in each of dlib's models, by its number of points.
ANCHORS = {68: ([36, 39], [42, 45], [33]), 5: ([2, 3], [0, 1], [4])}
SEARCH_SIDES = (512, 1280)  # The detector finds faces of 80 pixels and up.
NO_EFFECTS = Effects()

Points = NDArray[np.complex128]  # as x + iy


@dataclass(frozen=True)
class Cropped:
    jpeg: bytes
    faces: int
    share: float | None = None  # of the photo's area, taken by the largest face's box


@dataclass(frozen=True)
class Face:
    landmarks: Points
    share: float


def crop(data: bytes, kind: str, effects: Effects = NO_EFFECTS) -> Cropped:
    """Crop to the largest face. With none, the whole photo stands in for `face`, and a blank for the others."""
    image = decode(data, 1024)
    faces = find_faces(image)
    if faces:
        image = CROPS[kind](image, faces[0].landmarks)
    elif kind != "face":
        image = Image.new("RGB", MID_FACE, GREY)
    return Cropped(effects.as_jpeg(image), len(faces), faces[0].share if faces else None)


def find_faces(image: Image.Image) -> list[Face]:
    """Largest first."""
    detector, predictor = _models(locate())
    grey = image.convert("L")
    for side in SEARCH_SIDES:
        zoom = side / max(image.size)
        pixels = np.array(grey.resize((max(1, round(image.width * zoom)), max(1, round(image.height * zoom)))))
        if boxes := sorted(detector(pixels), key=lambda box: -box.area()):
            points = [np.array([complex(p.x, p.y) for p in predictor(pixels, box).parts()]) for box in boxes]
            return [Face(at / zoom, box.area() / pixels.size) for at, box in zip(points, boxes, strict=True)]
    return []


def align(image: Image.Image, landmarks: Points) -> Image.Image:
    return _warp(image, _anchors(landmarks), TEMPLATE * SIDE, (SIDE, SIDE))


def bar_eyes(image: Image.Image, landmarks: Points) -> Image.Image:
    left, right, _ = _anchors(landmarks)
    ImageDraw.Draw(image).polygon([(at.real, at.imag) for at in left + BAR * (right - left)], "black")
    return align(image, landmarks)


def mid_face(image: Image.Image, landmarks: Points, marked: bool = False) -> Image.Image:
    eyes, places = _anchors(landmarks)[:2], MID_FACE_EYES * MID_FACE_ZOOM
    middle = _warp(image, eyes, places, (MID_FACE[0] * MID_FACE_ZOOM, MID_FACE[1] * MID_FACE_ZOOM))
    if marked:
        if len(landmarks) != 68:
            raise InferenceError(NEEDS_68)
        for at in np.polyval(np.polyfit(eyes, places, 1), landmarks):
            ImageDraw.Draw(middle).circle((at.real, at.imag), 1.25 * MID_FACE_ZOOM, "lime")
    return middle


CROPS: dict[str, Callable[[Image.Image, Points], Image.Image]] = {
    "face": align,
    "eyes-barred": bar_eyes,
    "mid-face": mid_face,
    "mid-face-landmarks": partial(mid_face, marked=True),
}


def _anchors(landmarks: Points) -> Points:
    return np.array([landmarks[points].mean() for points in ANCHORS[len(landmarks)]])


def _warp(image: Image.Image, anchors: Points, places: Points, size: tuple[int, int]) -> Image.Image:
    """Turn, scale and shift the photo so that its anchors come to their places, never stretching it."""
    # With points as complex numbers, such a map is a straight line.
    slope, offset = np.polyfit(places, anchors, 1)
    # An affine transform samples without smoothing, so a large face is cut at its own size and then shrunk.
    width, height = (max(side, round(side * abs(slope))) for side in size)
    slope *= size[0] / width
    matrix = (slope.real, -slope.imag, offset.real, slope.imag, slope.real, offset.imag)
    face = image.transform((width, height), Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC, fillcolor=GREY)
    return face.resize(size, Image.Resampling.LANCZOS)


def require_model(kind: str) -> None:
    """Find out, before any photo is cropped, whether the landmark model can be had, read and used for this crop."""
    _, predictor = _models(path := locate(kind))
    points = predictor(np.zeros((2, 2), np.uint8), dlib.rectangle(0, 0, 1, 1)).num_parts
    if points not in ANCHORS:
        raise InferenceError(f"{path.name} marks {points} points, and Pairlab needs 5 or 68. {ADVICE}")
    if kind == "mid-face-landmarks" and points != 68:
        raise InferenceError(NEEDS_68)


@cache
def _models(landmarks: Path) -> tuple[dlib.fhog_object_detector, dlib.shape_predictor]:
    try:
        return dlib.get_frontal_face_detector(), dlib.shape_predictor(str(landmarks))
    except RuntimeError as error:
        raise InferenceError(f"{landmarks.name} cannot be read. {ADVICE}") from error
