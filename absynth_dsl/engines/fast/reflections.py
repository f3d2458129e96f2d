"""Bodies in each other, by screen-space reflections: a ray is marched through the depth buffer, and takes the radiance
of the pixel that it passes behind. One that finds nothing, and does not clear the container's rim, takes the mean of
that. Otherwise, what no pixel shows is not reflected."""

import math
from itertools import compress

import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.core import Array, Camera, Job, inline, kernel
from absynth_dsl.engines.gbuffer import GBuffer

STEPS, REFINEMENTS, BOUNCES = 16, 3, 2
DULL_METAL, DULL_PAINT = 0.62, 0.35  # the roughness from which no other body is seen in them
SHARP = 0.12  # the roughness up to which one ray serves a pixel; above it, nine pixels share theirs
BRIGHTEST = np.float32(3)  # or one glint would speckle its neighbours
SKY, CONTAINER = -1, -2  # in place of the pixel that is reflected
_turns = np.arange(9) * 2.4
_LOBE = (np.column_stack([np.cos(_turns), np.sin(_turns)]) * np.sqrt(np.arange(9) * 4 % 9 / 8)[:, None]).astype("f4")
ZERO, HALF, ONE = np.array([0, 0.5, 1], np.float32)
Triple = tuple[np.float32, np.float32, np.float32]


class Reflections:
    def __init__(self, job: Job, placed: list[tuple[Mesh, Array]], span_mm: float) -> None:
        self._span_mm = span_mm
        # For each id of the G-buffer: its roughness, or 1 if it reflects nothing, and its thickness.
        self._bodies = np.ones((len(placed) + 1, 2), np.float32)
        for row, body, (mesh, _) in zip(self._bodies[1:], job.bodies, placed, strict=True):
            look = body.material
            is_dull = look.roughness > (DULL_METAL if look.metallic else DULL_PAINT)
            row[:] = 1 if is_dull else look.roughness, np.median(mesh.size_mm * body.scale)
        self._is_wall = np.array([False, *(body.in_container for body in job.bodies)])
        corners = [mesh.vertices @ m[:3, :3].T + m[:3, 3] for mesh, m in compress(placed, self._is_wall[1:])]
        points = np.concatenate(corners or [np.full((1, 3), -1e9)])
        self._bounds = np.array([points.min(0), points.max(0)], np.float32)

    def __call__(self, radiance: Array, mirrors: Array, camera: Camera, gbuffer: GBuffer, normal: Array) -> Array:
        """`mirrors` (H, W, 6) has each pixel's reflectance, and the light that it has reflected so far."""
        lens = np.array([*transforms.lens(camera), camera.near_mm, self._span_mm], np.float32)
        world_from_camera = np.linalg.inv(transforms.matrix(camera.camera_from_world)).astype(np.float32)
        hits = _march((gbuffer.body, gbuffer.depth, normal), lens, self._bodies, world_from_camera, self._bounds)
        walls = radiance[::4, ::4][self._is_wall[gbuffer.body[::4, ::4]]]
        wall = np.median(walls, 0) if len(walls) else np.zeros(3, np.float32)
        seen = radiance
        for _ in range(BOUNCES):
            seen = _gather(radiance, seen, wall, mirrors, hits, gbuffer.body, self._bodies)
        return seen


@inline
def _scattered(n: Triple, spread: np.float32, tile: int) -> Triple:
    """A facet's normal, by the tangents of Duff et al. (2017)."""
    x, y, z = n
    sign = ONE if z >= 0 else -ONE
    a = -ONE / (sign + z)
    u, v = spread * _LOBE[tile, 0], spread * _LOBE[tile, 1]
    return (
        x + u * (ONE + sign * x * x * a) + v * x * y * a,
        y + u * sign * x * y * a + v * (sign + y * y * a),
        z - u * sign * x - v * y,
    )


@inline
def _turned(m: Array, row: int, v: Triple) -> np.float32:
    return m[row, 0] * v[0] + m[row, 1] * v[1] + m[row, 2] * v[2]


@inline
def _stays_within(bounds: Array, m: Array, point: Triple, ray: Triple) -> bool:
    """Whether a ray from within an open box meets its walls or its floor."""
    way = np.float32(1e30)
    for axis in range(2):
        start, speed = _turned(m, axis, point) + m[axis, 3], _turned(m, axis, ray)
        first, second = (bounds[0, axis] - start) / speed, (bounds[1, axis] - start) / speed
        way = min(way, max(first, second) if first * second < 0 else -ONE)
    return bool(way > 0 and _turned(m, 2, point) + m[2, 3] + way * _turned(m, 2, ray) < bounds[1, 2])


@kernel
def _march(seen: tuple[Array, Array, Array], lens: Array, bodies: Array, m: Array, bounds: Array) -> Array:
    """The flat index of the pixel that each one reflects. `m` is `world_from_camera`."""
    ids, depth, normal = seen
    fx, fy, cx, cy, near, reach = lens
    height, width = ids.shape
    depths, owners = depth.ravel(), ids.ravel()
    hits = np.full((height, width), SKY, np.int32)
    for y in range(height):
        for x in range(width):
            roughness = bodies[ids[y, x], 0]
            if roughness >= 1:
                continue
            z, dx, dy = depth[y, x], (np.float32(x) - cx) / fx, (np.float32(y) - cy) / fy
            spread = roughness * roughness * np.float32(roughness > SHARP)
            nx, ny, nz = _scattered((normal[0, y, x], normal[1, y, x], normal[2, y, x]), spread, y % 3 * 3 + x % 3)
            twice = min((ONE + ONE) * (nx * dx + ny * dy + nz) / (nx * nx + ny * ny + nz * nz), np.float32(-0.02))
            rx, ry, rz = dx - twice * nx, dy - twice * ny, ONE - twice * nz
            length = reach if rz >= 0 else min(reach, (z - near) * HALF / -rz)
            # Along the ray's image, the pixel and 1/z are linear.
            start, end = ONE / z, ONE / (z + rz * length)
            across = fx * (dx * z + rx * length) * end + cx - np.float32(x)
            down = fy * (dy * z + ry * length) * end + cy - np.float32(y)
            pixel_mm, nearer = z / fx, end - start
            first = min(np.float32(1.5) / (math.sqrt(across * across + down * down) + np.float32(1e-3)), HALF)
            before, hit = ZERO, SKY
            for step in range(STEPS):
                share = np.float32(step) / np.float32(STEPS - 1)
                t = first + (ONE - first) * share * share * share
                u, v = np.float32(x) + HALF + across * t, np.float32(y) + HALF + down * t
                if not (0 <= u < width and 0 <= v < height):
                    break
                at = np.uint32(np.int32(v) * width + np.int32(u))
                if depths[at] > 0 and (depths[at] + pixel_mm) * (start + nearer * t) < ONE:
                    low, high = before, t
                    for _ in range(REFINEMENTS):
                        middle = (low + high) * HALF
                        u, v = np.float32(x) + HALF + across * middle, np.float32(y) + HALF + down * middle
                        other = np.uint32(np.int32(v) * width + np.int32(u))
                        if depths[other] > 0 and (depths[other] + pixel_mm) * (start + nearer * middle) < ONE:
                            high, at = middle, other
                        else:
                            low = middle
                    behind = ONE / (start + max(nearer * low, nearer * high)) - depths[at]
                    if behind < bodies[owners[at], 1] and not _same_plane(normal, owners, at, y, x):
                        hit = int(at)
                        break
                before = t
            if hit == SKY and _stays_within(bounds, m, (dx * z, dy * z, z), (rx, ry, rz)):
                hit = CONTAINER
            hits[y, x] = hit
    return hits


@inline
def _same_plane(normal: Array, owners: Array, at: np.uint32, y: int, x: int) -> bool:
    """A steep surface's own pixels would stop the rays that leave it."""
    width = normal.shape[2]
    j, i = at // width, at % width
    cosine = normal[0, j, i] * normal[0, y, x] + normal[1, j, i] * normal[1, y, x] + normal[2, j, i] * normal[2, y, x]
    return bool(owners[at] == owners[y * width + x] and cosine > 0.7)


@kernel
def _gather(direct: Array, seen: Array, wall: Array, mirrors: Array, hits: Array, ids: Array, bodies: Array) -> Array:
    """`direct`, with what each pixel reflects of `seen` in place of the sky and the lamps."""
    height, width = ids.shape
    sources = seen.reshape(-1, 3)
    result = direct.copy()
    for y in range(height):
        for x in range(width):
            roughness = bodies[ids[y, x], 0]
            if roughness >= 1:
                continue
            around = 1 if roughness > SHARP else 0
            red = green = blue = rays = blocked = ZERO
            for j in range(max(y - around, 0), min(y + around + 1, height)):
                for i in range(max(x - around, 0), min(x + around + 1, width)):
                    if ids[j, i] == ids[y, x]:
                        rays += ONE
                        hit = hits[j, i]
                        if hit != SKY:
                            blocked += ONE
                            red += min(sources[hit, 0], BRIGHTEST) if hit >= 0 else wall[0]
                            green += min(sources[hit, 1], BRIGHTEST) if hit >= 0 else wall[1]
                            blue += min(sources[hit, 2], BRIGHTEST) if hit >= 0 else wall[2]
            if blocked:
                for c, total in enumerate((red, green, blue)):
                    result[y, x, c] += mirrors[y, x, c] * (total - blocked * mirrors[y, x, 3 + c]) / rays
    return result
