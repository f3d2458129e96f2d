"""One part by itself."""

from typing import Any

import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.core import Array, Camera, Image, Pose
from absynth_dsl.core.job import Effects
from absynth_dsl.engines.gbuffer import GBuffer
from absynth_dsl.engines.raster import Canvas
from absynth_dsl.imaging import images

TOWARDS_LIGHT = np.array([-0.3, -0.45, -0.84], np.float32)


def gbuffer(mesh: Mesh, camera_from_mesh: Array, centre_mm: Array, width_mm: float, side: int) -> GBuffer:
    """`camera_from_mesh` is a rotation. The rays are parallel, over `width_mm` around a point of the mesh."""
    focal, middle = side / width_mm, (side - 1) / 2
    camera = Camera(
        width=side,
        height=side,
        fx=focal,
        fy=focal,
        cx=middle,
        cy=middle,
        orthographic=True,
        camera_from_world=transforms.pose(camera_from_mesh, [0, 0, 2 * width_mm] - camera_from_mesh @ centre_mm),
        near_mm=width_mm / 100,
        effects=Effects(),
    )
    canvas = Canvas(camera)
    canvas.draw(mesh, transforms.matrix(Pose()))
    return canvas.gbuffer()


def perspective(mesh: Mesh, camera_from_mesh: Array, focal_px: float, side: int) -> GBuffer:
    """`camera_from_mesh` is a 4x4 pose, and the principal point is the middle of the square."""
    middle = (side - 1) / 2
    lens: Any = {"width": side, "height": side, "fx": focal_px, "fy": focal_px, "cx": middle, "cy": middle}
    canvas = Canvas(Camera(camera_from_world=Pose(), near_mm=mesh.size_mm.max() / 100, effects=Effects(), **lens))
    canvas.draw(mesh, camera_from_mesh)
    return canvas.gbuffer()


def shaded(mesh: Mesh, camera_from_mesh: Array, centre_mm: Array, radius_mm: float, side: int) -> Image:
    """Grey on white, and darker where it is farther, so that parallel faces differ."""
    seen = gbuffer(mesh, camera_from_mesh, centre_mm, 2 * radius_mm, 2 * side)
    light = np.tensordot(TOWARDS_LIGHT, seen.normal, 1).clip(0)
    shade = (35 + 150 * light) * (2 - seen.depth / np.float32(4 * radius_mm))
    return images.resize(np.where(seen.body > 0, shade, 255).astype(np.uint8), side, side)


def thumbnail(mesh: Mesh, side: int) -> Image:
    radius = float(np.linalg.norm(mesh.vertices, axis=1).max())
    return shaded(mesh, transforms.looking_from(-55, 32), np.zeros(3), radius, side)
