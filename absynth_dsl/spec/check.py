"""Checks a document against the schema, and says what would be right."""

import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from jsonschema import Draft202012Validator, ValidationError, validators

from absynth_dsl.core.options import KeyPath
from absynth_dsl.errors import Diagnostic, suggestion
from absynth_dsl.spec.document import Node

_TYPES = {
    "array": "a list",
    "boolean": "true or false",
    "integer": "a whole number",
    "number": "a number",
    "object": "a mapping",
    "string": "text",
}
_BOUNDS = {
    "minimum": "expected at least {}",
    "maximum": "expected at most {}",
    "exclusiveMinimum": "expected more than {}",
    "exclusiveMaximum": "expected less than {}",
    "minItems": "expected a list of at least {}",
    "maxItems": "expected a list of at most {}",
    "minLength": "expected text of length {} or more",
    "minProperties": "expected at least {} key",
    "maxProperties": "expected only {} of these keys",
    "pattern": "expected a name that matches {}",
    "const": "expected {!r}",
}
_SWITCHES = {"yes": True, "on": True, "true": True, "no": False, "off": False, "false": False}
_PATH_FORMATS = {"path", "file-path", "directory-path", "name-or-path"}


def _flag_paths(validator: Any, name: str, instance: Any, schema: Any) -> Iterator[ValidationError]:
    if name in _PATH_FORMATS and isinstance(instance, str):
        yield ValidationError(name)


_PathFinder = validators.extend(Draft202012Validator, {"format": _flag_paths})


def check(root: Node, schema: dict[str, Any]) -> list[tuple[KeyPath, Diagnostic]]:
    """The errors, each with its key. On the way, scalars are read as their key wants them and paths made whole."""
    for error in Draft202012Validator(schema).iter_errors(root.plain()):
        if error.validator == "type":
            _reread(root.find(error.absolute_path)[0], _wanted(error))
        elif error.validator == "enum" and True in error.validator_value:  # type: ignore[operator]
            _reread(root.find(error.absolute_path)[0], ["boolean"])
    errors = [(keys, node.origin.error(keys, "this item of the list is empty")) for keys, node in _empty_items(root)]
    for error in _PathFinder(schema).iter_errors(root.plain()):
        node, keys = root.find(error.absolute_path)
        found = _resolve_path(node, error) if error.validator == "format" else _explain(node, error)
        errors += [((*keys, *below), at.origin.error((*keys, *below), message)) for at, below, message in found]
    return errors


def _empty_items(node: Node, keys: KeyPath = ()) -> Iterator[tuple[KeyPath, Node]]:
    """The schema lets sections be `null`, which removes a key, but means nothing in a list."""
    if node.value is None and keys and isinstance(keys[-1], int):
        yield keys, node
    for key, child in node.children().items():
        yield from _empty_items(child, (*keys, key))


def _wanted(error: ValidationError) -> list[str]:
    types: Any = error.validator_value
    return [name for name in ([types] if isinstance(types, str) else types) if name != "null"]


def _reread(node: Node, wanted: list[str]) -> None:
    """A class may be named `007`, and a switch be `yes`."""
    if isinstance(node.value, dict | list) or node.value is None:
        return
    if "string" in wanted:
        node.value = node.text
    elif (switch := _SWITCHES.get(node.text.lower())) is not None and "boolean" in wanted:
        node.value = switch


def _resolve_path(node: Node, error: Any) -> Iterator[tuple[Node, KeyPath, str]]:
    path = node.origin.folder / os.path.expanduser(node.text.replace("\\", "/"))  # noqa: PTH111
    if error.message == "name-or-path":
        # Unlike pathlib's, these do not raise on a name that is too long.
        if (os.path.exists if error.schema.get("folder_ok") else os.path.isfile)(path):
            node.value = os.path.normpath(path)
        return
    node.value = os.path.realpath(path.parent) + os.sep + path.name
    if not node.text:
        yield node, (), "expected a path"
    elif not error.schema.get("pattern_ok") and not os.path.exists(path):  # noqa: PTH110
        nearby = [file.name for file in path.parent.iterdir()] if path.parent.is_dir() else []
        yield node, (), f"no such file or folder: {node.value}; {suggestion(path.name, sorted(nearby))}"
    elif error.schema.get("photos"):
        from absynth_dsl.imaging.photos import find_photos

        if not find_photos([Path(node.value)]):
            yield node, (), f"there are no pictures in {node.value}"


def _explain(node: Node, error: Any) -> Iterator[tuple[Node, KeyPath, str]]:
    rule = error.validator
    limit = error.validator_value
    known = error.schema.get("properties", {})
    got = json.dumps(error.instance, ensure_ascii=False)
    got = got if len(got) <= 60 else f"{got[:57]}..."
    if rule == "additionalProperties":
        for key in node.value.keys() - known:
            yield node.value[key], (key,), f"unknown key; {suggestion(key, known)}"
    elif rule == "required":
        for key in set(limit) - node.value.keys():
            yield node, (key,), "this key is required" + {"version": "; add `version: 1`"}.get(key, "")
    elif rule == "enum":
        names = [json.dumps(name) if isinstance(name, bool) else str(name) for name in limit if name is not None]
        yield node, (), f"{got} is not known; {suggestion(str(error.instance), names)}"
    elif rule == "type":
        words = _TYPES | ({"object": "a distribution such as {uniform: [a, b]}"} if "uniform" in known else {})
        if "choice" in known and "uniform" not in known:
            words["object"] = "{choice: [...]}"
        elif first := next((key for key in ("type", "file") if key in known), None):
            words["object"] = f"a mapping such as {{{first}: {node.text or '...'}}}"
        yield node, (), f"expected {' or '.join(words[name] for name in _wanted(error))}, not {got}"
    elif rule in _BOUNDS:
        yield node, (), f"{_BOUNDS[rule].format(limit)}, not {got}"
    else:
        yield node, (), error.message
