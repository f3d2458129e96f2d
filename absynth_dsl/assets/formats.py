"""The file formats and units that parts may come in."""

from typing import Literal

Unit = Literal["mm", "cm", "m", "inch"]
MM_PER_UNIT: dict[Unit, float] = {"mm": 1, "cm": 10, "m": 1000, "inch": 25.4}

BREP: dict[str, Literal["step", "iges"]] = {".step": "step", ".stp": "step", ".iges": "iges", ".igs": "iges"}
GLTF = frozenset({".glb", ".gltf"})
UNITLESS = frozenset({".stl", ".obj", ".ply", ".off"})
SUFFIXES = frozenset({*BREP, *GLTF, *UNITLESS, ".3mf"})

MAX_FILE_BYTES = 1 << 30
MAX_TRIANGLES = 10_000_000
