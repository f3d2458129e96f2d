"""The sections that say how things look: materials, the background and the light."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from PIL import ImageColor
from pydantic import AfterValidator, Field, model_validator

from absynth_dsl.assets import hdris
from absynth_dsl.core.options import (
    Angle,
    Coordinate,
    Domain,
    Length,
    Section,
    Share,
    Varying,
    added,
    integers,
    names,
    option,
    reals,
    refuse_changed,
)
from absynth_dsl.errors import suggestion


def srgb(color: str | list[float]) -> tuple[float, ...]:
    """A CSS colour, or three numbers, as three numbers from 0 to 1."""
    return tuple(value / 255 for value in ImageColor.getrgb(color)[:3]) if isinstance(color, str) else tuple(color)


def _colors(*words: str) -> AfterValidator:
    def check(colors: Varying[Any]) -> Varying[Any]:
        for color in colors.values:
            try:
                if color not in words:
                    srgb(color)
            except ValueError:
                raise ValueError(f"unknown colour; {suggestion(color, [*words, *ImageColor.colormap])}") from None
        return colors

    return AfterValidator(check)


def _known_hdris(choices: Varying[str]) -> Varying[str]:
    for name in choices.values:
        if name not in hdris.BUNDLED:
            if not Path(name).is_absolute():
                raise ValueError(f"'{name}' is no bundled HDRI and no file; {suggestion(name, hdris.BUNDLED)}")
            hdris.load(name)
    return choices


_CHANNELS = {"items": {"type": "number", "minimum": 0, "maximum": 1}, "minItems": 3, "maxItems": 3}
_COLOR = Domain({"type": ["string", "array"], **_CHANNELS})
Color = Annotated[Varying[Any], _COLOR, _colors("random", "tinted")]
Intensity = Annotated[Varying[float], reals(0, 100)]


SHINY = "turned", "brushed", "cast", "galvanised", "glass", "clear_plastic"  # which turn `render.reflections` on
MATERIALS = "random", "matte", "plastic", "glossy", "metal", "polished", "rubber", *SHINY
MaterialName = Annotated[Varying[str], names(*MATERIALS)]
SurfaceColor = Annotated[Varying[Any], _COLOR, _colors("random", "file")]
Face = Literal["+x", "+y", "+z", "-x", "-y", "-z", "x", "y", "z"]


class Appearance(Section):
    """What an object looks like in lit shading."""

    material: MaterialName = option("random", "The finish, drawn for each instance.")
    color: SurfaceColor = option(
        "random", "A CSS colour, `[r, g, b]` from 0 to 1, `file` for the file's own colours and textures, or `random`."
    )
    marked: Share = added(0, "The fraction of `random` colours that have labels and patches of other colours.")


class Look(Section):
    """A material and a colour, as a part has them, either of which may be left out."""

    material: MaterialName | None = added(None, "The finish, as for a part.")
    color: SurfaceColor | None = added(None, "The colour, as for a part.")

    def over(self, other: Appearance) -> Appearance:
        return Appearance(
            material=self.material or other.material, color=self.color or other.color, marked=other.marked
        )

    def appearance(self) -> Appearance | None:
        """None if it states nothing."""
        return self.over(Appearance()) if self.material or self.color else None


def _readable(path: Path) -> Path:
    from absynth_dsl.imaging.photos import read_header

    if not path.is_file():
        raise ValueError(f"expected one picture, but {path.name} is a folder")
    read_header(path)
    return path


Picture = Annotated[Path, AfterValidator(_readable)]


class Decal(Section):
    """A picture on one side of a part, such as a label. Where it is transparent, the part shows."""

    image: Picture = Field(description="The picture.")
    face: Face = option("+z", "The file's axis that it faces along. Its top is towards +Z, or +Y on those two faces.")
    width: float | None = option(None, "In the file's millimetres; left out, it takes most of that side.", gt=0)
    offset: tuple[float, float] = option([0, 0], "From the middle of that side: to its right, and up.")
    rotation: float = option(0, "Anticlockwise.", ge=-360, le=360)


class Background(Section):
    """The floor, in lit shading."""

    images: Path | None = option(None, "A folder of photographs to lay on the floor.", json_schema_extra={"photos": 1})
    generated: Share | None = option(
        None, "The fraction of floors with a generated picture. Left out: all, or a quarter if there are `images`."
    )
    pictures: Literal["all", "panoramas", "plain"] = added(
        "all", "Which are generated: every kind, views of the bundled HDRIs, or none but plain sheets."
    )
    plate: Picture | None = added(
        None, "The camera's own photograph of the empty workplace, in place of all those. Parts cast shadows on it."
    )

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.plate:
            reason = "cannot go with `plate`; `null` removes one that is inherited"
            refuse_changed(self, ["images", "generated", "pictures"], reason)
        return self


class Lights(Section):
    """Lamps of one kind, which cast shadows."""

    type: Literal["sun", "point", "spot", "area"] = option("sun", "Parallel light, a bulb, a cone or a glowing disc.")
    count: Annotated[Varying[int], integers(0, 8)] = option(1, "How many.")
    color: Color = option(
        "random", "A colour; `random` is a warm or cool white, and `tinted` has each channel from 100 to 255."
    )
    intensity: Intensity = option({"log_uniform": [0.3, 3]}, "At the scene's centre, where 1 matches an HDRI of 1.")
    azimuth: Angle = option({"uniform": [0, 360]}, "Degrees from +X towards +Y.")
    elevation: Annotated[Varying[float], reals(0, 90)] = option({"uniform": [20, 90]}, "Degrees above the floor.")
    distance: Length | None = option(None, "From the origin, which it is aimed at; left out, 1 to 2 scene widths.")
    position: tuple[Coordinate, Coordinate, Coordinate] | None = added(None, "In place of the three above.")
    at: Literal["camera"] | None = added(None, "In place of those too: a ring light, or a 3D camera's projector.")
    cone: Annotated[Varying[float], reals(1, 180)] = option(45, "A spot's full angle.")
    softness: Annotated[Varying[float], reals(0, 90)] = option(
        {"log_uniform": [2, 30]}, "The lamp's diameter in degrees, as seen from the scene."
    )

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.at:
            refuse_changed(self, ["position", "azimuth", "elevation", "distance"], "cannot go with `at`")
        return self


class Lighting(Section):
    """The light of lit shading, drawn once a scene."""

    hdri: Annotated[
        Varying[str], Domain({"type": "string", "format": "name-or-path"}), AfterValidator(_known_hdris)
    ] = option({"choice": list(hdris.BUNDLED)}, "One of Blender's panoramas by name, or an .exr or .hdr file.")
    rotation: Angle = option({"uniform": [0, 360]}, "The HDRI's rotation about Z.")
    intensity: Intensity = option(1, "The HDRI's strength. Each is first brought to the same mean.")
    ambient: Intensity = option(0, "Even light from all around, where 1 matches an HDRI of 1.")
    ambient_color: Color = option("white", "Its colour.")
    lights: tuple[Lights, ...] = option([], "Lamps besides the HDRI.", max_length=8)
