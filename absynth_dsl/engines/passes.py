"""The passes that follow from the G-buffer alone, and so mean the same on every engine."""

from collections.abc import Collection, Iterator
from functools import lru_cache

import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.core import Array, Camera, Image, Job, Pass, inline, kernel
from absynth_dsl.engines.gbuffer import GBuffer

Floats = tuple[np.float32, ...]
STICKY = np.float32(1.01)  # a chamfer at 45 degrees must not flicker between two axes


def instance(gbuffer: GBuffer, labelled: int) -> Array:
    return gbuffer.body * (gbuffer.body <= labelled)


def data_passes(
    wanted: Collection[Pass], gbuffer: GBuffer, job: Job, camera: Camera, meshes: MeshStore
) -> Iterator[tuple[str, Array]]:
    if "depth" in wanted:
        yield "depth", gbuffer.depth
    if "disparity" in wanted and camera.baseline_mm:
        product, depth = np.float32(camera.fx * camera.baseline_mm), gbuffer.depth
        yield "disparity", np.divide(product, depth, out=np.zeros_like(depth), where=depth > 0)
    if "sensor_depth" in wanted:
        from absynth_dsl.engines.depth_sensor import sensed_depth  # SciPy is slow to import

        yield "sensor_depth", sensed_depth(gbuffer, [body.material for body in job.in_pieces()[0].bodies], camera)
    if "normal" in wanted:
        yield "normal", (np.dstack(tuple(gbuffer.normal)).clip(-1, 1) * 32767.5 + 32767.75).astype(np.uint16)
    for name in ("uv", "object_coordinates"):
        if name in wanted:
            yield name, _in_part(gbuffer, job, camera, meshes, project=name == "uv")


def false_color(gbuffer: GBuffer, job: Job, camera: Camera) -> Image:
    """The normal as a colour, its hue rotated for each body, times the cosine between normal and line of sight."""
    hues = _hue_rotations(tuple(body.material.hue_shift for body in job.bodies))
    ray_x, ray_y = (slopes * np.float32(not camera.orthographic) for slopes in transforms.rays(camera))
    return _false_color(gbuffer.spans, gbuffer.normal, hues, ray_x, ray_y)


@lru_cache(maxsize=1)
def _hue_rotations(shifts: tuple[float, ...]) -> Array:
    """The first row of each body's rotation about grey. Its other rows are the same, rotated."""
    return np.array([np.zeros(3), *(transforms.about((1, 1, 1), 360 * shift)[0] for shift in shifts)], np.float32)


@kernel
def _false_color(spans: Array, normal: Array, hues: Array, ray_x: Array, ray_y: Array) -> Image:
    height, width = normal.shape[1:]
    rgb = np.empty((height, width, 3), np.uint8)
    one = np.float32(1)
    half = np.float32(127.5)
    red, green, blue = np.empty(width, np.uint8), np.empty(width, np.uint8), np.empty(width, np.uint8)
    for at in range(len(spans)):
        b = spans[at, 0]
        y = np.uint64(spans[at, 1])
        start = spans[at, 2]
        stop = spans[at, 3]
        p, q, r = (hues[b, 0], hues[b, 1], hues[b, 2])
        dy = ray_y[y]
        for i in range(np.uint64(start), np.uint64(stop)):
            u, v, w, dx = normal[0, y, i], normal[1, y, i], normal[2, y, i], ray_x[i]
            brightness = abs(u * dx + v * dy + w) / np.sqrt(dx * dx + (dy * dy + one)) * half
            red[i] = np.int32(min(one + p * u + q * v + r * w, one + one) * brightness)
            green[i] = np.int32(min(one + r * u + p * v + q * w, one + one) * brightness)
            blue[i] = np.int32(min(one + q * u + r * v + p * w, one + one) * brightness)
        if stop == width:
            _interleave(red, green, blue, rgb[y].reshape(-1))
    return rgb


@inline
def _interleave(first: Array, second: Array, third: Array, row: Array) -> None:
    for x in range(len(first)):
        row[3 * x], row[3 * x + 1], row[3 * x + 2] = first[x], second[x], third[x]


def _in_part(gbuffer: GBuffer, job: Job, camera: Camera, meshes: MeshStore, *, project: bool) -> Array:
    """A point's coordinates in its part, in longest sides from 0 to 1, and 0 outside the labelled parts. The box
    projection that serves as UV keeps the two that follow the axis nearest to the normal."""
    parts = job.bodies[: job.labelled]
    lengths = np.array([(meshes[body.mesh].size_mm * body.scale).max() for body in parts])
    part_from_camera = np.linalg.inv(transforms.matrix(camera.camera_from_world) @ transforms.matrices(parts))
    unit_from_camera = (part_from_camera[:, :3] / lengths[:, None, None]).astype(np.float32)
    unit_from_camera[:, :, 3] += 0.5  # the part's origin is its middle
    rays = *transforms.rays(camera), camera.orthographic
    return _coordinates(gbuffer.spans, gbuffer.depth, gbuffer.normal, unit_from_camera, rays, project)


@kernel
def _coordinates(
    spans: Array, depth: Array, normal: Array, m: Array, rays: tuple[Array, Array, bool], project: bool
) -> Array:
    ray_x, ray_y, orthographic = rays
    height, width = depth.shape
    result = np.empty((height, width, 3), np.uint16)
    first, second, third = np.zeros(width, np.uint16), np.zeros(width, np.uint16), np.zeros(width, np.uint16)
    for at in range(len(spans)):
        b = spans[at, 0] - 1
        y = np.uint64(spans[at, 1])
        start = spans[at, 2]
        stop = spans[at, 3]
        if 0 <= b < len(m):
            mx = _row(m, b, 0)
            my = _row(m, b, 1)
            mz = _row(m, b, 2)
            dy = ray_y[y]
            for i in range(np.uint64(start), np.uint64(stop)):
                z = depth[y, i]
                n = (normal[0, y, i], normal[1, y, i], normal[2, y, i])
                point = (ray_x[i], dy, z) if orthographic else (ray_x[i] * z, dy * z, z)
                u, v, w = _level(mx, point), _level(my, point), _level(mz, point)
                along_x, along_y, along_z = abs(_dot(mx, n)), abs(_dot(my, n)), abs(_dot(mz, n))
                is_y = along_y > along_x * STICKY
                in_order = (along_z > (along_y if is_y else along_x) * STICKY) | (not project)
                first[i], second[i] = u if in_order else w if is_y else v, v if in_order else u if is_y else w
                third[i] = w * np.int32(not project)
        if stop == width:
            _interleave(first, second, third, result[y].reshape(-1))
            first[:] = second[:] = third[:] = 0
    return result


@inline
def _row(m: Array, b: int, axis: int) -> Floats:
    return m[b, axis, 0], m[b, axis, 1], m[b, axis, 2], m[b, axis, 3]


@inline
def _dot(a: Floats, b: Floats) -> np.float32:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def _level(row: Floats, point: Floats) -> np.int32:
    return np.int32(min(max(_dot(row, point) + row[3], np.float32(0)), np.float32(1)) * np.float32(65535))
