"""Boxes are (N, 4) left, top, right and bottom edges. Other conventions are converted here."""

import numpy as np
from numpy.typing import ArrayLike

from absynth_dsl.core.arrays import Array
from absynth_dsl.core.instances import Column


def from_xywh(rows: ArrayLike) -> Array:
    boxes = np.array(rows).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    return boxes


def to_xywh(boxes: Array) -> Array:
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])


def to_cxcywh(boxes: Array) -> Array:
    return np.hstack([(boxes[:, :2] + boxes[:, 2:]) / 2, boxes[:, 2:] - boxes[:, :2]])


def lengths(boxes: Array) -> Array:
    return (boxes[:, 2:] - boxes[:, :2]).max(1)


def rescaled(boxes: Column, old_size: Column, size: Column) -> tuple[Column, Column]:
    """The boxes in and clipped to an image of another width and height, and which of them keep an area. It takes
    tensors too."""
    limits = size[[0, 1, 0, 1]]
    boxes = (boxes * limits / old_size[[0, 1, 0, 1]]).clip(min=0).clip(max=limits)
    return boxes, (boxes[:, 2:] > boxes[:, :2]).all(1)
