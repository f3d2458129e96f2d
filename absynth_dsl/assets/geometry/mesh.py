"""The triangle mesh that every stage shares."""

import io
from dataclasses import dataclass, fields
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

    @cached_property
    def size_mm(self) -> Array:
        return np.ptp(self.vertices, axis=0).astype(float)

    def to_bytes(self) -> bytes:
        buffer = io.BytesIO()
        np.savez(buffer, **{field.name: getattr(self, field.name) for field in fields(self)})
        return buffer.getvalue()

    @classmethod
    def load(cls, path: Path) -> "Mesh":
        with np.load(path) as saved:
            return cls(saved["vertices"], saved["faces"], saved["normals"], saved["colors"], bool(saved["closed"]))
