"""The meshes that jobs refer to, by name."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from absynth_dsl import files
from absynth_dsl.geometry import shapes
from absynth_dsl.geometry.mesh import Mesh


@dataclass(frozen=True)
class MeshStore:
    """A name is `box`, `plane`, `shape:<seed>`, `distorted:<seed>:<name>`, `simplified:<triangles>:<name>` or
    `file:<digest>`, which is in `folder`."""

    folder: Path

    @classmethod
    def of_run(cls, root: Path) -> "MeshStore":
        return cls(root / "meshes")

    def __getitem__(self, name: str) -> Mesh:
        return _load(self.folder, name)

    def path(self, name: str) -> Path:
        return self.folder / f"{name.removeprefix('file:')}.npz"


@lru_cache(maxsize=1024)
def _load(folder: Path, name: str) -> Mesh:
    match name.split(":", 2):
        case ["box"]:
            return shapes.box()
        case ["plane"]:
            return shapes.plane()
        case ["shape", seed]:
            return shapes.shape(int(seed))
        case ["distorted", seed, original]:
            return shapes.distorted(_load(folder, original), int(seed))
        case ["simplified", triangles, original]:
            from absynth_dsl.geometry.simplify import simplified

            key = f"meshes/{files.digest(name)}.npz"
            return Mesh.load(files.cached(key, lambda: simplified(_load(folder, original), int(triangles)).to_bytes()))
        case _:
            return Mesh.load(MeshStore(folder).path(name))
