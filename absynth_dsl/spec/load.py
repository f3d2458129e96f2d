"""From a scene file to a spec, or to all of its errors at once."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from pydantic import BaseModel, ValidationError

from absynth_dsl.core.options import KeyPath
from absynth_dsl.core.variants import DEFAULT_TYPES
from absynth_dsl.errors import AbsynthError, Diagnostic, SceneError
from absynth_dsl.kinds import Plugin
from absynth_dsl.kinds.registry import Group, configure
from absynth_dsl.spec import datasets, document
from absynth_dsl.spec.check import check
from absynth_dsl.spec.conflicts import conflicts, scene_conflicts
from absynth_dsl.spec.datasets import Imported
from absynth_dsl.spec.document import Node, Origin
from absynth_dsl.spec.merge import apply_setting, is_dataset, merge, read_extended
from absynth_dsl.spec.objects import distinct_parts
from absynth_dsl.spec.scene import Scene, Setup, Spec, Split
from absynth_dsl.spec.schema import scene_schema

Conflict = tuple[str | None, KeyPath, str]  # the split that it lies in, its key and its message


def load_spec(
    path: Path, settings: Sequence[str], further: Callable[[Spec], Iterable[Conflict]] = lambda _: ()
) -> Spec:
    """`further` finds the conflicts that only later stages know of."""
    errors: list[Diagnostic] = []
    root = read_extended(path, errors)
    for setting in settings:
        root = apply_setting(root, setting, errors)
    schema = scene_schema(only={*_types(root), *DEFAULT_TYPES.values()})
    scene = _validate(Scene, root, schema, errors)

    splits = {}
    documents = dict(_split_documents(root))
    for name, split in documents.items():
        split_errors: list[Diagnostic] = []
        splits[name] = _validate(Split, split, _split_schema(schema), split_errors)
        errors += [
            replace(diagnostic, key=f"splits.{name}.{diagnostic.key}")
            for diagnostic in _own(split_errors, errors, name)
        ]
    if errors or scene is None:
        raise SceneError(errors)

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
        os.fsencode(path.stem).decode(errors="replace"), scene, rendered, _imported(scene, rendered, root, errors)
    )
    found: list[Conflict] = [(name, *own) for name, split in spec.splits.items() for own in conflicts(spec, split)]
    found += [(None, *own) for own in scene_conflicts(spec)]
    if not any(keys[0] == "layout" for _, keys, _ in found):  # the further checks take the parts as known
        found += further(spec)
    for own, keys, message in found:
        origin = documents.get(own or "", root).find(keys)[0].origin
        errors += [origin.error(keys, line) for line in message.splitlines()]
    if errors:
        raise SceneError(errors)
    try:
        if not distinct_parts(spec.objects()) and not spec.split_names:
            raise ValueError("no split has any scenes")
    except ValueError as error:
        raise SceneError([root.find(["splits"])[0].origin.error(["splits"], str(error))]) from None
    return spec


def load_plugins[P: Plugin](group: Group[P], texts: Sequence[str]) -> list[P]:
    """Plugins that the command line names: each is a name, or a YAML mapping as in a scene."""
    errors: list[Diagnostic] = []
    plugins = []
    for text in texts:
        origin = Origin(text, 0, Path.cwd())
        node = merge(None, document.parse(text if text.lstrip().startswith("{") else f"type: {text}", origin, errors))
        definitions = scene_schema(only=set(_types(node)))["$defs"]
        errors += [diagnostic for _, diagnostic in check(node, {"$defs": definitions} | definitions[group.name])]
        if errors:
            raise SceneError(errors)
        try:
            plugins.append(configure(group, node.plain()).plugin)
        except ValidationError as error:
            raise SceneError(origin.error((), problem["msg"]) for problem in error.errors()) from error
    return plugins


def _imported(scene: Scene, rendered: dict[str, Split], root: Node, errors: list[Diagnostic]) -> dict[str, Imported]:
    """All pictures are brought to one length: that of the renders or of `camera`, or else their usual one."""
    sources: dict[str, tuple[KeyPath, Path, str, int | None]] = {
        name: (("splits", name), entry.dataset, name, None) for name, entry in scene.splits.items() if entry.dataset
    }
    if scene.real and scene.real.dataset:
        sources[datasets.REAL] = ("real",), scene.real.dataset, "train", scene.real.images
    stated = "resolution" in scene.camera.model_fields_set
    camera = rendered["train"].camera if "train" in rendered else scene.camera if stated else None
    found = {}
    side = max(camera.resolution) if camera else None
    for name, (keys, path, split, most) in sorted(sources.items(), key=lambda item: item[0] != "train"):
        try:
            found[name] = datasets.read(path, scene.labels.boxes, split, most, scene.seed, side)
            side = found[name].long_side_px
        except AbsynthError as error:
            errors.append(root.find([*keys, "dataset"])[0].origin.error([*keys, "dataset"], str(error)))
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


def _own(split_errors: list[Diagnostic], known: list[Diagnostic], name: str) -> list[Diagnostic]:
    """An error in a shared section is reported once, not again for each split that inherits it."""
    seen = {replace(diagnostic, key=diagnostic.key.removeprefix(f"splits.{name}.")) for diagnostic in known}
    return [diagnostic for diagnostic in split_errors if diagnostic not in seen]


def _validate[Model: BaseModel](
    model: type[Model], root: Node, schema: dict[str, Any], errors: list[Diagnostic]
) -> Model | None:
    """The schema finds errors of form; the typed model, given what is left, finds those of sense and of files."""
    malformed = check(root, schema)
    errors += [diagnostic for _, diagnostic in malformed]
    malformed_keys = [keys for keys, _ in malformed]
    try:
        return model.model_validate(_without(root.plain(), malformed_keys))
    except ValidationError as invalid:
        for error in invalid.errors():
            node, keys = root.find(error["loc"])
            sound = error["type"] == "value_error" and not any(path[: len(keys)] == keys for path in malformed_keys)
            # Pydantic also finds a list too short when it has dropped the items that had errors.
            if (sound or not malformed_keys) and error["type"] != "too_short":
                lines = error["msg"].removeprefix("Value error, ").splitlines()
                errors += [node.origin.error(keys, line) for line in lines]
    return None


def _without(value: Any, malformed_keys: list[KeyPath]) -> Any:
    """The document less each key that has an error, or that leads to a malformed distribution, list or plugin."""
    if not malformed_keys or not isinstance(value, dict | list):
        return value
    pairs = value.items() if isinstance(value, dict) else enumerate(value)
    kept = {}
    for key, child in pairs:
        below = [path[1:] for path in malformed_keys if path[:1] == (key,)]
        sections = key in ("objects", "camera", "layout", "lighting", "placement") or isinstance(key, int)
        if not below or (sections and () not in below):
            kept[key] = _without(child, below)
        elif isinstance(value, list):
            kept[key] = {}
    return kept if isinstance(value, dict) else list(kept.values())
