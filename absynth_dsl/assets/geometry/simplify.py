"""Fewer triangles, for a mesh that is finer than the camera can show."""

import fast_simplification
import numpy as np
from scipy.spatial import KDTree

from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.assets.geometry.normals import make_mesh


def simplified(mesh: Mesh, triangles: int) -> Mesh:
    """By quadric edge collapse, in the same frame, with the colours of the nearest original vertices."""
    unit = mesh.size_mm.max() / 100  # the library's thresholds are absolute
    vertices, faces = fast_simplification.simplify(mesh.vertices / unit, mesh.faces, target_count=triangles)
    vertices = vertices * unit
    colors = None
    if len(mesh.colors):
        by_vertex = np.zeros(mesh.vertices.shape, np.uint8)
        by_vertex[mesh.faces] = mesh.colors
        colors = by_vertex[KDTree(mesh.vertices).query(vertices)[1]][faces]
    return make_mesh(vertices, faces, closed=False, colors=colors, centre=False)
