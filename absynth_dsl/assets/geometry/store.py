"""The meshes that jobs refer to, by name."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.core import Array
from absynth_dsl.system import files


@dataclass(frozen=True)
class MeshStore:
    """A name is `box`, `plane`, `bin:<length>,<width>,<height>,<wall>,<slope>`, `shape:<seed>`,
    `distorted:<seed>:<name>`, `simplified:<triangles>:<name>` or `file:<digest>`, which is in `folder`."""

    folder: Path

    @classmethod
    def of_run(cls, root: Path) -> "MeshStore":
        return cls(root / "meshes")

    @classmethod
    def of_cache(cls) -> "MeshStore":
        return cls(files.cache_folder() / "meshes")

    def __getitem__(self, name: str) -> Mesh:
        return _load(self.folder, name)

    def solids(self, name: str) -> list[Array]:
        """The points of each solid that a generated shape is made of. Other meshes have none."""
        from absynth_dsl.assets.geometry import shapes

        pieces = shapes.shape_pieces(int(name.removeprefix("shape:"))) if name.startswith("shape:") else []
        return [rings.reshape(-1, 3) for rings in pieces]

    def path(self, name: str) -> Path:
        return self.folder / f"{name.removeprefix('file:')}.npz"


@lru_cache(maxsize=1024)
def _load(folder: Path, name: str) -> Mesh:
    if name.startswith("file:"):
        return Mesh.load(MeshStore(folder).path(name))
    from absynth_dsl.assets.geometry import shapes  # a scene is validated without Numba

    match name.split(":", 2):
        case ["box"]:
            return shapes.box()
        case ["plane"]:
            return shapes.plane()
        case ["bin", measures]:
            return shapes.sloping_bin(*map(float, measures.split(",")))
        case ["shape", seed]:
            return shapes.shape(int(seed))
        case ["distorted", seed, original]:
            return shapes.distorted(_load(folder, original), int(seed))
        case ["simplified", triangles, original]:
            from absynth_dsl.assets.geometry.simplify import simplified

            key = f"meshes/{files.digest(name)}.npz"
            return Mesh.load(files.cached(key, lambda: simplified(_load(folder, original), int(triangles)).to_bytes()))
    raise KeyError(name)
