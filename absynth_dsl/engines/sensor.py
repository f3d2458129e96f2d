"""The camera model: from linear radiance to the picture that a camera would write."""

from functools import cache
from typing import Any

import cv2
import numpy as np

from absynth_dsl.core import Array, Image, kernel
from absynth_dsl.core.job import Effects
from absynth_dsl.imaging import codecs
from absynth_dsl.imaging.colors import srgb_from_linear

WHITE = 4.0  # the exposed radiance at which the sensor clips
LEVELS = 16384


def develop(radiance: Array, effects: Effects, metered: bool = True) -> tuple[Image, bytes | None]:
    """The picture, and its JPEG file if it has one. `radiance` is (H, W, 3) float32; unless it is `metered`,
    it is exposed already."""
    if effects.blur_px > 0.3:
        radiance = cv2.GaussianBlur(radiance, (0, 0), effects.blur_px)
    # Metering goes only part of the way, as a camera's does: a dark scene stays darker than a white one.
    mean = float(radiance[::8, ::8].clip(0, WHITE).mean())
    gain = (0.25 / max(mean, 0.02)) ** (0.6 * metered) * 2**effects.exposure_stops
    gains = np.multiply(effects.white_balance, gain * LEVELS / WHITE).astype(np.float32)
    starts = np.random.default_rng(effects.seed).integers(len(_grain()) - 3 * radiance.shape[1], size=len(radiance))
    rgb = _expose(np.ascontiguousarray(radiance), gains, _response(), _grain(), starts, np.float32(effects.noise))
    if (effects.saturation, effects.contrast) != (1, 1):
        mixing = effects.saturation * np.eye(3) + (1 - effects.saturation) * np.array([0.299, 0.587, 0.114])
        rgb = cv2.transform(rgb, np.insert(mixing * effects.contrast, 3, 128 * (1 - effects.contrast), axis=1))
    if effects.jpeg_quality is None:
        return rgb, None
    jpeg = codecs.encode(rgb, ".jpg", effects.jpeg_quality)
    return codecs.decode(jpeg), jpeg


def undeveloped(rgb: Image) -> Array:
    """The exposed radiance that gives this picture."""
    levels = np.searchsorted(_response(), np.arange(256) + 0.4).clip(max=LEVELS - 1)
    return ((levels + 0.5) * (WHITE / LEVELS)).astype(np.float32)[rgb]


@cache
def _response() -> Array:
    """sRGB with a soft shoulder."""
    exposed = np.linspace(0, WHITE, LEVELS)
    rolled_off = np.where(exposed < 0.6, exposed, 0.6 + 0.4 * np.tanh((exposed - 0.6) / 0.4))
    return (255 * srgb_from_linear(rolled_off) + 0.5).astype(np.float32)


@cache
def _grain() -> Array:
    """Unit noise, partly shared by a pixel's channels. Each row of a picture takes a random stretch of it."""
    rng = np.random.default_rng(0)
    return (0.7 * rng.normal(size=3 << 17) + 0.7 * rng.normal(size=1 << 17).repeat(3)).astype(np.float32)


@kernel
def _expose(radiance: Array, gains: Array, response: Array, grain: Array, starts: Array, noise: np.float32) -> Image:
    rgb = np.empty(radiance.shape, np.uint8)
    for y in range(radiance.shape[0]):
        start = starts[y] // 3 * 3
        for x in range(radiance.shape[1]):
            for c in range(3):
                level: Any = min(max(np.int64(radiance[y, x, c] * gains[c]), 0), LEVELS - 1)
                value: Any = min(max(np.int32(response[level] + noise * grain[start + 3 * x + c]), 0), 255)
                rgb[y, x, c] = value
    return rgb
