"""Meshes from bare triangles, with normals that are smooth over curves and sharp at creases."""

import math

import numpy as np

from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.core import Array, kernel

CREASE_DEG = 32  # a cylinder of twelve facets or more is round


def make_mesh(vertices: Array, faces: Array, *, closed: bool, colors: Array | None = None, centre: bool = True) -> Mesh:
    """Centre the vertices and work out the normals. Faces that meet smoothly must share their vertices."""
    centred = np.ascontiguousarray(vertices - centre * (vertices.min(0) + vertices.max(0)) / 2, np.float64)
    faces = np.ascontiguousarray(faces, np.int32)
    corners_by_vertex = np.argsort(faces.ravel(), kind="stable")
    starts = np.concatenate([[0], np.bincount(faces.ravel(), minlength=len(vertices)).cumsum()])
    normals = _corner_normals(*_face_normals_and_weights(centred[faces]), corners_by_vertex, starts, closed)
    colors = np.empty((0, 3, 3), np.uint8) if colors is None else np.ascontiguousarray(colors, np.uint8)
    return Mesh(centred.astype(np.float32), faces, normals, colors, closed)


def _face_normals_and_weights(triangles: Array) -> tuple[Array, Array]:
    """Weighting a corner by area keeps large faces flat beside a fillet; by angle, it hides how they were split."""
    ahead = np.roll(triangles, -1, axis=1) - triangles
    cross = np.cross(ahead[:, 0], ahead[:, 1])
    area = np.linalg.norm(cross, axis=1, keepdims=True)
    angles = np.arctan2(area, -(ahead * np.roll(ahead, 1, axis=1)).sum(2))
    return cross / np.maximum(area, 1e-300), area * angles


@kernel
def _corner_normals(face_normals: Array, weights: Array, corners: Array, starts: Array, oriented: bool) -> Array:
    normals = np.empty((len(face_normals), 3, 3), np.float32)
    limit = math.cos(math.radians(CREASE_DEG))
    for vertex in range(len(starts) - 1):
        for i in range(starts[vertex], starts[vertex + 1]):
            face, corner = divmod(corners[i], 3)
            x = y = z = 0.0
            for j in range(starts[vertex], starts[vertex + 1]):
                other, other_corner = divmod(corners[j], 3)
                a, b, c = face_normals[other, 0], face_normals[other, 1], face_normals[other, 2]
                cosine = a * face_normals[face, 0] + b * face_normals[face, 1] + c * face_normals[face, 2]
                if cosine > limit or (not oriented and -cosine > limit):
                    weight = math.copysign(weights[other, other_corner], cosine)
                    x, y, z = x + weight * a, y + weight * b, z + weight * c
            length = max(math.sqrt(x * x + y * y + z * z), 1e-300)
            normals[face, corner, 0] = x / length
            normals[face, corner, 1] = y / length
            normals[face, corner, 2] = z / length
    return normals
