"""What varies over a body before it is lit: its file's textures, its finish and its decals."""

from collections.abc import Iterator, Sequence
from functools import lru_cache

import cv2
import numpy as np

from absynth_dsl.assets import textures
from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.core import Array, Body
from absynth_dsl.core.job import DECAL_FACING
from absynth_dsl.engines.fast.finishes import finished
from absynth_dsl.engines.gbuffer import GBuffer
from absynth_dsl.engines.raster import Canvas
from absynth_dsl.imaging.colors import LINEAR_FROM_BYTE

ROW = 4096  # points: OpenCV looks up fewer than 32,768 in a row


def has_detail(body: Body, mesh: Mesh) -> bool:
    return bool(body.material.finish or body.decals or _is_textured(body, mesh))


def _is_textured(body: Body, mesh: Mesh) -> bool:
    return body.material.color is None and len(mesh.uv) > 0


def add_detail(
    bodies: Sequence[tuple[Body, Mesh]], canvas: Canvas, gbuffer: GBuffer, to_light: Array, colors: Array, normal: Array
) -> Array:
    """It changes `colors` and `normal`, which are (3, H, W), and gives the pixels that a decal covers."""
    camera = canvas.camera
    ray_x, ray_y = transforms.rays(camera)
    albedo, normals = colors.reshape(3, -1).T, normal.reshape(3, -1).T
    uv = canvas.uv().reshape(3, -1).T if any(_is_textured(*pair) for pair in bodies) else albedo
    covered = np.zeros(gbuffer.body.size, bool)
    for body, mesh, pixels in _detailed(bodies, gbuffer):
        if body.material.color is not None:
            albedo[pixels] = body.material.color
        elif _is_textured(body, mesh):
            numbers = uv[pixels, 2].round()
            for number in np.unique(numbers[numbers >= 0]).astype(int).tolist():
                own = pixels[numbers == number]
                albedo[own] = _sample(_texture_levels(mesh, number), uv[own, :2], cv2.BORDER_WRAP)[:, :3]
        rays = np.column_stack([ray_x[pixels % camera.width], ray_y[pixels // camera.width], np.ones(len(pixels))])
        depth = gbuffer.depth.ravel()[pixels, None]
        placed = transforms.matrix(camera.camera_from_world) @ transforms.matrix(body.world_from_body)
        rotation = placed[:3, :3]
        points = (rays * depth - placed[:3, 3]) @ rotation / body.scale
        if finish := body.material.finish:
            half = np.dot(camera.camera_from_world.rotation, to_light) / np.linalg.norm(to_light) - rays
            half = half @ rotation / np.linalg.norm(half, axis=1, keepdims=True)
            pixel_mm = depth[0, 0] / camera.fx / body.scale[0]
            factors, bent = finished(finish, points, normals[pixels] @ rotation, half, pixel_mm)
            albedo[pixels] *= factors[:, None]
            normals[pixels] = bent @ rotation.T
        for decal in body.decals:
            matrix = np.array(decal.uvw_from_mesh)
            u, v, w = uvw = matrix[:, :3] @ points.T + matrix[:, 3:]
            smooth = gbuffer.normal.reshape(3, -1).T[pixels]
            within = (
                (u > 0) & (u < 1) & (v > 0) & (v < 1) & (w > 0) & (smooth @ rotation @ matrix[2, :3] > DECAL_FACING)
            )
            if within.any():
                rgba = _sample(_decal_levels(decal.image), uvw[:2].T[within], cv2.BORDER_REPLICATE)
                albedo[pixels[within]] = rgba[:, :3] + (1 - rgba[:, 3:]) * albedo[pixels[within]]
                opaque = np.flatnonzero(within)[rgba[:, 3] > 0.5]
                covered[pixels[opaque]], normals[pixels[opaque]] = True, smooth[opaque]
    return covered.reshape(gbuffer.body.shape)


def _detailed(bodies: Sequence[tuple[Body, Mesh]], gbuffer: GBuffer) -> Iterator[tuple[Body, Mesh, Array]]:
    """Each such body that is seen, with the flat indices of its pixels."""
    ids = gbuffer.body.ravel()
    pixels = np.flatnonzero(np.array([False, *(has_detail(*pair) for pair in bodies)])[ids])
    pixels = pixels[ids[pixels].argsort(kind="stable")]
    present, starts = np.unique(ids[pixels], return_index=True)
    for number, own in zip(present.tolist(), np.split(pixels, starts[1:]), strict=False):
        body, mesh = bodies[number - 1]
        yield body, mesh, own


def _mipmaps(linear: Array) -> list[Array]:
    levels = [linear]
    while min(levels[-1].shape[:2]) > 4:
        levels.append(cv2.resize(levels[-1], None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA))
    return levels


@lru_cache(maxsize=16)
def _texture_levels(mesh: Mesh, number: int) -> list[Array]:
    return _mipmaps(LINEAR_FROM_BYTE[mesh.textures[number]])


@lru_cache(maxsize=16)
def _decal_levels(image: str) -> list[Array]:
    """With premultiplied alpha."""
    rgba = textures.decal(image)
    alpha = rgba[..., 3:] / np.float32(255)
    return _mipmaps(np.dstack([LINEAR_FROM_BYTE[rgba[..., :3]] * alpha, alpha]))


def _sample(levels: list[Array], uv: Array, border: int) -> Array:
    """From the level whose texels are about as far apart as the points, most of which are neighbours in a row."""
    steps = np.abs(np.diff(uv, axis=0, append=0) * levels[0].shape[1::-1]).max(1)
    level = levels[min(int(np.log2(max(np.median(steps), 1))), len(levels) - 1)]
    at = ((uv * [1, -1]) % 1 * level.shape[1::-1] - 0.5).astype(np.float32)
    rows = np.resize(at, (-(-len(at) // ROW), min(len(at), ROW), 2))
    return cv2.remap(level, rows, None, cv2.INTER_LINEAR, borderMode=border).reshape(-1, level.shape[2])[: len(at)]
