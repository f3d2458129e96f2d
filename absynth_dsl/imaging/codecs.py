"""Encoding and decoding our own image files. Arrays are RGB everywhere; OpenCV's BGR stays in this module."""

import struct

import cv2
import numpy as np

from absynth_dsl.core import Array, Image
from absynth_dsl.imaging import png
from absynth_dsl.system import files

FLOW_TAG = b"PIEH"  # of Middlebury's files, which OpenCV writes only to a path


def encode(pixels: Array, suffix: str = ".png", quality: int = 90) -> bytes:
    if suffix == ".png":
        return png.encode(pixels)
    if suffix == ".flo":
        return b"".join([FLOW_TAG, struct.pack("<ii", *pixels.shape[1::-1]), np.ascontiguousarray(pixels, "<f4").data])
    options = [cv2.IMWRITE_JPEG_QUALITY, quality] if suffix == ".jpg" else []
    return cv2.imencode(suffix, _swap_red_and_blue(pixels), options)[1].tobytes()


def decode(content: bytes) -> Array:
    """The inverse of `encode`: channels and bit depth are kept."""
    if content.startswith(FLOW_TAG):
        return np.frombuffer(content, "<f4", offset=12).reshape(*struct.unpack_from("<ii", content, 4)[::-1], 2).copy()
    return _swap_red_and_blue(cv2.imdecode(np.frombuffer(content, np.uint8), cv2.IMREAD_UNCHANGED))


def _swap_red_and_blue(pixels: Array) -> Array:
    return cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels


def fingerprint(rgb: Image) -> str:
    """The same for the same pixels, whatever the file's name and format."""
    return files.content_digest(np.ascontiguousarray(rgb).data)
