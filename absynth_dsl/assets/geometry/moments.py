"""Integrals over a mesh's surface, which do not depend on how it is cut into triangles."""

import numpy as np

from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.core import Array

TOLERANCE = 1e-4


def area_vectors(mesh: Mesh) -> Array:
    """(F, 3): each face's normal times its area."""
    a, b, c = mesh.vertices[mesh.faces.T].astype(float)
    return np.cross(b - a, c - a) / 2


def moments(mesh: Mesh, colors: bool = False) -> Array:
    """The integral of the outer product of [1, x, y, z] with itself, in units of the longest side. With `colors`, the
    vector goes on with red, green and blue from 0 to 1."""
    length = mesh.size_mm.max()
    columns = [np.ones((len(mesh.faces), 3, 1)), mesh.vertices[mesh.faces] / length, *[mesh.colors / 255] * colors]
    corners = np.concatenate(columns, axis=2)
    areas = np.linalg.norm(area_vectors(mesh), axis=1) / length**2
    terms = np.concatenate([corners, corners.sum(1, keepdims=True)], axis=1)
    return (terms * areas[:, None, None]).reshape(-1, terms.shape[2]).T @ terms.reshape(-1, terms.shape[2]) / 12


def same_surface(one: Mesh, other: Mesh, colors: bool) -> bool:
    if not np.allclose(one.size_mm, other.size_mm, rtol=0, atol=TOLERANCE * one.size_mm.max()):
        return False
    if colors and not (len(one.colors) and len(other.colors) and len(one.uv) == len(other.uv)):
        return False
    first, second = moments(one, colors), moments(other, colors)
    tolerances = np.full(first.shape, 2 / 255)  # a colour may round the other way
    tolerances[:4, :4] = TOLERANCE
    return bool((np.abs(first - second) <= tolerances * first[0, 0]).all())
