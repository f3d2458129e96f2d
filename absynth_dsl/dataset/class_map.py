"""`class_map.json`: which parts make up each class. Exports and training follow it."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from pydantic import ConfigDict, ValidationError

from absynth_dsl.errors import AbsynthError, suggestion
from absynth_dsl.job import Record


class ClassMap(Record):
    model_config = ConfigDict(coerce_numbers_to_str=True, extra="forbid")
    classes: dict[str, tuple[str, ...]]

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(self.classes)

    @cached_property
    def class_of(self) -> dict[str, int]:
        """Each part's place in `names`."""
        return {part: place for place, parts in enumerate(self.classes.values()) for part in parts}

    def to_json(self) -> str:
        return json.dumps(self.model_dump(), indent=2, ensure_ascii=False) + "\n"


def from_classes(class_by_part: Mapping[str, str], groups: Iterable[Iterable[str]] = ()) -> ClassMap:
    """The classes of the parts in a group are merged into one, named after them all."""
    merged = {name: {name} for name in class_by_part.values()}
    for group in map(list, groups):
        if unknown := set(group) - set(class_by_part):
            raise AbsynthError(f"the clusterer named parts that the scene does not have: {', '.join(sorted(unknown))}")
        union = set().union(*(merged[class_by_part[part]] for part in group))
        merged |= dict.fromkeys(union, union)
    classes: dict[str, tuple[str, ...]] = {}
    for part, name in class_by_part.items():
        joined = "+".join(sorted(merged[name]))
        classes[joined] = (*classes.get(joined, ()), part)
    return ClassMap(classes=classes)


def read(path: Path, parts: Collection[str]) -> ClassMap:
    """A user's class map, which must name each of `parts` once."""
    try:
        class_map = ClassMap.model_validate(json.loads(path.read_bytes(), object_pairs_hook=_without_repeats))
    except ValidationError as error:
        raise AbsynthError(f'{path}: expected {{"classes": {{"<class>": ["<part>", ...]}}}}') from error
    except (OSError, ValueError) as error:
        raise AbsynthError(f"{path}: {error}") from error
    named = Counter(part for members in class_map.classes.values() for part in members)
    faults = [f"'{part}' is no part of the scene; {suggestion(part, parts)}" for part in named if part not in parts]
    faults += [f"'{part}' is listed more than once" for part, count in named.items() if count > 1]
    faults += [f"the part '{part}' is in no class" for part in parts if part not in named]
    faults += [f"the class '{name}' has no parts" for name, members in class_map.classes.items() if not members]
    if faults:
        raise AbsynthError("\n".join(f"{path}: {fault}" for fault in faults))
    return class_map


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if repeated := [key for key, count in Counter(key for key, _ in pairs).items() if count > 1]:
        raise ValueError(f"the key '{repeated[0]}' is repeated")
    return dict(pairs)
