"""YAML as a tree whose every value remembers where it was written."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import yaml

from absynth_dsl.core.options import KeyPath
from absynth_dsl.core.syntax import yaml_problem
from absynth_dsl.errors import Diagnostic, SceneError

MAX_BYTES = 1 << 20
MAX_VALUES = 100_000  # with aliases expanded
MAX_DEPTH = 32
# YAML 1.2's scalars, where PyYAML has those of 1.1: `2.5e2` is a number, `010` is ten and `no` is a word.
_WORDS = {"": None, "~": None, "null": None, "true": True, "false": False}
_NUMBER = re.compile(r"[-+]?(\d[\d_]*\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)


@dataclass(frozen=True)
class Origin:
    source: str
    line: int
    folder: Path  # which relative paths start from

    def error(self, keys: Iterable[str | int], message: str) -> Diagnostic:
        key = "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys)
        return Diagnostic(self.source, self.line, key.removeprefix("."), message)


@dataclass(eq=False)
class Node:
    value: Any  # a dict or list of nodes, or a scalar
    origin: Origin
    text: str = ""  # a scalar as it was typed

    def plain(self) -> Any:
        if isinstance(self.value, dict):
            return {key: node.plain() for key, node in self.value.items()}
        return [node.plain() for node in self.value] if isinstance(self.value, list) else self.value

    def children(self) -> dict[Any, "Node"]:
        if isinstance(self.value, list):
            return dict(enumerate(self.value))
        return self.value if isinstance(self.value, dict) else {}

    def find(self, keys: Iterable[str | int]) -> tuple["Node", KeyPath]:
        """The deepest node on the way of `keys`, and the keys that led to it. Keys that it lacks are passed over."""
        node = self
        way = []
        for key in keys:
            if key in (children := node.children()):
                node = children[key]
                way.append(key)
        return node, tuple(way)


def read(path: Path, errors: list[Diagnostic]) -> Node:
    origin = Origin(str(path), 0, path.absolute().parent)
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise SceneError([origin.error((), f"cannot be read: {error.strerror}")]) from error
    if len(content) > MAX_BYTES:
        raise SceneError([origin.error((), f"a scene file may hold at most {MAX_BYTES >> 20} MB")])
    root = parse(content, replace(origin, line=1), errors)
    if not isinstance(root.value, dict):
        raise SceneError([root.origin.error((), "a scene is a mapping of keys, such as `version: 1` and `objects:`")])
    return root


def parse(content: bytes | str, origin: Origin, errors: list[Diagnostic]) -> Node:
    """Errors that leave the rest readable are added to `errors`. An origin at line 0 has no lines."""
    try:
        root = yaml.compose(content, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line, message = yaml_problem(error)
        raise SceneError([replace(origin, line=line if origin.line else 0).error((), message)]) from error
    except yaml.reader.ReaderError as error:
        raise SceneError([origin.error((), f"not UTF-8 text ({error.reason}); save it as UTF-8")]) from error
    except RecursionError as error:
        raise SceneError([origin.error((), f"nested more than {MAX_DEPTH} deep")]) from error
    return Node(None, origin) if root is None else _Builder(origin, errors).build(root, (), root)


@dataclass
class _Builder:
    origin: Origin
    errors: list[Diagnostic]
    values: int = 0

    def build(self, node: yaml.Node, keys: KeyPath, marked: yaml.Node) -> Node:
        origin = replace(self.origin, line=marked.start_mark.line + 1) if self.origin.line else self.origin
        self.values += 1
        if self.values > MAX_VALUES or len(keys) > MAX_DEPTH:
            limits = f"more than {MAX_VALUES:,} values, or nested more than {MAX_DEPTH} deep, with aliases expanded"
            raise SceneError([origin.error(keys[:1], limits)])
        if not node.tag.endswith((":str", ":seq", ":map")):
            self.errors.append(origin.error(keys, "YAML tags are not supported"))
        if isinstance(node, yaml.SequenceNode):
            return Node([self.build(item, (*keys, index), item) for index, item in enumerate(node.value)], origin)
        if isinstance(node, yaml.MappingNode):
            return Node(self._mapping(node, keys), origin)
        quoted = isinstance(node, yaml.ScalarNode) and node.style
        if not node.value and not quoted and keys[-1:] == ("color",):
            self.errors.append(origin.error(keys, "has no value; `#` starts a comment, so quote it: '#ff8800'"))
        return Node(node.value if quoted else _scalar(node.value), origin, node.value)

    def _mapping(self, node: yaml.MappingNode, keys: KeyPath) -> dict[str, Node]:
        entries: dict[str, Node] = {}
        for key_node, value_node in node.value:
            key = key_node.value if isinstance(key_node, yaml.ScalarNode) else "?"
            child = self.build(value_node, (*keys, key), key_node)
            if key in entries:
                first = f", first on line {entries[key].origin.line}" if self.origin.line else ""
                self.errors.append(child.origin.error((*keys, key), f"this key is repeated{first}"))
            entries[key] = child
        if merged := entries.pop("<<", None):
            for base in merged.value if isinstance(merged.value, list) else [merged]:
                if isinstance(base.value, dict):
                    entries = base.value | entries
                else:
                    self.errors.append(merged.origin.error((*keys, "<<"), "expected the alias of a mapping"))
        return entries


def _scalar(text: str) -> Any:
    if _NUMBER.fullmatch(text) and math.isfinite(number := float(digits := text.replace("_", ""))):
        return int(digits) if digits.lstrip("+-").isdigit() else number
    return _WORDS.get(text.lower(), text)
