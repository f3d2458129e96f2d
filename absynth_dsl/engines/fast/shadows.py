"""Shadow maps, and screen-space ambient occlusion. Both are computed at half resolution."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.core import Array, Camera, kernel
from absynth_dsl.engines.gbuffer import GBuffer
from absynth_dsl.engines.raster import Canvas

MAP_SIDE = 640
TAPS = 8
_angles = (np.arange(TAPS) * 2.4 + np.arange(9)[:, None] * 2 * np.pi * 4 / 9)[..., None] - np.array([0, np.pi / 2])
_radii = (np.arange(TAPS) + (np.arange(9)[:, None] + 0.5) / 9)[..., None] / TAPS
# A spiral of taps for each pixel of a 3x3 tile, so that a 3x3 blur gathers 72 different ones.
_DISC = (np.cos(_angles) * _radii**0.5).astype(np.float32)
_OUTWARDS = np.sqrt(np.arange(1, TAPS + 1) / TAPS).astype(np.float32)
_CLOSE_DISC = (np.cos(_angles) * _radii**1.7).astype(np.float32)


@dataclass(frozen=True)
class ShadowMap:
    light_from_world: Array
    focal_px: float
    inverse_depth: Array
    spread: float  # the penumbra's radius over the distance from what casts it


def shadow_map(
    position_mm: Array, softness_deg: float, casters: list[tuple[Mesh, Array]], radius_mm: float, like: Camera
) -> ShadowMap:
    """`radius_mm` about the origin holds all the casters."""
    distance = float(np.linalg.norm(position_mm))
    pose = transforms.pose(transforms.rotation_to_z(-position_mm / distance), np.array([0, 0, distance]))
    focal, middle = MAP_SIDE / 2 / math.tan(math.asin(min(0.9, radius_mm / distance))), MAP_SIDE / 2 - 0.5
    lens = {"width": MAP_SIDE, "height": MAP_SIDE, "fx": focal, "fy": focal, "cx": middle, "cy": middle}
    canvas = Canvas(like.model_copy(update=lens | {"camera_from_world": pose, "near_mm": distance / 100}))
    for mesh, world_from_mesh in casters:
        canvas.draw(mesh, world_from_mesh)
    spread = math.tan(math.radians(min(softness_deg, 70)) / 2)
    return ShadowMap(transforms.matrix(pose), focal, canvas.inverse_depth, spread)


def visibility(camera: Camera, gbuffer: GBuffer, maps: list[ShadowMap], reach_mm: float) -> Array:
    """(1 + lamps, H, W): how much of the sky, within `reach_mm`, and of each lamp a pixel sees."""
    ray_x, ray_y = transforms.rays(camera)
    depth = np.ascontiguousarray(gbuffer.depth[::2, ::2])
    points = np.stack([ray_x[::2] * depth, ray_y[::2, None] * depth, depth])
    normal = np.ascontiguousarray(gbuffer.normal[:, ::2, ::2])
    world_from_camera = np.linalg.inv(transforms.matrix(camera.camera_from_world))
    planes = [_sky(points, normal, np.float32(reach_mm), np.float32(camera.fx / 2))]
    coarse = (np.ascontiguousarray(array[:, ::2, ::2]) for array in (points, normal))
    wide = _sky(next(coarse), next(coarse), np.float32(4 * reach_mm), np.float32(camera.fx / 4))  # walls and piles
    planes[0] *= cv2.resize(cv2.blur(wide, (3, 3)), depth.shape[::-1]) * 0.7 + 0.3
    for lamp in maps:
        motion = (lamp.light_from_world @ world_from_camera).astype(np.float32)
        size = np.array([lamp.focal_px, lamp.spread, reach_mm], np.float32)
        planes.append(_lamp(points, normal, motion, lamp.inverse_depth, size))
    return np.stack([cv2.resize(cv2.blur(plane, (3, 3)), (camera.width, camera.height)) for plane in planes])


@kernel
def _sky(points: Array, normal: Array, reach: np.float32, focal: np.float32) -> Array:
    _, height, width = points.shape
    result = np.ones((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            z = points[2, y, x]
            if z == 0:
                continue
            radius = reach * focal / z
            tile = y % 3 * 3 + x % 3
            hidden = np.float32(0)
            for tap in range(TAPS):
                i = np.uint32(min(max(int(x + 0.5 + _CLOSE_DISC[tile, tap, 0] * radius), 0), width - 1))
                j = np.uint32(min(max(int(y + 0.5 + _CLOSE_DISC[tile, tap, 1] * radius), 0), height - 1))
                dx, dy, dz = points[0, j, i] - points[0, y, x], points[1, j, i] - points[1, y, x], points[2, j, i] - z
                squared = dx * dx + dy * dy + dz * dz + np.float32(1e-6) * reach * reach
                rise = (dx * normal[0, y, x] + dy * normal[1, y, x] + dz * normal[2, y, x]) / math.sqrt(squared)
                hidden += max(rise - np.float32(0.1), np.float32(0)) / (np.float32(1) + squared / (reach * reach))
            result[y, x] = max(float(1 - 2.2 * hidden / TAPS), 0.0)
    return result


@kernel
def _lamp(points: Array, normal: Array, m: Array, inverse_depth: Array, size: Array) -> Array:
    """Shadows that are sharp where they start and soften with distance. All is float32, which is the faster."""
    focal, spread, reach = size
    _, height, width = points.shape
    result = np.ones((height, width), np.float32)
    nearnesses = inverse_depth.ravel()
    zero, one, last, middle = np.float32(0), np.float32(1), np.float32(MAP_SIDE - 1), np.float32(MAP_SIDE / 2)
    for y in range(height):
        for x in range(width):
            a, b, c = points[0, y, x], points[1, y, x], points[2, y, x]
            z = m[2, 0] * a + m[2, 1] * b + m[2, 2] * c + m[2, 3]
            if c == 0 or z <= 0:
                continue
            texel, per_mm = z / focal, focal / z
            step = texel + texel  # off the surface, which keeps it from shading itself
            a, b, c = a + step * normal[0, y, x], b + step * normal[1, y, x], c + step * normal[2, y, x]
            u = (m[0, 0] * a + m[0, 1] * b + m[0, 2] * c + m[0, 3]) * per_mm + middle
            v = (m[1, 0] * a + m[1, 1] * b + m[1, 2] * c + m[1, 3]) * per_mm + middle
            if not (zero < u < last and zero < v < last):
                continue
            z = m[2, 0] * a + m[2, 1] * b + m[2, 2] * c + m[2, 3]
            facing = abs(m[2, 0] * normal[0, y, x] + m[2, 1] * normal[1, y, x] + m[2, 2] * normal[2, y, x])
            slope = math.sqrt(max(one - facing * facing, zero)) / (facing + np.float32(1e-6))
            slope = min(slope, np.float32(4)) + np.float32(0.2)
            tile = np.uint32(y % 3 * 3 + x % 3)
            radius = spread * reach * per_mm
            blocked = zero
            for _ in range(2):  # first find how far off the casters are, then sample a penumbra that wide
                blocked, gap = zero, zero
                for tap in range(TAPS):
                    i = np.int32(min(max(u + _DISC[tile, tap, 0] * radius, zero), last))
                    j = np.int32(min(max(v + _DISC[tile, tap, 1] * radius, zero), last))
                    nearness = nearnesses[np.uint32(j * MAP_SIDE + i)]
                    if nearness * (z - texel * (one + slope * radius * _OUTWARDS[tap])) > one:
                        blocked, gap = blocked + one, gap + z - one / nearness
                if blocked == 0:
                    break
                radius = spread * gap / blocked * per_mm
            result[y, x] = one - blocked / np.float32(TAPS)
    return result
