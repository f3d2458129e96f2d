"""`class_map.json`: which parts make up each class. Exports and training follow it."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from itertools import chain, combinations
from operator import not_
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, Field, ValidationError

from absynth_dsl.core import Record
from absynth_dsl.core.names import merged_name
from absynth_dsl.core.syntax import json_problem
from absynth_dsl.errors import AbsynthError, suggestion
from absynth_dsl.kinds.clusterers import Pair

Classes = Mapping[str, Sequence[str]]


class ClassMap(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True, extra="forbid")
    classes: dict[str, tuple[str, ...]]
    apart: tuple[Pair, ...] = Field(default=(), exclude_if=not_)
    together: tuple[Pair, ...] = Field(default=(), exclude_if=not_)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.classes)

    @cached_property
    def class_of(self) -> dict[str, int]:
        """Each part's index in `names`."""
        return {part: index for index, parts in enumerate(self.classes.values()) for part in parts}

    def broken_pairs(self) -> list[str]:
        pairs = [("apart", *pair) for pair in self.apart] + [("together", *pair) for pair in self.together]
        return _unknown((part for _, *pair in pairs for part in pair), self.class_of) or [
            f"'{a}' and '{b}' must stay {rule}, but are {'in one class' if rule == 'apart' else 'in two classes'}"
            for rule, a, b in pairs
            if (self.class_of[a] == self.class_of[b]) == (rule == "apart")
        ]

    def to_json(self) -> str:
        return json.dumps(self.model_dump(), indent=2, ensure_ascii=False) + "\n"


def from_classes(
    class_by_part: Mapping[str, str],
    groups: Iterable[Iterable[str]] = (),
    apart: Sequence[Pair] = (),
    together: Sequence[Pair] = (),
) -> ClassMap:
    """The classes of the parts in a group are merged into one, as far as that keeps pairs `apart`."""
    lists = [list(group) for group in groups]
    if errors := _unknown(chain(*lists, *apart, *together), class_by_part):
        raise AbsynthError("\n".join(f"`cluster`: {problem}" for problem in errors))
    merged = {name: {name} for name in class_by_part.values()}
    forbidden = [{class_by_part[part] for part in pair} for pair in apart]
    for index, (a, b) in enumerate(chain(together, *(combinations(sorted(group), 2) for group in lists))):
        first, second = merged[class_by_part[a]], merged[class_by_part[b]]
        if first is not second and (index < len(together) or not any(pair <= first | second for pair in forbidden)):
            merged |= dict.fromkeys(union := first | second, union)
    classes: dict[str, tuple[str, ...]] = {}
    for part, name in class_by_part.items():
        joined = merged_name(sorted(merged[name]))
        classes[joined] = (*classes.get(joined, ()), part)
    result = ClassMap(classes=classes, apart=tuple(apart), together=tuple(together))
    if errors := result.broken_pairs():
        raise AbsynthError("\n".join(f"`cluster`: {problem}, through `class` or `together`" for problem in errors))
    return result


def keeping_ids(classes: Classes, earlier: Classes) -> dict[str, tuple[str, ...]]:
    """Each class at the index of the earlier one that had its name or else a part of it, and the new ones last. A class
    that is gone keeps its index with no parts, unless all are."""
    heirs = {name: name for name in earlier if name in classes}
    for name, parts in classes.items():
        free = (old for old, own in earlier.items() if old not in heirs and not set(own).isdisjoint(parts))
        if name not in earlier and (old := next(free, None)) is not None:
            heirs[old] = name
    order = [heirs.get(old, old) for old in earlier] if heirs else []
    return {name: tuple(classes.get(name, ())) for name in (*order, *classes)}


def trimmed(classes: Mapping[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """Without the classes at the end that have no parts."""
    items = list(classes.items())
    return dict(items[: max((index for index, (_, parts) in enumerate(items, 1) if parts), default=0)])


def _unknown(named: Iterable[str], parts: Collection[str]) -> list[str]:
    return [f"'{part}' is no part of the scene; {suggestion(part, parts)}" for part in named if part not in parts]


def parse(path: Path) -> ClassMap:
    try:
        return ClassMap.model_validate(json.loads(path.read_bytes(), object_pairs_hook=_without_repeats))
    except ValidationError as error:
        raise AbsynthError(f'{path}: expected {{"classes": {{"<class>": ["<part>", ...]}}}}') from error
    except json.JSONDecodeError as error:
        raise AbsynthError(f"{path}: {json_problem(error)}") from error
    except (OSError, ValueError) as error:
        raise AbsynthError(f"{path}: {error}") from error


def read(path: Path, parts: Collection[str]) -> ClassMap:
    """A user's class map, which must name each of `parts` once."""
    class_map = parse(path)
    named = Counter(part for members in class_map.classes.values() for part in members)
    errors = _unknown(named, parts)
    errors += [f"'{part}' is listed more than once" for part, count in named.items() if count > 1]
    errors += [f"the part '{part}' is in no class" for part in parts if part not in named]
    if errors := errors or class_map.broken_pairs():
        raise AbsynthError("\n".join(f"{path}: {problem}" for problem in errors))
    return class_map


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"the key '{repeated[0]}' is repeated")
    return dict(pairs)
