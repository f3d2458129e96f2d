"""Crops around instances."""

import re

import numpy as np
from numpy.typing import ArrayLike

from absynth_dsl.core import Array, Rect, Rng
from absynth_dsl.errors import AbsynthError

MARGIN = 0.1  # of a box's longer side


def around(box: Array, size: ArrayLike, margins: Array | float = MARGIN) -> Rect:
    """In an image of that width and height. `margins` are fractions of the box's longer side, for each edge."""
    edges = box + (np.multiply(margins, [-1, -1, 1, 1]) * (box[2:] - box[:2]).max()).round()
    left, top = edges[:2].round().clip(0, np.subtract(size, 1)).astype(int).tolist()
    right, bottom = edges[2:].round().clip([left + 1, top + 1], size).astype(int).tolist()
    return left, top, right - left, bottom - top


def jittered(box: Array, size: ArrayLike, jitter: float, rng: Rng) -> Rect:
    """With each margin off by up to `jitter`, since a user's crops and a detector's boxes are not exact."""
    return around(box, size, MARGIN + rng.uniform(-1, 1, 4) * jitter)


def parsed_rect(text: str) -> Rect:
    if not re.fullmatch(r"\s*-?\d{1,7}(\.\d*)?(\s*,\s*-?\d{1,7}(\.\d*)?){3}\s*", text):
        raise AbsynthError(f"'{text[:80]}' is no region; give X,Y,W,H in pixels, as in 100,50,640,480")
    x, y, width, height = (round(float(number)) for number in text.split(","))
    if min(width, height) < 1:
        raise AbsynthError(f"the region {text} has no area; give X,Y,W,H with a positive width and height")
    return x, y, width, height


def cut(pixels: Array, window: Rect) -> Array:
    x, y, width, height = window
    return pixels[y : y + height, x : x + width]
