"""Polygons to triangles. A fan would fill in a concave one."""

import mapbox_earcut
import numpy as np

from absynth_dsl.assets.cad.assembly import limit_triangles
from absynth_dsl.core import Array


def triangulate(vertices: Array, indices: Array, sizes: Array) -> tuple[Array, Array]:
    """`indices` are the vertices of all polygons in turn, and `sizes` how many each has. Gives each triangle's corners
    (F, 3) as positions in `indices`, and its polygon (F,)."""
    limit_triangles(int((sizes - 2).clip(0).sum()))
    if len(indices) and not 0 <= indices.min() <= indices.max() < len(vertices):
        raise ValueError("a face names a vertex that the file does not have")
    starts = sizes.cumsum() - sizes
    found = [np.empty((0, 3), np.int64)]
    for size in np.unique(sizes[sizes > 2]):
        corners = starts[sizes == size, None] + np.arange(size)
        fan = np.column_stack([np.zeros(size - 2, int), np.arange(1, size - 1), np.arange(2, size)])
        if size > 3:
            loops = vertices[indices[corners]]
            loops -= loops[:, :1].copy()
            normals = np.cross(loops, np.roll(loops, -1, axis=1)).sum(1)
            concave = ~_convex(loops, normals) & np.isfinite(normals).all(1) & normals.any(1)
            rows = zip(corners[concave], loops[concave], normals[concave], strict=True)
            found += [own[_clip_ears(loop, normal)] for own, loop, normal in rows]
            corners = corners[~concave]
        found.append(corners[:, fan].reshape(-1, 3))
    triangles = np.concatenate(found)
    triangles = triangles[np.argsort(triangles[:, 0], kind="stable")]
    return triangles, starts.searchsorted(triangles[:, 0], "right") - 1


def _convex(loops: Array, normals: Array) -> Array:
    edges = np.roll(loops, -1, axis=1) - loops
    return (np.einsum("pcx,px->pc", np.cross(np.roll(edges, 1, axis=1), edges), normals) > 0).all(1)


def _clip_ears(loop: Array, normal: Array) -> Array:
    flat = np.ascontiguousarray(np.delete(loop, np.abs(normal).argmax(), axis=1))
    triangles = mapbox_earcut.triangulate_float64(flat, np.array([len(loop)], np.uint32)).reshape(-1, 3)
    a, b, c = loop[triangles.T]
    return triangles if np.cross(b - a, c - a).sum(0) @ normal > 0 else triangles[:, ::-1]
