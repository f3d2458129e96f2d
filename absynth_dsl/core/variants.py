"""Sections whose `type` selects a variant."""

from dataclasses import dataclass
from typing import Any

from pydantic import Discriminator, GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema

DEFAULT_TYPES = {"layout": "drop", "container": "bin", "placement": "hemisphere"}
"""By key, the variant that is meant where `type` is left out."""


@dataclass(frozen=True)
class by_type:
    """Annotates a union of sections. Where `type` is left out it is `default`."""

    default: str

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        union = Discriminator("type").__get_pydantic_core_schema__(source, handler)
        return core_schema.no_info_before_validator_function(lambda value: {"type": self.default} | dict(value), union)

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        return switch(handler(schema)["discriminator"]["mapping"], self.default)


def switch(references: dict[str, Any], default: str | None = None) -> dict[str, Any]:
    """The schema of a choice by `type`. Unlike `oneOf`, if/then reports only the errors of the chosen variant."""
    cases = [
        {
            "if": {"type": "object", "properties": {"type": {"const": name}}, "required": ["type"] * (name != default)},
            "then": {"$ref": reference} if isinstance(reference, str) else reference,
        }
        for name, reference in references.items()
    ]
    schema: dict[str, Any] = {"type": "object", "properties": {"type": {"enum": list(references)}}}
    return schema | ({"allOf": cases} if cases else {}) | ({} if default else {"required": ["type"]})
