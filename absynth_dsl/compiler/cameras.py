"""One view's camera."""

import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.core import Array, Pose, Rng, job
from absynth_dsl.kinds import Shot, Viewpoint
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


def drawn_shot(camera: Camera, view: int, corners: Array, has_container: bool, rng: Rng) -> Shot:
    """`corners` (N, 3) span the scene."""
    fx, fy, cx, cy = pinhole(camera, camera.fov.draw(rng) if camera.fov else DEFAULT_FOV)
    if camera.orthographic:
        fx = fy = camera.resolution[0] / camera.orthographic.draw(rng)
    return Shot(view, corners, has_container, camera.resolution, (fx, fy, cx, cy), bool(camera.orthographic))


def seen_from(own: Viewpoint) -> Pose:
    """`camera_from_world`"""
    return transforms.pose(own.rotation, np.array([0, 0, own.distance_mm]) - own.rotation @ own.target_mm)


def draw_camera(camera: Camera, view: int, corners: Array, has_container: bool, rng: Rng, fps: float = 0) -> job.Camera:
    shot = drawn_shot(camera, view, corners, has_container, rng)
    (width, height), (fx, fy, cx, cy) = shot.resolution, shot.intrinsics
    viewpoint = camera.placement.plugin(shot, rng)
    return job.Camera(
        width=width,
        height=height,
        fx=fx,
        fy=fy,
        cx=cx,
        cy=cy,
        orthographic=bool(camera.orthographic),
        distortion=camera.coefficients,
        camera_from_world=seen_from(viewpoint),
        near_mm=viewpoint.distance_mm / DISTANCE_OVER_NEAR,
        effects=_draw_effects(camera.effects, fx / width, viewpoint.distance_mm, fps, rng),
        baseline_mm=camera.stereo.baseline.draw(rng) if camera.stereo else None,
    )


def _draw_effects(effects: Effects, focal: float, distance_mm: float, fps: float, rng: Rng) -> job.Effects:
    """`focal` is the focal length over the picture's width."""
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
        aperture=_draw_aperture(effects, focal, distance_mm, rng),
        shutter_frames=effects.shutter.draw(rng) * fps,
    )


def _draw_aperture(effects: Effects, focal: float, distance_mm: float, rng: Rng) -> job.Aperture | None:
    if not effects.f_number:
        return None
    diameter = focal * effects.sensor_width / effects.f_number.draw(rng)
    return job.Aperture(diameter_mm=diameter, focus_mm=effects.focus.draw(rng) if effects.focus else distance_mm)


def _draw_depth_sensor(effects: Effects, rng: Rng) -> job.DepthSensor | None:
    sensor = DEPTH_SENSORS.get(effects.depth_noise or "")
    if sensor and effects.depth_baseline:
        return sensor.model_copy(update={"baseline_mm": effects.depth_baseline.draw(rng)})
    return sensor
