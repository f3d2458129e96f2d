"""Encoding, decoding and resizing pictures. Arrays are RGB everywhere; OpenCV's BGR stays in this module."""

import cv2
import numpy as np

from absynth_dsl import files, png
from absynth_dsl.arrays import Array, Image

HALF_UP = 0.501  # rounds a tie one way, whatever the last bits of a float


def encode(pixels: Array, suffix: str = ".png", quality: int = 90) -> bytes:
    if suffix == ".png":
        return png.encode(pixels)
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else []
    return cv2.imencode(suffix, _swap_red_and_blue(pixels), options)[1].tobytes()


def decode(content: bytes) -> Array:
    """The inverse of `encode`: channels and bit depth are kept."""
    return _swap_red_and_blue(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED))


def _swap_red_and_blue(pixels: Array) -> Array:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels


def as_rgb(image: Image) -> Image:
    return cv2.cvtColor(image, cv2.COLOR_GRAY2RGB) if image.ndim == 2 else image


def fingerprint(rgb: Image) -> str:
    """The same for the same pixels, whatever the file's name and format."""
    return files.content_digest(np.ascontiguousarray(rgb).data)


def resize(image: Array, width: int, height: int) -> Array:
    shrinking = width < image.shape[1]
    return cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_LINEAR)


def resize_exactly(pixels: Array, width: int, height: int) -> Array:
    """With no new values, as masks and data passes need."""
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)


def fitted(width: int, height: int, long_side: int) -> tuple[int, int]:
    factor = long_side / max(height, width)
    return max(1, round(width * factor)), max(1, round(height * factor))


def resize_long_side(image: Array, length: int) -> Array:
    return resize(image, *fitted(image.shape[1], image.shape[0], length))
