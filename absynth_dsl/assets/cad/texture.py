"""A texture as the colours of a mesh's corners."""

import io
from pathlib import Path

from PIL import Image as Pillow
from trimesh.visual.color import uv_to_color

from absynth_dsl.core import Array


def open_texture(source: Path | bytes | None) -> Pillow.Image | None:
    """None if there is none, or it cannot be read: the shape is of use without it."""
    if source is None:
        return None
    try:
        with Pillow.open(io.BytesIO(source) if isinstance(source, bytes) else source) as picture:
            return picture.convert("RGBA")
    except (OSError, ValueError, SyntaxError, Pillow.DecompressionBombError):
        return None


def sample(texture: Pillow.Image, uv: Array) -> Array:
    """(..., 3) uint8 at (..., 2) coordinates, whose v points up."""
    return uv_to_color(uv.reshape(-1, 2), texture)[:, :3].reshape(*uv.shape[:-1], 3)
