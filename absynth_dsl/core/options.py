"""What the typed spec and plugins build their options from: sections, defaults and values that may vary."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field, GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema

from absynth_dsl.core.arrays import Rng

MAX_COUNT = 2000  # of the parts in a scene
type KeyPath = tuple[str | int, ...]
"""Of an option, such as `("poses", 0, "part")`."""
Kind = Literal["uniform", "log_uniform", "normal", "choice"]


class Section(BaseModel):
    """A mapping of the scene file."""

    model_config = ConfigDict(frozen=True, extra="forbid", validate_default=True, defer_build=True)


def option(default: Any, description: str, **constraints: Any) -> Any:
    """A field whose default is written as it would be in YAML."""
    return Field(default, description=description, **constraints)


def added(default: Any, description: str, **constraints: Any) -> Any:
    """An option that released scenes lack. At its default it is in no stage's key, so their runs stay current."""

    def is_default(value: Any) -> bool:
        return _written(value) in (default, ())

    return option(default, description, exclude_if=is_default, **constraints)


def _written(value: Any) -> Any:
    return value.as_yaml() if isinstance(value, Varying) else value


def changed(section: BaseModel, options: Iterable[str]) -> list[str]:
    """Those that differ from their defaults. To state a default means nothing, since a run's `spec.yaml` states all."""
    return [name for name in options if _written(getattr(section, name)) != type(section).model_fields[name].default]


def refuse_changed(section: BaseModel, options: Iterable[str], reason: str) -> None:
    """For a validator: options that would have no effect must not be set."""
    for name in changed(section, options):
        raise ValueError(f"`{name}` {reason}")


@dataclass(frozen=True)
class Varying[T]:
    """A distribution. A constant is a choice of one."""

    kind: Kind
    values: tuple[Any, ...]
    domain: "Domain"

    def draw(self, rng: Rng) -> T:
        if self.kind == "choice":
            return self.values[rng.integers(len(self.values)) if len(self.values) > 1 else 0]
        a, b = self.values
        whole = self.domain.item["type"] == "integer"
        low, high = self.support
        value: Any
        if self.kind == "normal":
            draws = (rng.normal(a, b) for _ in range(100))
            value = next((draw for draw in draws if low <= draw <= high), a) + whole / 2
        elif self.kind == "uniform":
            value = rng.uniform(a, b + whole)
        else:
            value = math.exp(rng.uniform(math.log(a), math.log(b + whole)))
        value = min(high, max(low, value))
        return math.floor(value) if whole else value

    @property
    def support(self) -> tuple[float, float]:
        """The least and the greatest number that can be drawn."""
        if self.kind == "normal":
            return self.domain.item["minimum"], self.domain.item["maximum"]
        return min(self.values), max(self.values)

    @property
    def likely(self) -> tuple[float, float]:
        """The same, but of a normal distribution only three deviations each way, which a long run does reach."""
        low, high = self.support
        if self.kind != "normal":
            return low, high
        mean, deviation = self.values
        return max(low, mean - 3 * deviation), min(high, mean + 3 * deviation)

    def as_yaml(self) -> Any:
        return self.values[0] if len(self.values) == 1 else {self.kind: list(self.values)}


@dataclass(frozen=True, eq=False)
class Domain:
    """Annotates a `Varying` with the JSON Schema of a single value, which is what checks each value."""

    item: dict[str, Any]

    def parse(self, value: Any) -> Varying[Any]:
        if isinstance(value, Varying):
            return value
        kind: Any
        [(kind, values)] = value.items() if isinstance(value, dict) else [("choice", [value])]
        if kind in ("uniform", "log_uniform") and values[0] > values[1]:
            raise ValueError(f"a range runs from low to high; did you mean [{values[1]}, {values[0]}]?")
        cast = {"integer": int, "number": float}.get(str(self.item["type"]), lambda value: value)
        return Varying(kind, tuple(values if kind == "normal" else map(cast, values)), self)

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        dump = core_schema.plain_serializer_function_ser_schema(Varying.as_yaml)
        return core_schema.no_info_plain_validator_function(self.parse, serialization=dump)

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        # No `anyOf`: each keyword applies to one JSON type only, so an error is reported once, at its own key.
        item = self.item
        kinds: dict[str, Any] = {}
        if item["type"] in ("integer", "number"):
            pair = {"type": "array", "minItems": 2, "maxItems": 2}
            kinds["uniform"] = pair | {"items": item}
            kinds["log_uniform"] = pair | {"items": item | {"exclusiveMinimum": 0}}
            kinds["normal"] = pair | {"prefixItems": [item | {"type": "number"}, {"type": "number", "minimum": 0}]}
        kinds["choice"] = {"type": "array", "minItems": 1, "items": item}
        one_kind = {"properties": kinds, "additionalProperties": False, "minProperties": 1, "maxProperties": 1}
        types = [item["type"]] if isinstance(item["type"], str) else item["type"]
        single = {key: value for key, value in item.items() if key != "enum"}
        if "enum" in item:
            single |= {"if": {"type": "string"}, "then": {"enum": item["enum"]}}
        return single | {"type": [*types, "object"]} | one_kind


def reals(low: float, high: float) -> Domain:
    return Domain({"type": "number", "minimum": low, "maximum": high})


def integers(low: int, high: int) -> Domain:
    return Domain({"type": "integer", "minimum": low, "maximum": high})


def names(*known: str) -> Domain:
    return Domain({"type": "string", "enum": list(known)})


Length = Annotated[Varying[float], reals(0.01, 1_000_000)]
Coordinate = Annotated[Varying[float], reals(-1_000_000, 1_000_000)]
Angle = Annotated[Varying[float], reals(-360, 360)]
Share = Annotated[Varying[float], reals(0, 1)]
"""A fraction or a probability."""
Count = Annotated[Varying[int], integers(0, MAX_COUNT)]
