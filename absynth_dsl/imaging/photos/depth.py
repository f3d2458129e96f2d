"""Pixels of any depth as 8 bits, by one rule."""

import cv2
import numpy as np
from PIL import Image as Pillow

from absynth_dsl.core import Array, Image
from absynth_dsl.errors import AbsynthError

BITS = 8, 10, 12, 14, 16, 24, 32
BRIGHTEST_FRACTION = 4  # floats up to here run from 0 to 1, with highlights beyond white


def eight_bits(pixels: Array) -> Image:
    """(H, W, 3) from (H, W) or (H, W, 1 to 4), with transparency laid over white."""
    if pixels.ndim not in (2, 3) or not pixels.size or pixels.shape[2:] > (4,) or pixels.dtype.kind not in "buif":
        wanted = "numbers in the shape (height, width) or (height, width, channels), with up to 4 channels"
        raise AbsynthError(f"a picture must be {wanted}, not {pixels.dtype} {pixels.shape}")
    pixels = np.atleast_3d(pixels)
    colors = 1 if pixels.shape[2] < 3 else 3
    rgb = _scaled(pixels[..., :colors])
    rgb = rgb if colors == 3 else rgb.repeat(3, axis=2)
    if pixels[..., colors:].any():  # a last channel of zeros is a camera's padding
        picture = Pillow.fromarray(np.dstack([rgb, _scaled(pixels[..., colors:])]))
        rgb = np.asarray(Pillow.alpha_composite(Pillow.new("RGBA", picture.size, "white"), picture))[..., :3]
    return np.ascontiguousarray(rgb)


def _scaled(values: Array) -> Image:
    """Industrial cameras write 10 to 14 bits into a 16-bit file, unshifted, so white is the top of the least depth
    that holds the picture. A median leaves hot pixels and hot columns out of that."""
    if values.dtype == np.uint8:
        return values
    levels = np.nan_to_num(np.ascontiguousarray(values, np.float32))
    smooth = cv2.medianBlur(levels, 3)
    if smooth.min() < -0.2 * max(smooth.max(), 0):
        raise AbsynthError("a picture must run from 0 for black, but this has negative values; undo its normalisation")
    if values.dtype.kind in "bf" and smooth.max() <= BRIGHTEST_FRACTION:
        return (255 * levels.clip(0, 1)).round().astype(np.uint8)
    bits = next((bits for bits in BITS if smooth.max() < 2**bits), BITS[-1])
    if 8 < bits < 16 and not all((smooth.astype(np.uint16) % factor).any() for factor in (256, 257)):
        bits = 16  # a dark picture that was widened from 8 bits
    return (levels / 2 ** (bits - 8)).clip(0, 255).astype(np.uint8)
