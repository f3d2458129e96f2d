"""The JSON Schema, generated from the typed spec and the plugins' options."""

from collections.abc import Collection, Iterator
from contextlib import suppress
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue
from pydantic_core import core_schema

from absynth_dsl.core.variants import switch
from absynth_dsl.errors import AbsynthError
from absynth_dsl.kinds import Plugin
from absynth_dsl.kinds.registry import EXPORTERS, GROUPS, Group
from absynth_dsl.spec.scene import Scene, Setup


class _Generator(GenerateJsonSchema):
    def nullable_schema(self, schema: core_schema.NullableSchema) -> JsonSchemaValue:
        return self.generate_inner(schema["schema"])  # `_allow_null` does this for every key, without `anyOf`

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: JsonSchemaValue, parent_key: str | None = None) -> JsonSchemaValue:
        return value


def scene_schema(only: Collection[str] | None = None) -> dict[str, Any]:
    """With the options of every plugin that loads, or of those named in `only`, which spares importing the rest."""
    schema = _schema_of(Scene, "")
    definitions, keys = schema["$defs"], schema["properties"]
    for node in _objects(schema):
        if isinstance(node.get("plugins"), str):
            node["$ref"] = f"#/$defs/{node.pop('plugins')}"
    for group in GROUPS:
        variants = {name: _options(group, name, only, definitions) for name in group.installed()}
        definitions[group.name] = switch(variants, group.default)
    by_name = {"if": {"type": "string"}, "then": {"enum": list(EXPORTERS.installed())}}
    keys["export"]["items"] = {"type": ["string", "object"], "else": keys["export"]["items"]} | by_name
    keys["style"] |= {"type": ["object", "array"], "if": {"type": "object"}, "then": keys["style"]["items"]}
    [(pattern, split)] = keys["splits"].pop("patternProperties").items()
    keys["splits"] |= {"propertyNames": {"pattern": pattern}, "additionalProperties": split}
    for name in Setup.model_fields:  # editors complete an override from the first branch
        definitions["SplitEntry"]["properties"][name]["anyOf"] = [{"$ref": f"#/properties/{name}"}, {}]
    _allow_null(schema)
    imports = {"not": {"additionalProperties": {"not": {"type": "object", "required": ["dataset"]}}}}
    objects = {"if": {"required": ["splits"], "properties": {"splits": imports}}, "else": {"required": ["objects"]}}
    required = {"if": {"required": ["extends"]}, "else": {"required": schema.pop("required")} | objects}
    del keys["objects"]["default"]
    return {"$schema": _Generator.schema_dialect} | schema | required


def _schema_of(model: type[BaseModel], prefix: str) -> dict[str, Any]:
    return model.model_json_schema(ref_template=f"#/$defs/{prefix}{{model}}", schema_generator=_Generator)


def _options(group: Group[Plugin], name: str, only: Collection[str] | None, definitions: dict[str, Any]) -> Any:
    if only is None or name in only:
        with suppress(AbsynthError):  # a broken plugin is reported by the scenes that use it
            key = f"{group.name}.{name}"
            schema = _schema_of(group.load(name), f"{key}.")
            definitions |= {f"{key}.{inner}": value for inner, value in schema.pop("$defs", {}).items()}
            definitions[key] = schema | {"properties": {"type": {"const": name}} | schema["properties"]}
            return f"#/$defs/{key}"
    return {}


def _allow_null(schema: dict[str, Any]) -> None:
    """`null` removes a key, so editors must accept it for any."""
    sections = [schema, *schema["$defs"].values()]
    for node in (*sections[1:], *(key for section in sections for key in section.get("properties", {}).values())):
        if "type" in node:
            node["type"] = [*([node["type"]] if isinstance(node["type"], str) else node["type"]), "null"]
            if "enum" in node:
                node["enum"] = [*node["enum"], None]
        if node.get("default", 0) is None:
            del node["default"]


def _objects(value: Any) -> Iterator[dict[str, Any]]:
    if isinstance(value, dict):
        yield value
    if isinstance(value, dict | list):
        for child in list(value.values() if isinstance(value, dict) else value):
            yield from _objects(child)
