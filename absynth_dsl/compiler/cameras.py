"""One view's camera."""

import math

import numpy as np

from absynth_dsl import job
from absynth_dsl.arrays import Array, Rng
from absynth_dsl.geometry import transforms
from absynth_dsl.options import Varying
from absynth_dsl.spec.camera import DEFAULT_FOV, Camera, Effects, FixedViews, Hemisphere


def pinhole(camera: Camera, fov_deg: float) -> tuple[float, ...]:
    """fx, fy, cx and cy."""
    if camera.intrinsics:
        return tuple(value for _, value in camera.intrinsics)
    width, height = camera.resolution
    focal = transforms.focal_px(width, fov_deg)
    return focal, focal, (width - 1) / 2, (height - 1) / 2


def draw_camera(camera: Camera, view: int, corners: Array, in_bin: bool, rng: Rng) -> job.Camera:
    """`corners` (N, 3) span the scene."""
    width, height = camera.resolution
    fx, fy, cx, cy = pinhole(camera, camera.fov.draw(rng) if camera.fov else DEFAULT_FOV)
    if camera.orthographic:
        fx = fy = width / camera.orthographic.draw(rng)

    if isinstance(placement := camera.placement, FixedViews):
        stated = placement.poses[view % len(placement.poses)]
        position, aim = (np.array([axis.draw(rng) for axis in point]) for point in (stated.position, stated.look_at))
        rotation, distance = transforms.looking_at(position, aim, stated.roll.draw(rng)), math.dist(position, aim)
    else:
        elevation, azimuth = 90.0, -90.0
        if isinstance(placement, Hemisphere):
            elevation, azimuth = _draw_elevation(placement.elevation, in_bin, rng), placement.azimuth.draw(rng)
        rotation = transforms.looking_from(azimuth, elevation, placement.roll.draw(rng))
        low, high = corners.min(0), corners.max(0)
        aim = (low + high) / 2 + (high - low) * [*rng.uniform(-0.5, 0.5, 2), 0] * placement.aim_jitter.draw(rng)
        if placement.distance:
            distance = placement.distance.draw(rng)
        elif camera.orthographic:  # it makes no difference, once nothing is behind the camera
            distance = 2 * max(math.dist(low, high), width / fx)
        else:
            x, y, z = rotation @ (corners - aim).T
            half_width, half_height = max(1, min(cx, width - cx)), max(1, min(cy, height - cy))
            distance = (np.maximum(abs(x) * fx / half_width, abs(y) * fy / half_height) - z).max() * rng.uniform(1, 1.1)
    return job.Camera(
        width=width,
        height=height,
        fx=fx,
        fy=fy,
        cx=cx,
        cy=cy,
        orthographic=bool(camera.orthographic),
        distortion=(*camera.distortion, 0, 0, 0, 0)[:5] if camera.distortion else (),
        camera_from_world=transforms.pose(rotation, np.array([0, 0, distance]) - rotation @ aim),
        near_mm=distance / 100,
        effects=_draw_effects(camera.effects, rng),
    )


def _draw_elevation(elevation: Varying[float] | None, in_bin: bool, rng: Rng) -> float:
    if elevation and elevation.kind != "uniform":
        return elevation.draw(rng)
    limits = elevation.values if elevation else (55 if in_bin else 25, 90)
    return math.degrees(math.asin(rng.uniform(*np.sin(np.radians(limits)))))


def _draw_effects(effects: Effects, rng: Rng) -> job.Effects:
    return job.Effects(
        exposure_stops=effects.exposure.draw(rng),
        white_balance=np.exp(rng.normal(size=3) * effects.tint.draw(rng)).tolist(),
        blur_px=effects.blur.draw(rng),
        noise=effects.noise.draw(rng),
        jpeg_quality=effects.jpeg.draw(rng) or None,
        seed=int(rng.integers(2**31)),
        saturation=effects.saturation.draw(rng),
        contrast=effects.contrast.draw(rng),
    )
