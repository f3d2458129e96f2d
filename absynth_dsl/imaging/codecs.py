"""Encoding and decoding our own image files. Arrays are RGB everywhere; OpenCV's BGR stays in this module."""

import cv2
import numpy as np

from absynth_dsl.core import PIXEL_PASSES, Array, Image, Pass
from absynth_dsl.imaging import png
from absynth_dsl.system import files


def encode(pixels: Array, suffix: str = ".png", quality: int = 90) -> bytes:
    if suffix == ".png":
        return png.encode(pixels)
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else []
    return cv2.imencode(suffix, _swap_red_and_blue(pixels), options)[1].tobytes()


def decode(content: bytes) -> Array:
    """The inverse of `encode`: channels and bit depth are kept."""
    return _swap_red_and_blue(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED))


def encode_pass(name: Pass, pixels: Array) -> bytes:
    if PIXEL_PASSES[name].is_flow:
        from absynth_dsl.imaging.kitti import as_levels

        pixels = as_levels(pixels)
    return encode(pixels, PIXEL_PASSES[name].suffix)


def decode_pass(name: Pass, content: bytes) -> Array:
    if not PIXEL_PASSES[name].is_flow:
        return decode(content)
    from absynth_dsl.imaging.kitti import as_flow

    return as_flow(decode(content))


def _swap_red_and_blue(pixels: Array) -> Array:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels


def fingerprint(rgb: Image) -> str:
    """The same for the same pixels, whatever the file's name and format."""
    return files.content_digest(np.ascontiguousarray(rgb).data)
