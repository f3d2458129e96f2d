"""One view's camera."""

import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.core import Array, Rng, job
from absynth_dsl.kinds import Shot
from absynth_dsl.spec.camera import DEFAULT_FOV, Camera, Effects

DISTANCE_OVER_NEAR = 100  # of a camera's target, over that of its near plane
DEPTH_SENSORS = {
    "stereo": job.DepthSensor(
        baseline_mm=55, noise_px=0.1, step_px=1 / 16, patch_px=2.5, glancing_deg=78, shiny_holes=0.35
    ),
    "structured_light": job.DepthSensor(
        baseline_mm=120, noise_px=0.04, step_px=1 / 32, patch_px=1.2, glancing_deg=73, shiny_holes=0.55
    ),
}


def pinhole(camera: Camera, fov_deg: float) -> tuple[float, ...]:
    """fx, fy, cx and cy."""
    if camera.intrinsics:
        return tuple(value for _, value in camera.intrinsics)
    width, height = camera.resolution
    focal = transforms.focal_px(width, fov_deg)
    return focal, focal, (width - 1) / 2, (height - 1) / 2


def draw_camera(camera: Camera, view: int, corners: Array, has_container: bool, rng: Rng) -> job.Camera:
    """`corners` (N, 3) span the scene."""
    width, height = camera.resolution
    fx, fy, cx, cy = pinhole(camera, camera.fov.draw(rng) if camera.fov else DEFAULT_FOV)
    if camera.orthographic:
        fx = fy = width / camera.orthographic.draw(rng)
    shot = Shot(view, corners, has_container, (width, height), (fx, fy, cx, cy), bool(camera.orthographic))
    seen_from = camera.placement.plugin(shot, rng)
    rotation, distance = seen_from.rotation, seen_from.distance_mm
    return job.Camera(
        width=width,
        height=height,
        fx=fx,
        fy=fy,
        cx=cx,
        cy=cy,
        orthographic=bool(camera.orthographic),
        distortion=camera.coefficients,
        camera_from_world=transforms.pose(rotation, np.array([0, 0, distance]) - rotation @ seen_from.target_mm),
        near_mm=distance / DISTANCE_OVER_NEAR,
        effects=_draw_effects(camera.effects, rng),
    )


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
        depth_sensor=_draw_depth_sensor(effects, rng),
    )


def _draw_depth_sensor(effects: Effects, rng: Rng) -> job.DepthSensor | None:
    sensor = DEPTH_SENSORS.get(effects.depth_noise or "")
    if sensor and effects.depth_baseline:
        return sensor.model_copy(update={"baseline_mm": effects.depth_baseline.draw(rng)})
    return sensor
