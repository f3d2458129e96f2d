"""The passes that follow from the surfaces alone, and so mean the same on every engine."""

from collections.abc import Collection, Iterator
from functools import lru_cache

import numpy as np

from absynth_dsl.arrays import Array, Image, kernel
from absynth_dsl.engines.surfaces import Surfaces
from absynth_dsl.geometry import transforms
from absynth_dsl.geometry.store import MeshStore
from absynth_dsl.job import Camera, Job, Pass

STICKY = np.float32(1.01)  # a chamfer at 45 degrees must not flicker between two axes


def instance(surfaces: Surfaces, labelled: int) -> Array:
    return surfaces.body * (surfaces.body <= labelled)


def data_passes(
    wanted: Collection[Pass], surfaces: Surfaces, job: Job, camera: Camera, meshes: MeshStore
) -> Iterator[tuple[str, Array]]:
    if "depth" in wanted:
        yield "depth", surfaces.depth
    if "normal" in wanted:
        yield "normal", (np.dstack(tuple(surfaces.normal)).clip(-1, 1) * 32767.5 + 32767.75).astype(np.uint16)
    for name in ("uv", "object_coordinates"):
        if name in wanted:
            yield name, _in_part(surfaces, job, camera, meshes, project=name == "uv")


def false_color(surfaces: Surfaces, job: Job, camera: Camera) -> Image:
    """The normal as a colour, its hue turned for each body, times the cosine between normal and line of sight."""
    hues = _hue_turns(tuple(body.material.hue_shift for body in job.bodies))
    ray_x, ray_y = (slopes * np.float32(not camera.orthographic) for slopes in transforms.rays(camera))
    return _false_color(surfaces.body, surfaces.normal, hues, ray_x, ray_y)


@lru_cache(maxsize=1)
def _hue_turns(shifts: tuple[float, ...]) -> Array:
    return np.array([np.zeros((3, 3)), *(transforms.about((1, 1, 1), 360 * shift) for shift in shifts)], np.float32)


@kernel
def _false_color(body: Array, normal: Array, hues: Array, ray_x: Array, ray_y: Array) -> Image:
    height, width = body.shape
    rgb = np.empty((height, width, 3), np.uint8)
    shades = np.empty((3, width), np.uint8)
    one, half = np.float32(1), np.float32(127.5)
    for y in range(height):
        nx, ny, nz, dy, x = normal[0, y], normal[1, y], normal[2, y], ray_y[y], 0
        brightness = np.abs(nx * ray_x + ny * dy + nz) / np.sqrt(ray_x * ray_x + (dy * dy + one)) * half
        while x < width:  # along each body's span, the loop is one that the processor can take eight pixels at a time
            b, start = body[y, x], x
            while x < width and body[y, x] == b:
                x += 1
            for c in range(3):
                (p, q, r), shade = hues[b, c], shades[c]
                for i in range(np.uint64(start), np.uint64(x)):
                    shade[i] = np.int32(min(one + p * nx[i] + q * ny[i] + r * nz[i], one + one) * brightness[i])
        for x in range(width):
            rgb[y, x, 0], rgb[y, x, 1], rgb[y, x, 2] = shades[0, x], shades[1, x], shades[2, x]
    return rgb


def _in_part(surfaces: Surfaces, job: Job, camera: Camera, meshes: MeshStore, *, project: bool) -> Array:
    """A point's coordinates in its part, in longest sides from 0 to 1, and 0 outside the labelled parts. The box
    projection that serves as UV keeps the two that follow the axis nearest to the normal."""
    parts = job.bodies[: job.labelled]
    lengths = np.array([(meshes[body.mesh].size_mm * body.scale).max() for body in parts])
    part_from_camera = np.linalg.inv(transforms.matrix(camera.camera_from_world) @ transforms.matrices(parts))
    unit_from_camera = (part_from_camera[:, :3] / lengths[:, None, None]).astype(np.float32)
    rays = *transforms.rays(camera), camera.orthographic
    return _coordinates(surfaces.body, surfaces.depth, surfaces.normal, unit_from_camera, rays, project)


@kernel
def _coordinates(
    body: Array, depth: Array, normal: Array, m: Array, rays: tuple[Array, Array, bool], project: bool
) -> Array:
    ray_x, ray_y, orthographic = rays
    height, width = body.shape
    result, zero, one = np.zeros((height, width, 3), np.uint16), np.float32(0), np.float32(1)
    levels = np.empty((3, width), np.uint16)
    for y in range(height):
        nx, ny, nz, z, x = normal[0, y], normal[1, y], normal[2, y], depth[y], 0
        while x < width:
            b, start = np.int64(body[y, x]) - 1, x
            while x < width and body[y, x] == b + 1:
                x += 1
            if not 0 <= b < len(m):
                continue
            first, last = np.uint64(start), np.uint64(x)
            for axis in range(3):
                p, q, r, offset = (
                    m[b, axis, 0],
                    m[b, axis, 1] * ray_y[y],
                    m[b, axis, 2],
                    m[b, axis, 3] + np.float32(0.5),
                )
                for i in range(first, last):
                    value = (p * ray_x[i] + q) * (one if orthographic else z[i]) + r * z[i] + offset
                    levels[axis, i] = np.int32(min(max(value, zero), one) * np.float32(65535))
            if not project:
                for i in range(first, last):
                    result[y, i, 0], result[y, i, 1], result[y, i, 2] = levels[0, i], levels[1, i], levels[2, i]
                continue
            for i in range(first, last):
                along_x = abs(m[b, 0, 0] * nx[i] + m[b, 0, 1] * ny[i] + m[b, 0, 2] * nz[i])
                along_y = abs(m[b, 1, 0] * nx[i] + m[b, 1, 1] * ny[i] + m[b, 1, 2] * nz[i])
                along_z = abs(m[b, 2, 0] * nx[i] + m[b, 2, 1] * ny[i] + m[b, 2, 2] * nz[i])
                is_y = along_y > along_x * STICKY
                axis = 2 if along_z > (along_y if is_y else along_x) * STICKY else int(is_y)
                result[y, i, 0], result[y, i, 1] = levels[(axis + 1) % 3, i], levels[(axis + 2) % 3, i]
    return result
