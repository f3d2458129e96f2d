"""What parts are dropped into."""

from typing import Literal, Self

from pydantic import model_validator

from absynth_dsl.plugin import Array, CadFiles, Item, Length, MeshStore, Pose, Section, option


class Bin(Section):
    """An open box."""

    type: Literal["bin"] = "bin"
    size: tuple[Length, Length, Length] | None = option(
        None, "Inner length, width and height, each of which may vary; left out, it fits."
    )
    wall: Length = option(2, "The thickness of the walls.")


class MeshContainer(CadFiles):
    """Your own container, which may be concave. It stands upright on the floor, and is open at the top."""

    type: Literal["mesh"] = "mesh"

    @model_validator(mode="after")
    def _one_file(self) -> Self:
        if len(self.models) > 1:
            raise ValueError(f"a container is one file, but `file` names {len(self.models)}")
        return self

    def item(self, meshes: MeshStore) -> Item:
        return Item(meshes, self.models[0].mesh_name, up=self.up or self.models[0].up)


def walls(meshes: MeshStore, size: Array, wall: float) -> list[tuple[Item, Pose]]:
    """The boxes of a bin with that inner size."""
    x, y, z = size
    ends = [((wall, y, z), (side * (x + wall) / 2, 0.0, z / 2)) for side in (-1, 1)]
    sides = [((x + 2 * wall, wall, z), (0.0, side * (y + wall) / 2, z / 2)) for side in (-1, 1)]
    base = (x + 2 * wall, y + 2 * wall, wall), (0.0, 0.0, -wall / 2)
    return [(Item(meshes, "box", box), Pose(translation_mm=centre)) for box, centre in (*ends, *sides, base)]
