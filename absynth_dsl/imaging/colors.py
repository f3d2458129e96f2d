"""Between sRGB, in which colours are written and stored, and the linear values that light is computed in."""

import numpy as np

from absynth_dsl.core import Array


def linear_from_srgb(srgb: Array) -> Array:
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def srgb_from_linear(linear: Array) -> Array:
    return np.where(linear <= 0.0031308, linear * 12.92, 1.055 * linear ** (1 / 2.4) - 0.055)


LINEAR_FROM_BYTE = linear_from_srgb(np.arange(256) / 255).astype(np.float32)
