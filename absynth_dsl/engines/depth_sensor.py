"""What a triangulating 3D camera reads, in place of the exact depth."""

import math
from collections.abc import Sequence

import cv2
import numpy as np
from scipy.special import ndtr

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.core import Array, Camera, Rng
from absynth_dsl.core.job import Material
from absynth_dsl.engines.gbuffer import GBuffer

DULL = 0.65  # the roughness from which metal is read as well as paint is
CLEAR_HOLES = 0.9


def sensed_depth(gbuffer: GBuffer, materials: Sequence[Material], camera: Camera) -> Array:
    """`materials` are those of `gbuffer.surface`. Its errors are in disparity, so grow with depth squared."""
    sensor = camera.effects.depth_sensor
    assert sensor
    rng = np.random.default_rng([camera.effects.seed, 1])
    noise, flicker, luck = (_patchy(gbuffer.depth.shape, sensor.patch_px, rng) for _ in range(3))
    product = np.float32(camera.fx * sensor.baseline_mm)
    disparity = np.divide(product, gbuffer.depth, out=np.zeros_like(gbuffer.depth), where=gbuffer.depth > 0)
    read = ((disparity + sensor.noise_px * noise) / sensor.step_px).round() * sensor.step_px

    # The second lens sees each point further left. One is in shadow if a point to its right has passed it.
    columns = np.arange(camera.width, dtype=np.float32) - disparity
    shadowed = columns > np.minimum.accumulate(columns[:, ::-1], 1)[:, ::-1] + 0.5
    ray_x, ray_y = transforms.rays(camera)
    x, y, z = gbuffer.normal
    facing = np.abs(x * ray_x + y * ray_y[:, None] + z) / np.sqrt(ray_x**2 + ray_y[:, None] ** 2 + 1)
    glancing = facing < math.cos(math.radians(sensor.glancing_deg)) * (1 + 0.2 * flicker)
    lost = [CLEAR_HOLES if own.clear else sensor.shiny_holes * own.metallic * _shine(own) for own in materials]
    shiny = ndtr(luck) < np.array([0, *lost], np.float32)[gbuffer.surface]
    valid = (disparity > 0) & (read > 0) & ~(shadowed | glancing | shiny)
    return np.divide(product, read, out=np.zeros_like(disparity), where=valid)


def _shine(material: Material) -> float:
    return min(max((DULL - material.roughness) / (DULL - 0.15), 0), 1)


def _patchy(shape: tuple[int, ...], patch_px: float, rng: Rng) -> Array:
    """Gaussian noise with a deviation of 1."""
    noise = cv2.GaussianBlur(rng.standard_normal(shape, np.float32), (0, 0), patch_px)
    return noise / noise.std()
