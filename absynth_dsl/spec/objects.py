"""The parts of a scene, and the distractors and fixtures among them."""

import math
from itertools import product
from typing import Annotated, Any, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, PrivateAttr, WithJsonSchema, model_validator

from absynth_dsl.assets import cad
from absynth_dsl.assets.cad_files import CadFiles
from absynth_dsl.assets.geometry.symmetry import CONTINUOUS, MOST_ORDER, Symmetries
from absynth_dsl.core import Array
from absynth_dsl.core.options import (
    Angle,
    Coordinate,
    Count,
    Length,
    Section,
    Share,
    Varying,
    added,
    option,
    reals,
    refuse_changed,
)
from absynth_dsl.errors import suggestion
from absynth_dsl.spec.appearance import Appearance, Decal, Look

_THREE = {"items": {"type": "number"}, "minItems": 3, "maxItems": 3}
_AXIS = WithJsonSchema({"type": ["string", "array"], "if": {"type": "string"}, "then": {"enum": list("xyz")}, **_THREE})
_SPLIT = WithJsonSchema({"type": ["boolean", "string"], "enum": [False, True, "in_place"]})


class BodyLook(Look):
    """One body of an assembly."""

    missing: Share | None = option(None, "With `split: in_place`, in place of the assembly's.")


class Source(Appearance, CadFiles):
    """CAD files, and how they appear."""

    split: Annotated[Any, _SPLIT] = option(
        False,
        "Each different body of an assembly is a part, named `<stem>.<body>`. With `in_place`, they stay assembled.",
    )
    size: Length | None = option(None, "Shown with its longest side this long, in place of its true size.")
    scale: Annotated[Varying[float], reals(0.001, 1000)] = option(1, "A factor on the size of each instance.")
    missing: Share = added(0, "With `split: in_place`, the probability that a body is left out.")
    bodies: dict[str, BodyLook] = added({}, "By name, the bodies of an assembly that have a look of their own.")
    decals: tuple[Decal, ...] = added([], "Pictures on its faces.", max_length=8)
    _others: list[cad.CadPart] = PrivateAttr([])  # the wholes of bodies in place, or the bodies of wholes

    @property
    def in_place(self) -> bool:
        return bool(self.split == "in_place")

    @property
    def placed(self) -> list[cad.CadPart]:
        """What a layout gives poses to."""
        return self._others if self.in_place else self.models

    @property
    def meshes(self) -> list[cad.CadPart]:
        return [*self.models, *self._others]

    def pieces(self, placed: cad.CadPart) -> list[cad.CadPart]:
        """Its bodies, if they are labelled or shaded one by one."""
        return [own for own in (self.models if self.in_place else self._others) if own.source == placed.source]

    def of_body(self, *names: str) -> BodyLook:
        """By the first of those names that `bodies` has."""
        return next((self.bodies[name] for name in names if name in self.bodies), BodyLook())

    def looks(self) -> list[Appearance]:
        return [self, *(look.over(self) for look in self.bodies.values())]

    def length_mm(self, model: cad.CadPart) -> tuple[float, float]:
        """The least and the greatest that an instance is likely to have."""
        whole = next(own for own in self._others if own.source == model.source) if self.in_place else model
        low, high = self.scale.likely
        sizes = np.divide(self.size.likely, max(whole.size_mm)) if self.size else (1, 1)
        return low * sizes[0] * max(model.size_mm), high * sizes[1] * max(model.size_mm)

    @model_validator(mode="after")
    def _read_bodies(self) -> Self:
        if self.in_place or (self.bodies and not self.split):
            self._others = cad.load_models(self.file, self.unit, not self.split)
        bodies = self.models if self.split else self._others
        known = list(dict.fromkeys(name for own in bodies for name in (own.body, *(at.name for at in own.occurrences))))
        for name in self.bodies.keys() - known:
            raise ValueError(
                f"`bodies` names '{name}', but {self.file.name} has no such body; {suggestion(name, known)}"
            )
        if not self.in_place and (self.missing.support[1] or any(own.missing for own in self.bodies.values())):
            raise ValueError("`missing` leaves bodies out of an assembly, so it needs `split: in_place`")
        return self

    @model_validator(mode="after")
    def _has_colors(self) -> Self:
        for model in self._others if self._others and not self.split else self.models:
            if "file" in self.of_body(model.body).over(self).color.values:
                model.require_colors()
        return self


class Fixture(Source):
    """Unlabelled CAD at a stated pose, which parts collide with and hide behind."""

    position: tuple[Coordinate, ...] = option(
        [0, 0], "Of the centre of its bounding box. With no z, it stands on the floor.", min_length=2, max_length=3
    )
    rotation: tuple[Angle, Angle, Angle] = option([0, 0, 0], "From upright: about X, then Y, then Z.")

    @model_validator(mode="after")
    def _one_file(self) -> Self:
        refuse_changed(self, ["split"], "makes parts, and a fixture is none; `bodies` needs no split")
        if len(self.models) > 1:
            raise ValueError(f"a fixture is one file, but `file` names {len(self.models)}")
        return self


class SymmetryAxis(Section):
    """An axis of rotational symmetry, through the part's centroid."""

    axis: Annotated[Any, _AXIS] = Field(description="`x`, `y` or `z` of the file, or a direction as three numbers.")
    order: int | None = option(None, "How many turns leave it as it is; left out, any does.", ge=2, le=MOST_ORDER)

    def generator(self) -> tuple[Array, int]:
        direction = np.eye(3)["xyz".index(self.axis)] if isinstance(self.axis, str) else np.array(self.axis, float)
        return direction, self.order or CONTINUOUS


def _possible(axes: tuple[SymmetryAxis, ...] | None) -> tuple[SymmetryAxis, ...] | None:
    generators = [axis.generator() for axis in axes or ()]
    if not all(direction.any() for direction, _ in generators):
        raise ValueError("an axis cannot be [0, 0, 0]")
    Symmetries.generated(generators, np.zeros(3))
    return axes


def _or_a_word(schema: dict[str, Any]) -> None:
    schema |= {
        "type": ["string", "array"],
        "default": "auto",
        "if": {"type": "string"},
        "then": {"enum": ["auto", "none"]},
    }


class Objects(Source):
    """Parts to detect. Each is named by its file's stem."""

    class_name: str | None = option(None, "The class; left out, each part is its own.", alias="class", min_length=1)
    weight: float = option(1, "How often each of these parts is drawn, against the others.", gt=0)
    count: Count | None = option(None, "So many of each of these parts in a scene, apart from `layout.count`.")
    symmetry: Annotated[
        tuple[SymmetryAxis, ...] | None,
        BeforeValidator(lambda value: {"auto": None, "none": ()}[value] if isinstance(value, str) else value),
        AfterValidator(_possible),
    ] = option(
        None,
        "For poses: `auto` finds it from the mesh; or `none`, or a list of axes.",
        max_length=6,
        json_schema_extra=_or_a_word,
        exclude_if=lambda axes: axes is None,
    )
    keypoints: dict[str, tuple[float, float, float]] = added(
        {}, "By name, points in the file's frame, in mm.", max_length=200
    )

    @model_validator(mode="after")
    def _keypoints_are_near(self) -> Self:
        for (name, point), model in product(self.keypoints.items(), self.models if not self.split else ()):
            if math.dist(point, model.centre_mm) > 3 * math.hypot(*model.size_mm):
                middle = ", ".join(f"{own:.4g}" for own in model.centre_mm)
                raise ValueError(f"the keypoint '{name}' is far from {model.part}, whose middle is at [{middle}] mm")
        return self


class Distractors(Appearance):
    """Unlabelled objects among the parts."""

    count: Count = option(0, "How many in a scene.")
    files: tuple[Source, ...] = option([], "CAD files to draw them from; left out, they are generated shapes.")
    distorted: Share = option(0, "The fraction of generated shapes that are strongly distorted copies of the parts.")
    alike: Share = added(0, "The fraction that take a part's `color` and `material`, so that those alone name no part.")
    size: Annotated[Varying[float], reals(0.05, 20)] = option(
        {"log_uniform": [0.5, 1.5]}, "A generated shape's length, as a multiple of that of a random part."
    )


def distinct_parts(entries: tuple[Objects, ...]) -> tuple[Objects, ...]:
    seen: dict[str, tuple[cad.CadPart, Any]] = {}
    for entry in entries:
        for model in entry.models:
            other, class_name = seen.setdefault(model.part, (model, entry.class_name))
            if other.mesh_name != model.mesh_name:
                raise ValueError(f"{other.source} and {model.source} would both be the part '{model.part}'; rename one")
            if class_name != entry.class_name:
                raise ValueError(f"the part '{model.part}' is listed twice, with different classes")
    return entries
