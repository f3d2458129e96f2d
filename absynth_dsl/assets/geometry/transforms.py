"""Rotations, poses as 4x4 matrices, and every conversion between coordinate conventions."""

import math
from collections.abc import Sequence
from functools import cache
from itertools import permutations, product

import numpy as np
from numpy.typing import ArrayLike

from absynth_dsl.core import Array, Body, Camera, Pose, Rng

BLENDER_FROM_OPENCV = np.diag([1.0, -1.0, -1.0, 1.0])
"""Between camera frames: Blender's looks along -Z with +Y up. It is its own inverse."""
METRES_PER_MM = 0.001


def matrix(pose: Pose) -> Array:
    return np.array(_rows(pose), float)


def matrices(bodies: Sequence[Body]) -> Array:
    """(N, 4, 4): their poses in the world."""
    return np.array([_rows(body.world_from_body) for body in bodies], float).reshape(-1, 4, 4)


def _rows(pose: Pose) -> list[tuple[float, ...]]:
    a, b, c = pose.rotation
    x, y, z = pose.translation_mm
    return [(*a, x), (*b, y), (*c, z), (0, 0, 0, 1)]


def pose(rotation: Array, translation_mm: Array) -> Pose:
    return Pose(rotation=rotation.tolist(), translation_mm=translation_mm.tolist())


def shift(translation_mm: ArrayLike) -> Array:
    """As a 4x4 matrix."""
    moved = np.eye(4)
    moved[:3, 3] = translation_mm
    return moved


def world_from_mesh(body: Body) -> Array:
    """The body's pose with its scale."""
    return matrix(body.world_from_body) * [*body.scale, 1]


def about(axis: Array | tuple[float, float, float], angle_deg: float) -> Array:
    """The right-handed rotation about an axis."""
    x, y, z = np.asarray(axis) / math.hypot(*axis)
    skew = np.array([[0, -z, y], [z, 0, -x], [-y, x, 0]])
    angle = math.radians(angle_deg)
    return np.eye(3) + math.sin(angle) * skew + (1 - math.cos(angle)) * skew @ skew


def about_z(angle_deg: float) -> Array:
    return about((0, 0, 1), angle_deg)


def from_angles(angles_deg: Sequence[float]) -> Array:
    """A rotation about the fixed X axis, then one about Y, then one about Z."""
    from scipy.spatial.transform import Rotation

    return Rotation.from_euler("xyz", angles_deg, degrees=True).as_matrix()


def rotation_to_z(direction: Array) -> Array:
    """The shortest rotation that makes a unit vector point along +Z."""
    x, y, z = direction
    axis = (y, -x, 0) if math.hypot(x, y) > 1e-9 else (1, 0, 0)
    return about(axis, math.degrees(math.acos(min(1, max(-1, z)))))


@cache
def cube_rotations() -> Array:
    """All 24, in an order that cached embeddings rely on."""
    signed = (
        np.eye(3)[list(order)] * signs for order in permutations(range(3)) for signs in product((1, -1), repeat=3)
    )
    return np.array([rotation for rotation in signed if np.linalg.det(rotation) > 0])


def random_xyzw(rng: Rng) -> Array:
    """A uniformly random orientation, as a quaternion."""
    quaternion = rng.normal(size=4)
    return quaternion / np.linalg.norm(quaternion)


def from_xyzw(quaternion: Array) -> Array:
    """Not SciPy's: that differs in the last bit, which a simulation amplifies into another pile."""
    x, y, z, w = quaternion
    sine = math.hypot(x, y, z)
    return about((x, y, z), math.degrees(2 * math.atan2(sine, w))) if sine else np.eye(3)


def to_wxyz(rotation: Array) -> Array:
    """Kubric's order; PyBullet's is XYZW."""
    from scipy.spatial.transform import Rotation

    return np.roll(Rotation.from_matrix(rotation).as_quat(), 1)


def direction(azimuth_deg: float, elevation_deg: float) -> Array:
    azimuth, elevation = math.radians(azimuth_deg), math.radians(elevation_deg)
    level = math.cos(elevation)
    return np.array([level * math.cos(azimuth), level * math.sin(azimuth), math.sin(elevation)])


def looking_from(azimuth_deg: float, elevation_deg: float, roll_deg: float = 0) -> Array:
    """`camera_from_world` rotation of a camera that looks back along `direction(azimuth, elevation)`."""
    right = direction(azimuth_deg + 90, 0)
    down = direction(azimuth_deg, elevation_deg - 90)
    return about_z(roll_deg) @ np.array([right, down, -direction(azimuth_deg, elevation_deg)])


def looking_at(position: Array, target: Array, roll_deg: float) -> Array:
    """Likewise. Straight down, +X is to the right."""
    x, y, z = position - target
    azimuth = math.degrees(math.atan2(y, x)) if x or y else -90
    return looking_from(azimuth, math.degrees(math.atan2(z, math.hypot(x, y))), roll_deg)


def focal_px(width: int, fov_deg: float) -> float:
    return width / 2 / math.tan(math.radians(fov_deg) / 2)


def lens(camera: Camera) -> tuple[float, float, float, float]:
    return camera.fx, camera.fy, camera.cx, camera.cy


def rays(camera: Camera) -> tuple[Array, Array]:
    """x/z of the rays through each column, and y/z of those through each row; x and y themselves if orthographic."""
    x, y = (np.arange(camera.width) - camera.cx) / camera.fx, (np.arange(camera.height) - camera.cy) / camera.fy
    return x.astype(np.float32), y.astype(np.float32)


def blender_lens(camera: Camera, sensor_width: float) -> tuple[float, float, float, float]:
    """Focal length, shift in x and y, and the pixels' height over their width, for a horizontally fitted sensor."""
    aspect = camera.fx / camera.fy
    shift_x = -(camera.cx - (camera.width - 1) / 2) / camera.width
    shift_y = (camera.cy - (camera.height - 1) / 2) / camera.width * aspect
    return camera.fx / camera.width * sensor_width, shift_x, shift_y, aspect
