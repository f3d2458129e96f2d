"""The triangle mesh that every stage shares."""

import io
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path

import numpy as np

from absynth_dsl.core import Array


@dataclass(frozen=True, eq=False)
class Mesh:
    """Millimetres, with the origin at the centre of the bounding box."""

    vertices: Array  # (V, 3) float32
    faces: Array  # (F, 3) int32
    normals: Array  # (F, 3, 3) float32, one for each corner of each face
    colors: Array  # (F, 3, 3) uint8 sRGB for each corner; (0, 3, 3) if the file has none
    closed: bool  # watertight and wound outwards, so that no back face can be seen
    # (F, 3, 3) float32: each corner's u and v, and the index of its face's texture or -1; empty if it has no textures
    uv: Array = field(default_factory=lambda: np.empty((0, 3, 3), np.float32))
    textures: Array = field(default_factory=lambda: np.empty((0, 1, 1, 3), np.uint8))  # (T, side, side, 3) sRGB

    @cached_property
    def size_mm(self) -> Array:
        return np.ptp(self.vertices, axis=0).astype(float)

    def hull(self) -> Array:
        """The vertices of its convex hull."""
        from scipy.spatial import ConvexHull

        points = self.vertices.astype(float)
        return points[ConvexHull(points, qhull_options="QJ").vertices] if len(self.faces) > 3 else points

    def diameter_mm(self) -> float:
        """The greatest distance between two vertices."""
        from scipy.spatial.distance import cdist

        hull = self.hull()
        return float(max(cdist(some, hull).max() for some in np.array_split(hull, len(hull) // 200 + 1)))

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(buffer, **{own.name: getattr(self, own.name) for own in fields(self)})
        return buffer.getvalue()

    @classmethod
    def load(cls, path: Path) -> "Mesh":
        with np.load(path) as saved:
            arrays = {name: saved[name] for name in saved if name != "closed"}
            return cls(closed=bool(saved["closed"]), **arrays)
