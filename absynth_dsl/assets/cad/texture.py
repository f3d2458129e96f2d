"""A CAD file's textures, as (height, width, 3) sRGB."""

import io
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image as Pillow
from trimesh.visual.color import uv_to_color

from absynth_dsl.core import Array
from absynth_dsl.imaging.colors import LINEAR_FROM_BYTE, srgb_from_linear

MAX_SIDE, MAX_TEXELS = 2048, 1 << 23  # of each texture of a mesh, and of all of them


def open_texture(source: Path | bytes | None) -> Array | None:
    """None if there is none, or it cannot be read: the shape is of use without it."""
    if source is None:
        return None
    try:
        with Pillow.open(io.BytesIO(source) if isinstance(source, bytes) else source) as picture:
            return np.asarray(picture.convert("RGB"))
    except (OSError, ValueError, SyntaxError, Pillow.DecompressionBombError):
        return None


def sample(texture: Array, uv: Array) -> Array:
    """(..., 3) uint8 at (..., 2) coordinates, whose v points up."""
    return uv_to_color(uv.reshape(-1, 2), Pillow.fromarray(texture))[:, :3].reshape(*uv.shape[:-1], 3)


def tinted(texture: Array, linear: Sequence[float]) -> Array:
    table = (255 * srgb_from_linear((LINEAR_FROM_BYTE[:, None] * linear).clip(0, 1))).round().astype(np.uint8)
    return table[texture, range(3)]


def stacked(textures: Sequence[Array]) -> Array:
    """As squares of one size."""
    side = min(max(max(own.shape[:2]) for own in textures), MAX_SIDE, int((MAX_TEXELS / len(textures)) ** 0.5))
    return np.array([Pillow.fromarray(own).resize((side, side), Pillow.Resampling.BILINEAR) for own in textures])
