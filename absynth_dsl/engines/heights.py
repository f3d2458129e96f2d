"""Height maps of a mesh, seen along Z."""

import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.core import Array, Camera
from absynth_dsl.core.job import Effects
from absynth_dsl.engines.raster import Canvas


def height_map(mesh: Mesh, world_from_mesh: Array, centre_mm: Array, size_mm: Array, side: int, sign: int = 1) -> Array:
    """(side, side), by y and x: its highest z over a rectangle, and -inf where it is not. With a `sign` of -1, its
    lowest, and inf."""
    radius = float(np.linalg.norm(world_from_mesh[:3, :3] * mesh.size_mm))
    rotation = np.diag([1.0, -sign, -sign])
    eye = np.array([*centre_mm[:2], world_from_mesh[2, 3] + sign * radius])
    camera = Camera(
        width=side,
        height=side,
        fx=side / size_mm[0],
        fy=side / size_mm[1],
        cx=(side - 1) / 2,
        cy=(side - 1) / 2,
        orthographic=True,
        camera_from_world=transforms.pose(rotation, -rotation @ eye),
        near_mm=radius / 400,
        effects=Effects(),
    )
    (canvas := Canvas(camera)).draw(mesh, world_from_mesh)
    depth = canvas.depth()[::-sign].astype(float)
    return eye[2] - sign * np.where(depth > 0, depth, np.inf)
