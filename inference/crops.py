"""The face, detected and aligned, with its cheeks, jaw and neck in view."""

import io
import os
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import dlib
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from inference.errors import InferenceError
from inference.pictures import GREY, decode

DEBIAN_LANDMARKS = "/usr/share/dlib/shape_predictor_68_face_landmarks.dat"
SIDE = 448
# Between the eyes, between the eyes and the nose: points that hardly move with weight, so that the crop does
# not scale away a face's width. Left eye, right eye and base of the nose, as shares of the side.
TEMPLATE = np.array([0.395 + 0.40j, 0.605 + 0.40j, 0.5 + 0.565j])
# The same three in each of dlib's models, by its number of points.
ANCHORS = {68: ([36, 39], [42, 45], [33]), 5: ([2, 3], [0, 1], [4])}
SEARCH_SIDES = (512, 1280)  # The detector finds faces of 80 pixels and up.


@dataclass(frozen=True)
class Cropped:
    jpeg: bytes
    faces: int
    share: float | None = None  # of the photo's area, taken by the largest face's box


@dataclass(frozen=True)
class Face:
    landmarks: NDArray[np.complex128]  # as x + iy
    share: float


def crop(data: bytes, kind: str) -> Cropped:
    """Crop to the largest face. With none, the whole photo stands in, so that it stays in the study."""
    image = decode(data, 1024)
    faces = find_faces(image)
    if faces:
        image = CROPS[kind](image, faces[0].landmarks)
    out = io.BytesIO()
    image.save(out, "JPEG", quality=92)
    return Cropped(out.getvalue(), len(faces), faces[0].share if faces else None)


def find_faces(image: Image.Image) -> list[Face]:
    """Largest first."""
    detector, predictor = _models(os.environ.get("PAIRLAB_LANDMARKS") or DEBIAN_LANDMARKS)
    grey = image.convert("L")
    for side in SEARCH_SIDES:
        zoom = side / max(image.size)
        pixels = np.array(grey.resize((max(1, round(image.width * zoom)), max(1, round(image.height * zoom)))))
        if boxes := sorted(detector(pixels), key=lambda box: -box.area()):
            points = [np.array([complex(p.x, p.y) for p in predictor(pixels, box).parts()]) for box in boxes]
            return [Face(at / zoom, box.area() / pixels.size) for at, box in zip(points, boxes, strict=True)]
    return []


def align(image: Image.Image, landmarks: NDArray[np.complex128]) -> Image.Image:
    """Turn, scale and shift the face onto the template, never stretching it."""
    anchors = np.array([landmarks[points].mean() for points in ANCHORS[len(landmarks)]])
    # With points as complex numbers, such a map is a straight line.
    slope, offset = np.polyfit(TEMPLATE * SIDE, anchors, 1)
    # An affine transform samples without smoothing, so a large face is cut at its own size and then shrunk.
    side = max(SIDE, round(SIDE * abs(slope)))
    slope *= SIDE / side
    matrix = (slope.real, -slope.imag, offset.real, slope.imag, slope.real, offset.imag)
    face = image.transform((side, side), Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC, fillcolor=GREY)
    return face.resize((SIDE, SIDE), Image.Resampling.LANCZOS)


CROPS = {"face": align}


@cache
def _models(landmarks: str) -> tuple[dlib.fhog_object_detector, dlib.shape_predictor]:
    advice = (
        "Face crops need dlib's 5-point or 68-point landmark model. Set PAIRLAB_LANDMARKS to its .dat file "
        "on each scoring worker, or install Debian's libdlib-data."
    )
    if not Path(landmarks).is_file():
        raise InferenceError(advice)
    try:
        return dlib.get_frontal_face_detector(), dlib.shape_predictor(landmarks)
    except RuntimeError as error:
        raise InferenceError(f"{Path(landmarks).name} cannot be read. {advice}") from error
