"""The passes that follow from the surfaces alone, and so mean the same on every engine."""

import math
from collections.abc import Collection, Iterator

import numpy as np

from absynth_dsl.arrays import Array, Image, kernel
from absynth_dsl.engines.surfaces import Surfaces
from absynth_dsl.geometry import transforms
from absynth_dsl.geometry.store import MeshStore
from absynth_dsl.job import Camera, Job, Pass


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
    turns = [transforms.about((1, 1, 1), 360 * body.material.hue_shift) for body in job.bodies]
    hues = np.array([np.zeros((3, 3)), *turns], np.float32)
    ray_x, ray_y = (slopes * np.float32(not camera.orthographic) for slopes in transforms.rays(camera))
    return _false_color(surfaces.body, surfaces.normal, hues, ray_x, ray_y)


@kernel
def _false_color(body: Array, normal: Array, hues: Array, ray_x: Array, ray_y: Array) -> Image:
    height, width = body.shape
    rgb = np.empty((height, width, 3), np.uint8)
    brightness = np.empty(width, np.float32)
    one, half = np.float32(1), np.float32(127.5)
    for y in range(height):
        nx, ny, nz, dy = normal[0, y], normal[1, y], normal[2, y], ray_y[y]
        for x in range(width):
            dx = ray_x[x]
            brightness[x] = abs(nx[x] * dx + ny[x] * dy + nz[x]) / math.sqrt(dx * dx + dy * dy + one) * half
        for x in range(width):
            b = body[y, x]
            for c in range(3):
                turned = hues[b, c, 0] * nx[x] + hues[b, c, 1] * ny[x] + hues[b, c, 2] * nz[x]
                rgb[y, x, c] = np.uint8(min(one + turned, one + one) * brightness[x])
    return rgb


def _in_part(surfaces: Surfaces, job: Job, camera: Camera, meshes: MeshStore, *, project: bool) -> Array:
    """A point's coordinates in its part, in longest sides from 0 to 1, and 0 outside the labelled parts. The box
    projection that serves as UV keeps the two that follow the axis nearest to the normal."""
    camera_from_world = transforms.matrix(camera.camera_from_world)
    unit_from_camera = np.zeros((job.labelled, 3, 4), np.float32)
    for place, body in enumerate(job.bodies[: job.labelled]):
        length = (meshes[body.mesh].size_mm * body.scale).max()
        unit_from_camera[place] = (
            np.linalg.inv(camera_from_world @ transforms.matrix(body.world_from_body))[:3] / length
        )
    rays = *transforms.rays(camera), camera.orthographic
    return _coordinates(surfaces.body, surfaces.depth, surfaces.normal, unit_from_camera, rays, project)


@kernel
def _coordinates(
    body: Array, depth: Array, normal: Array, m: Array, rays: tuple[Array, Array, bool], project: bool
) -> Array:
    ray_x, ray_y, orthographic = rays
    height, width = body.shape
    result = np.zeros((height, width, 3), np.uint16)
    for y in range(height):
        for x in range(width):
            b = np.int64(body[y, x]) - 1
            if not 0 <= b < len(m):
                continue
            axis, largest = 0, -1.0
            for i in range(3):
                along = abs(m[b, i, 0] * normal[0, y, x] + m[b, i, 1] * normal[1, y, x] + m[b, i, 2] * normal[2, y, x])
                if along > largest * 1.01:  # a chamfer at 45 degrees must not flicker between two axes
                    axis, largest = i, along
            z = depth[y, x]
            spread = 1.0 if orthographic else z
            for c in range(3 - project):
                i = (axis + 1 + c) % 3 if project else c
                value = (m[b, i, 0] * ray_x[x] + m[b, i, 1] * ray_y[y]) * spread + m[b, i, 2] * z + m[b, i, 3]
                result[y, x, c] = np.uint16(min(max(value + 0.5, 0.0), 1.0) * 65535)
    return result
