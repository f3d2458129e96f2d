"""Writes `reference.md` from the schema: `uv run python docs/reference.py`."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

import absynth_dsl as absynth

INTRODUCTION = """# Scene reference

Every key, generated from the schema by `docs/reference.py`. [Scenes](scenes.md) explains the rules behind them.
A key marked ~ may be a distribution.
"""
Schema = dict[str, Any]


def reference() -> str:
    schema = absynth.schema()
    return "\n".join([INTRODUCTION, *_section("The scene", "", schema, schema["$defs"], {})])


def _section(title: str, path: str, schema: Schema, definitions: Schema, titles: dict[int, str]) -> Iterator[str]:
    """`titles` are those of the sections so far, by their schema's identity."""
    if titles.setdefault(id(schema), title) != title:
        yield f"## {title}\n\nAs {titles[id(schema)]}.\n"
        return
    yield f"## {title}\n\n{schema['description']}\n\n| Key | Values | Default | Meaning |\n|---|---|---|---|"
    keys = {name: key for name, key in schema["properties"].items() if "description" in key}
    for name, key in keys.items():
        mark = " ~" if "choice" in key.get("properties", {}) else ""
        default = "" if key.get("default") in (None, {}, []) else f"`{_as_yaml(key['default'])}`"
        required = name in schema.get("else", schema).get("required", [])
        yield f"| `{name}`{mark} | {_values(key)} | {'required' if required else default} | {key['description']} |"
    if picture := path == "layout." and schema["properties"]["type"]["const"]:
        yield f"\n![The {picture} layout](pictures/{picture}.jpg)"
    yield ""
    for name, key in keys.items():
        for variant, inner in _sections_in(key, definitions):
            heading = f"`{path}{name}`" + (f" of type `{variant}`" if variant else "")
            yield from _section(heading, f"{path}{name}.", inner, definitions, titles)


def _sections_in(key: Schema, definitions: Schema) -> Iterator[tuple[str | None, Schema]]:
    if "$ref" in key:
        target = definitions[key["$ref"].rpartition("/")[2]]
        if "description" in target:
            yield target["properties"].get("type", {}).get("const"), target
        else:
            yield from _sections_in(target, definitions)
    for inner in (key.get("items"), key.get("additionalProperties"), *(case["then"] for case in key.get("allOf", []))):
        if isinstance(inner, dict):
            yield from _sections_in(inner, definitions)


def _values(key: Schema) -> str:
    items = key.get("items", {})
    if names := key.get("enum") or key.get("then", {}).get("enum") or items.get("then", items).get("enum"):
        return ", ".join(
            f"`{_as_yaml(name) if isinstance(name, bool) else name}`" for name in names if name is not None
        )
    if "maximum" in key:
        return f"{key.get('minimum', key.get('exclusiveMinimum')):,} to {key['maximum']:,}"
    words = {"array": "list", "boolean": "true, false", "integer": "whole number", "number": "number", "string": "text"}
    return " or ".join(words[name] for name in key.get("type", []) if name in words)


def _as_yaml(value: Any) -> str:
    return yaml.safe_dump([value], default_flow_style=True, sort_keys=False, width=1000).strip()[1:-1]


if __name__ == "__main__":
    Path(__file__).with_suffix(".md").write_text(reference(), "utf-8")
