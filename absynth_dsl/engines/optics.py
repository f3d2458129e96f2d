"""Motion blur and depth of field, from the sharp picture and its depth. So both engines have the same, and the other
passes stay exact."""

import math

import cv2
import numpy as np

from absynth_dsl.core import Array, Camera, kernel

MOST_TAPS = 32
MOST_CONFUSION_PX, MOST_LAYERS = 48, 16
FAR_MM = np.float32(1e9)  # of the sky


def motion_blurred(picture: Array, depth: Array, streaks: Array) -> Array:
    """The mean over the exposure, during which each pixel's point moves by its (H, W, 2) streak."""
    if (longest := float(np.abs(streaks).max())) < 0.25:
        return picture
    taps = min(MOST_TAPS, 2 + math.ceil(longest))
    return _exposed(picture, np.where(depth > 0, depth, FAR_MM), streaks, (np.arange(taps) + 0.5) / taps - 0.5)


@kernel
def _exposed(picture: Array, depth: Array, streaks: Array, times: Array) -> Array:
    """At each instant, a pixel shows the nearest point that has moved onto it. What a point uncovers is not in the
    picture, so what lies behind its streak stands in."""
    height, width = depth.shape
    total = np.zeros_like(picture)
    nearest, source = np.empty_like(depth), np.empty((height, width), np.int32)
    for time in times:
        nearest[:] = FAR_MM + FAR_MM
        for y in range(height):
            for x in range(width):
                source[y, x] = y * width + x
        for y in range(height):
            for x in range(width):
                i, j = round(x + time * streaks[y, x, 0]), round(y + time * streaks[y, x, 1])
                if 0 <= i < width and 0 <= j < height and depth[y, x] < nearest[j, i]:
                    nearest[j, i], source[j, i] = depth[y, x], y * width + x
        for y in range(height):
            for x in range(width):
                j, i = divmod(source[y, x], width)
                if nearest[y, x] > FAR_MM:
                    i = min(max(round(x - time * streaks[y, x, 0]), 0), width - 1)
                    j = min(max(round(y - time * streaks[y, x, 1]), 0), height - 1)
                for c in range(3):
                    total[y, x, c] += picture[j, i, c]
    return total / np.float32(len(times))


def defocused(picture: Array, depth: Array, camera: Camera) -> Array:
    """By a thin lens. Layers of like depth are blurred by their circle of confusion, and laid over each other."""
    aperture = camera.effects.aperture
    assert aperture
    nearness = 1 / np.where(depth > 0, depth, FAR_MM)
    circles = (aperture.diameter_mm * camera.fx * (nearness - 1 / aperture.focus_mm)).clip(
        -MOST_CONFUSION_PX, MOST_CONFUSION_PX
    )
    step = max(0.5, float(np.ptp(circles)) / MOST_LAYERS)
    layers = np.round(circles / step).astype(np.int32)
    opaque = np.dstack([picture, np.ones_like(depth)])
    result = np.zeros_like(opaque)
    for layer in np.unique(layers):
        blurred = cv2.filter2D(opaque * (layers == layer)[..., None], -1, _disc(abs(layer) * step))
        result = blurred + result * (1 - blurred[..., 3:])
    return (result[..., :3] / result[..., 3:].clip(1e-6)).clip(0)


def _disc(diameter_px: float) -> Array:
    reach = math.ceil(diameter_px / 2)
    weights = (diameter_px / 2 + 0.5 - np.hypot(*np.ogrid[-reach : reach + 1, -reach : reach + 1])).clip(0, 1)
    return (weights / weights.sum()).astype(np.float32)
