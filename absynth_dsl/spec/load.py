"""From a scene file to a spec, or to all of its faults at once."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from absynth_dsl.errors import AbsynthError, Fault, SceneError
from absynth_dsl.plugin.registry import Group, P, configure
from absynth_dsl.spec import datasets, document
from absynth_dsl.spec.check import check
from absynth_dsl.spec.conflicts import conflicts, dataset_conflicts
from absynth_dsl.spec.datasets import Imported
from absynth_dsl.spec.document import Keys, Node, Origin
from absynth_dsl.spec.merge import apply_setting, is_dataset, merge, read_extended
from absynth_dsl.spec.objects import distinct_parts
from absynth_dsl.spec.scene import Scene, Setup, Spec, Split
from absynth_dsl.spec.schema import scene_schema

Model = TypeVar("Model", bound=BaseModel)
Conflict = tuple[str | None, Keys, str]  # the split that it lies in, its key and its message


def load_spec(
    path: Path, settings: Sequence[str], further: Callable[[Spec], Iterable[Conflict]] = lambda _: ()
) -> Spec:
    """`further` finds the conflicts that only later stages know of."""
    faults: list[Fault] = []
    root = read_extended(path, faults)
    for setting in settings:
        root = apply_setting(root, setting, faults)
    schema = scene_schema(only=set(_types(root)))
    scene = _validate(Scene, root, schema, faults)

    splits = {}
    documents = dict(_split_documents(root))
    for name, split in documents.items():
        split_faults: list[Fault] = []
        splits[name] = _validate(Split, split, _split_schema(schema), split_faults)
        faults += [replace(fault, key=f"splits.{name}.{fault.key}") for fault in _own(split_faults, faults, name)]
    if faults or scene is None:
        raise SceneError(faults)

    shared = {key: getattr(scene, key) for key in Setup.model_fields}
    sizes = {
        name: size.model_dump(include={"scenes", "views"}) for name, size in scene.splits.items() if not size.dataset
    }
    resolved = {name: splits.get(name) or Split.model_construct(**(size | shared)) for name, size in sizes.items()}
    rendered = {name: split for name, split in resolved.items() if split.scenes}
    for name, settled in rendered.items():
        if scene.device == "cpu" and settled.render.device == "auto":
            rendered[name] = settled.model_copy(update={"render": settled.render.model_copy(update={"device": "cpu"})})
    spec = Spec(
        os.fsencode(path.stem).decode(errors="replace"), scene, rendered, _imported(scene, rendered, root, faults)
    )
    found: list[Conflict] = [(name, *own) for name, split in spec.splits.items() for own in conflicts(scene, split)]
    found += [(None, *own) for own in dataset_conflicts(spec)]
    if not any(keys[:2] == ("layout", "poses") for _, keys, _ in found):  # the further checks take the parts as known
        found += further(spec)
    for own, keys, message in found:
        origin = documents.get(own or "", root).find(keys)[0].origin
        faults += [origin.fault(keys, line) for line in message.splitlines()]
    if faults:
        raise SceneError(faults)
    try:
        if not distinct_parts(spec.objects()) and not spec.split_names:
            raise ValueError("no split has any scenes")
    except ValueError as error:
        raise SceneError([root.find(["splits"])[0].origin.fault(["splits"], str(error))]) from None
    return spec


def load_plugins(group: Group[P], texts: Sequence[str]) -> list[P]:
    """Plugins that the command line names: each is a name, or a YAML mapping as in a scene."""
    faults, plugins = list[Fault](), []
    for text in texts:
        origin = Origin(text, 0, Path.cwd())
        node = merge(None, document.parse(text if text.lstrip().startswith("{") else f"type: {text}", origin, faults))
        definitions = scene_schema(only=set(_types(node)))["$defs"]
        faults += [fault for _, fault in check(node, {"$defs": definitions} | definitions[group.name])]
        if faults:
            raise SceneError(faults)
        try:
            plugins.append(configure(group, node.plain()).plugin)
        except ValidationError as error:
            raise SceneError(origin.fault((), problem["msg"]) for problem in error.errors()) from error
    return plugins


def _imported(scene: Scene, rendered: dict[str, Split], root: Node, faults: list[Fault]) -> dict[str, Imported]:
    """All pictures are brought to one length: that of the renders or of `camera`, or else their usual one."""
    sources: dict[str, tuple[Keys, Path, str, int | None]] = {
        name: (("splits", name), entry.dataset, name, None) for name, entry in scene.splits.items() if entry.dataset
    }
    if scene.real:
        sources[datasets.REAL] = ("real",), scene.real.dataset, "train", scene.real.images
    stated = "resolution" in scene.camera.model_fields_set
    camera = rendered["train"].camera if "train" in rendered else scene.camera if stated else None
    found, side = {}, max(camera.resolution) if camera else None
    for name, (keys, path, split, most) in sorted(sources.items(), key=lambda item: item[0] != "train"):
        try:
            found[name] = datasets.read(path, scene.labels.boxes, split, most, scene.seed, side)
            side = found[name].long_side_px
        except AbsynthError as error:
            faults.append(root.find([*keys, "dataset"])[0].origin.fault([*keys, "dataset"], str(error)))
    return found


def _types(node: Node) -> Iterator[str]:
    """Every `type` in the document: the only plugins that need be imported."""
    if "type" in node.children():
        yield node.value["type"].text
    for child in node.children().values():
        yield from _types(child)


def _split_documents(root: Node) -> Iterator[tuple[str, Node]]:
    """Each split that the scene gives, merged over the sections that it may override."""
    splits = root.value.get("splits")
    shared = Node({key: node for key, node in root.value.items() if key in Setup.model_fields}, root.origin)
    for name, split in splits.value.items() if splits and isinstance(splits.value, dict) else ():
        if isinstance(split.value, dict) and not is_dataset(split):
            known = {key: node for key, node in split.value.items() if key in Split.model_fields}
            yield name, merge(shared, Node(known, split.origin))


def _split_schema(schema: dict[str, Any]) -> dict[str, Any]:
    keys = schema["$defs"]["SplitEntry"]["properties"] | schema["properties"]
    return {"$defs": schema["$defs"], "properties": keys, "required": ["objects"]}


def _own(split_faults: list[Fault], known: list[Fault], name: str) -> list[Fault]:
    """A fault in a shared section is reported once, not again for each split that inherits it."""
    seen = {replace(fault, key=fault.key.removeprefix(f"splits.{name}.")) for fault in known}
    return [fault for fault in split_faults if fault not in seen]


def _validate(model: type[Model], root: Node, schema: dict[str, Any], faults: list[Fault]) -> Model | None:
    """The schema finds faults of form; the typed model, given what is left, finds those of sense and of files."""
    malformed = check(root, schema)
    faults += [fault for _, fault in malformed]
    places = [keys for keys, _ in malformed]
    try:
        return model.model_validate(_without(root.plain(), places))
    except ValidationError as errors:
        for error in errors.errors():
            node, keys = root.find(error["loc"])
            sound = error["type"] == "value_error" and not any(place[: len(keys)] == keys for place in places)
            # Pydantic also finds a list too short when it has dropped the items that were at fault.
            if (sound or not places) and error["type"] != "too_short":
                lines = error["msg"].removeprefix("Value error, ").splitlines()
                faults += [node.origin.fault(keys, line) for line in lines]
    return None


def _without(value: Any, places: list[Keys]) -> Any:
    """The document less each key that is at fault, or that leads to a malformed distribution, list or plugin."""
    if not places or not isinstance(value, dict | list):
        return value
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    kept = {}
    for key, child in pairs:
        below = [place[1:] for place in places if place[:1] == (key,)]
        sections = key in ("objects", "camera", "layout", "lighting", "placement") or isinstance(key, int)
        if not below or (sections and () not in below):
            kept[key] = _without(child, below)
        elif isinstance(value, list):
            kept[key] = {}
    return kept if isinstance(value, dict) else list(kept.values())
