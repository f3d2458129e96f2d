"""Resizing images."""

import cv2
import numpy as np

from absynth_dsl.core import Array, Image
from absynth_dsl.core.instances import Column

HALF_UP = 0.501  # rounds a tie one way, whatever the last bits of a float


def as_rgb(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image


def resize(image: Array, width: int, height: int) -> Array:
    shrinking = width < image.shape[1]
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def resize_exactly(pixels: Array, width: int, height: int) -> Array:
    """With no new values, as masks and data passes need. OpenCV's releases differ where a centre falls on an edge."""
    for axis, count in enumerate((height, width)):
        pixels = pixels.take((2 * np.arange(count) + 1) * pixels.shape[axis] // (2 * count), axis)
    return pixels


def fitted(size: Column, long_side: int) -> Column:
    """The sides of an image, as an array or a tensor, when the longer one is brought to that length."""
    return (size * (long_side / size.max())).round().clip(min=1)


def size_of(image: Array) -> Array:
    """Width and height."""
    return np.array(image.shape[1::-1])


def resize_long_side(image: Array, length: int) -> Array:
    return resize(image, *map(int, fitted(size_of(image), length)))


def resize_for_model(rgb: Image, long_side: int) -> Image:
    """As an ONNX graph does it. OpenCV enlarges bytes in fixed point, which is often a level off."""
    if max(rgb.shape[:2]) == long_side:
        return np.ascontiguousarray(rgb)
    if max(rgb.shape[:2]) > long_side:
        return resize_long_side(rgb, long_side)
    return (resize_long_side(rgb.astype(np.float32), long_side) + HALF_UP).astype(np.uint8)
