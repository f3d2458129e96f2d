"""How the objects of a scene come to lie."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from absynth_dsl.options import Angle, Coordinate, Length, Section, Share, Varying, added, option, reals
from absynth_dsl.spec.objects import MAX_COUNT, CadFiles, Count
from absynth_dsl.spec.variants import DEFAULT_TYPES, by_type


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


class _Counted(Section):
    count: Count = option({"uniform": [4, 12]}, "Parts in a scene.")
    empty: Share = option(0, "The share of scenes with no part in them, but only distractors.")


class Drop(_Counted):
    """Objects fall in a PyBullet simulation until they are at rest."""

    type: Literal["drop"] = "drop"
    container: Annotated[Bin | MeshContainer, by_type(DEFAULT_TYPES["container"])] | None = option(
        None, "What they fall into; left out, a floor."
    )


class Rest(_Counted):
    """Objects lie side by side on the floor in stable poses, with no simulation."""

    type: Literal["rest"] = "rest"
    upright: bool = option(False, "Every object stands on its `up` axis.")
    density: Annotated[Varying[float], reals(0.01, 1)] = option(
        {"uniform": [0.15, 0.6]}, "The share of the floor that they cover, as far as they can without touching."
    )
    stacked: Share = added(0, "The share of distractors that lie on top of a part, and so hide it even from above.")


class Float(_Counted):
    """Objects hang in the air around the origin without touching, before the HDRI."""

    type: Literal["float"] = "float"
    radius: Length | None = option(None, "How far their centres are from the origin at most; left out, they are close.")
    angles: tuple[Angle, Angle, Angle] | None = option(
        None, "Turns from upright about X, then Y, then Z; left out, any orientation."
    )
    floor: bool = added(False, "Put a floor just under the lowest of them.")


class StatedPose(Section):
    """One instance."""

    part: str = Field(description="The part's name.")
    position: tuple[Coordinate, Coordinate, Coordinate] = option([0, 0, 0], "Of the centre of its bounding box.")
    rotation: tuple[Angle, Angle, Angle] = option([0, 0, 0], "Turns of the file's axes about X, then Y, then Z.")


class Fixed(Section):
    """Parts are where you put them."""

    type: Literal["fixed"] = "fixed"
    poses: tuple[StatedPose, ...] = Field(description="The instances.", min_length=1, max_length=MAX_COUNT)
    floor: bool = option(True, "Whether there is a floor at z = 0.")


Layout: TypeAlias = Annotated[Drop | Rest | Float | Fixed, by_type(DEFAULT_TYPES["layout"])]
