"""Loose triangles to a mesh whose faces share their vertices."""

from dataclasses import replace

import numpy as np
import trimesh

from absynth_dsl.assets.cad.assembly import Surface
from absynth_dsl.assets.cad.texture import stacked
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.assets.geometry.normals import make_mesh
from absynth_dsl.core import Array
from absynth_dsl.errors import AbsynthError


def weld(surface: Surface) -> tuple[Mesh, Array]:
    """And where the mesh's origin is among the triangles."""
    solid, kept = _solid(surface)
    if not kept.any():
        raise AbsynthError("holds no surfaces: its triangles have no area")
    closed = solid.is_watertight and solid.is_winding_consistent and _faces_outwards(solid)
    surface = surface.faces(kept)
    mesh = make_mesh(solid.vertices, solid.faces, closed=closed, colors=surface.colors)
    if surface.uv is not None and (used := np.setdiff1d(surface.uv[:, 0, 2], -1).astype(int)).size:
        uv = np.nan_to_num(surface.uv, posinf=0, neginf=0)
        uv[..., 2] = used.searchsorted(uv[..., 2], "right") - 1
        mesh = replace(mesh, uv=uv, textures=stacked([surface.textures[index] for index in used]))
    return mesh, (surface.triangles.min((0, 1)) + surface.triangles.max((0, 1))) / 2


def is_closed(surface: Surface) -> bool:
    solid, kept = _solid(surface)
    return bool(kept.any() and solid.is_watertight)


def shell_of_faces(faces: Array, vertices: int) -> Array:
    return trimesh.graph.connected_component_labels(trimesh.geometry.faces_to_edges(faces), vertices)[faces[:, 0]]


def _solid(surface: Surface) -> tuple[trimesh.Trimesh, Array]:
    """And which of the triangles it has."""
    if not np.isfinite(points := surface.triangles.reshape(-1, 3)).all():
        raise AbsynthError("has coordinates that are not numbers")
    grid = ((points - points.min(0)) / max(np.ptp(points, axis=0).max(), 1e-30) * 2**20).round().astype(np.int64)
    _, first, corners = np.unique(grid @ [1 << 42, 1 << 21, 1], return_index=True, return_inverse=True)
    solid = trimesh.Trimesh(points[first] - points.mean(0), corners.reshape(-1, 3), process=False)
    solid.update_faces(kept := solid.area_faces > 0)
    solid.remove_unreferenced_vertices()
    return solid, kept


def _faces_outwards(solid: trimesh.Trimesh) -> bool:
    shells = shell_of_faces(solid.faces, len(solid.vertices))
    return bool((np.bincount(shells, np.linalg.det(solid.triangles)) > 0).all())
