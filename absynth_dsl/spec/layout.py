"""How the objects of a scene come to lie."""

from typing import Annotated, Literal, TypeAlias

from absynth_dsl.options import Length, Section, Share, Varying, integers, option, reals
from absynth_dsl.spec.objects import MAX_COUNT
from absynth_dsl.spec.variants import DEFAULT_TYPES, by_type


class Bin(Section):
    """An open box."""

    type: Literal["bin"] = "bin"
    size: tuple[Length, Length, Length] | None = option(None, "Inner length, width and height; left out, it fits.")
    wall: Length = option(2, "The thickness of the walls.")


class _Counted(Section):
    count: Annotated[Varying[int], integers(0, MAX_COUNT)] = option({"uniform": [4, 12]}, "Parts in a scene.")
    empty: Share = option(0, "The share of scenes with no part in them, but only distractors.")


class Drop(_Counted):
    """Objects fall in a PyBullet simulation until they are at rest."""

    type: Literal["drop"] = "drop"
    container: Bin | None = option(None, "What they fall into; left out, a floor.")


class Rest(_Counted):
    """Objects lie side by side on the floor in stable poses, with no simulation."""

    type: Literal["rest"] = "rest"
    upright: bool = option(False, "Every object stands on its `up` axis.")
    density: Annotated[Varying[float], reals(0.01, 1)] = option(
        {"uniform": [0.15, 0.6]}, "The share of the floor that they cover, as far as they can without touching."
    )


Layout: TypeAlias = Annotated[Drop | Rest, by_type(DEFAULT_TYPES["layout"])]
