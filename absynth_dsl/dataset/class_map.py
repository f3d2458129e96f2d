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

from absynth_dsl.errors import AbsynthError, suggestion
from absynth_dsl.job import Record
from absynth_dsl.names import merged_name, spellings
from absynth_dsl.plugin.kinds import Pair
from absynth_dsl.spec.scene import Spec
from absynth_dsl.syntax import json_problem

Classes = Mapping[str, Sequence[str]]


class ClassMap(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True, extra="forbid")
    classes: dict[str, tuple[str, ...]]
    apart: tuple[Pair, ...] = Field((), exclude_if=not_)
    together: tuple[Pair, ...] = Field((), exclude_if=not_)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.classes)

    @cached_property
    def class_of(self) -> dict[str, int]:
        """Each part's place in `names`."""
        return {part: place for place, parts in enumerate(self.classes.values()) for part in parts}

    def by_any_name(self, class_by_part: Mapping[str, str], spelled: Iterable[str] = ()) -> dict[str, int]:
        """A dataset may name a label by its class, its part, or the class that the scene gave the part; and in any
        case, with spaces, hyphens or underscores. `spelled` are the names that it has."""
        stated = {name: self.class_of[part] for part, name in class_by_part.items()}
        known = stated | {name: place for place, name in enumerate(self.names) if self.classes[name]} | self.class_of
        return known | {name: known[meant] for name, meant in spellings(spelled, known).items()}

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
    if faults := _unknown(chain(*lists, *apart, *together), class_by_part):
        raise AbsynthError("\n".join(f"`cluster`: {fault}" for fault in faults))
    merged = {name: {name} for name in class_by_part.values()}
    forbidden = [{class_by_part[part] for part in pair} for pair in apart]
    for place, (a, b) in enumerate(chain(together, *(combinations(sorted(group), 2) for group in lists))):
        first, second = merged[class_by_part[a]], merged[class_by_part[b]]
        if first is not second and (place < len(together) or not any(pair <= first | second for pair in forbidden)):
            merged |= dict.fromkeys(union := first | second, union)
    classes: dict[str, tuple[str, ...]] = {}
    for part, name in class_by_part.items():
        joined = merged_name(sorted(merged[name]))
        classes[joined] = (*classes.get(joined, ()), part)
    result = ClassMap(classes=classes, apart=tuple(apart), together=tuple(together))
    if faults := result.broken_pairs():
        raise AbsynthError("\n".join(f"`cluster`: {fault}, through `class` or `together`" for fault in faults))
    return result


def keeping_ids(classes: Classes, earlier: Classes) -> dict[str, tuple[str, ...]]:
    """Each class in the place of the earlier one that had its name or else a part of it, and the new ones last. A class
    that is gone keeps its place with no parts, unless all are."""
    heirs = {name: name for name in earlier if name in classes}
    for name, parts in classes.items():
        free = (old for old, own in earlier.items() if old not in heirs and not set(own).isdisjoint(parts))
        if name not in earlier and (old := next(free, None)) is not None:
            heirs[old] = name
    places = [heirs.get(old, old) for old in earlier] if heirs else []
    return {name: tuple(classes.get(name, ())) for name in (*places, *classes)}


def trimmed(classes: Mapping[str, tuple[str, ...]]) -> dict[str, tuple[str, ...]]:
    """Without the classes at the end that have no parts."""
    items = list(classes.items())
    return dict(items[: max((place for place, (_, parts) in enumerate(items, 1) if parts), default=0)])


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
    faults = _unknown(named, parts)
    faults += [f"'{part}' is listed more than once" for part, count in named.items() if count > 1]
    faults += [f"the part '{part}' is in no class" for part in parts if part not in named]
    if faults := faults or class_map.broken_pairs():
        raise AbsynthError("\n".join(f"{path}: {fault}" for fault in faults))
    return class_map


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"the key '{repeated[0]}' is repeated")
    return dict(pairs)


def stated_classes(spec: Spec) -> ClassMap:
    """The classes before any clustering."""
    if spec.scene.class_map:
        return read(spec.scene.class_map, spec.class_by_part())
    if cluster := spec.scene.cluster:
        from_classes(spec.class_by_part(), (), cluster.plugin.apart, cluster.plugin.together)  # for its faults
    return from_classes(spec.class_by_part())
