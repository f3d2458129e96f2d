"""What parts are dropped into."""

from typing import Annotated, Literal, Self

from pydantic import model_validator

from absynth_dsl.plugin import Array, CadFiles, Item, Length, Look, MeshStore, Pose, Varying, added, option, reals


class Bin(Look):
    """An open box."""

    type: Literal["bin"] = "bin"
    size: tuple[Length, Length, Length] | None = option(
        None, "Inner length, width and height, each of which may vary; left out, it fits."
    )
    wall: Length = option(2, "The thickness of the walls.")
    slope: Annotated[Varying[float], reals(0, 45)] = added(
        0, "Degrees that the walls lean outwards from a floor of `size`."
    )

    @model_validator(mode="after")
    def _has_no_file(self) -> Self:
        if self.color and "file" in self.color.values:
            raise ValueError("`color` is `file`, but a bin has none; state a colour")
        return self

    def pieces(self, meshes: MeshStore, size: Array, wall: float, slope: float) -> list[tuple[Item, Pose]]:
        """Of one with that inner size."""
        x, y, z = size
        if slope:
            name = "bin:" + ",".join(f"{value:.7g}" for value in (*size, wall, slope))
            return [(Item(meshes, name, appearance=self.appearance()), Pose(translation_mm=(0, 0, (z - wall) / 2)))]
        ends = [((wall, y, z), (side * (x + wall) / 2, 0.0, z / 2)) for side in (-1, 1)]
        sides = [((x + 2 * wall, wall, z), (0.0, side * (y + wall) / 2, z / 2)) for side in (-1, 1)]
        base = (x + 2 * wall, y + 2 * wall, wall), (0.0, 0.0, -wall / 2)
        boxes = *ends, *sides, base
        return [(Item(meshes, "box", box, appearance=self.appearance()), Pose(translation_mm=at)) for box, at in boxes]


class MeshContainer(Look, CadFiles):
    """Your own container, which may be concave. It stands upright on the floor, and is open at the top."""

    type: Literal["mesh"] = "mesh"

    @model_validator(mode="after")
    def _one_file(self) -> Self:
        if len(self.models) > 1:
            raise ValueError(f"a container is one file, but `file` names {len(self.models)}")
        if self.color and "file" in self.color.values:
            self.models[0].require_colors()
        return self

    def item(self, meshes: MeshStore) -> Item:
        return Item(meshes, self.models[0].mesh_name, appearance=self.appearance(), up=self.up or self.models[0].up)
