"""The one rule by which `extends`, `--set` and a split's overrides change a document."""

import re
from pathlib import Path
from typing import get_args

from absynth_dsl.core.options import Kind
from absynth_dsl.core.variants import DEFAULT_TYPES
from absynth_dsl.errors import Diagnostic, SceneError
from absynth_dsl.spec import document
from absynth_dsl.spec.document import Node, Origin

MAX_EXTENDS = 32


def merge(old: Node | None, new: Node, key: str = "", *, keep_null: bool = False) -> Node:
    """Mappings merge key by key. Anything else, a distribution or another `type` replaces; `null` removes."""
    if isinstance(new.value, list):
        return Node([merge(None, item) for item in new.value], new.origin)
    if not isinstance(new.value, dict):
        return new
    entries = dict(old.value) if old and _combines(old, new, key) else {}
    origin = old.origin if old and entries else new.origin
    for name, child in new.value.items():
        if child.value is None and not keep_null:
            entries.pop(name, None)
        else:
            # A `null` in a split is kept until the split is merged over the scene, from which it removes that key.
            before = None if key == "splits" and is_dataset(child) else entries.get(name)
            entries[name] = merge(before, child, name, keep_null=keep_null or key == "splits")
    return Node(entries, origin)


def is_dataset(split: Node) -> bool:
    """Such a split has no other key, so it replaces an earlier one whole."""
    return "dataset" in split.children() and split.value["dataset"].value is not None


def _combines(old: Node, new: Node, key: str) -> bool:
    if not isinstance(old.value, dict):
        return False
    if key == "splits":  # its keys are the user's own names
        return True
    if set(get_args(Kind)) & {*old.value, *new.value}:
        return False
    old_type = old.value["type"].text if "type" in old.value else DEFAULT_TYPES.get(key)
    return old_type is None or "type" not in new.value or new.value["type"].text == old_type


def read_extended(path: Path, errors: list[Diagnostic], children: tuple[Path, ...] = ()) -> Node:
    """A scene file over the files that it extends."""
    root = document.read(path, errors)
    extends = root.value.pop("extends", None)
    if extends is None or extends.value is None:
        return merge(None, root)
    base = path.parent / Path(extends.text).expanduser()
    chain = (*children, path.resolve())
    if not extends.text or not base.is_file():
        problem = f"no such file: {base}" if extends.text else "expected the path of one scene file"
    elif base.resolve() in chain:
        problem = f"the files extend each other: {' -> '.join(file.name for file in (*chain, base))}"
    elif len(chain) > MAX_EXTENDS:
        problem = f"more than {MAX_EXTENDS} files extend each other"
    else:
        return merge(read_extended(base, errors, chain), root)
    raise SceneError([*errors, extends.origin.error(["extends"], problem)])


def apply_setting(root: Node, setting: str, errors: list[Diagnostic]) -> Node:
    """`key.path=value`, where the value is YAML and a number in the path picks an item of a list."""
    origin = Origin(f"--set {setting}", 0, Path.cwd())
    path, equals, text = setting.partition("=")
    keys = re.sub(r"\[(\d+)]", r".\1", path.strip()).split(".")
    if not equals or not all(keys) or len(keys) > document.MAX_DEPTH:
        errors.append(origin.error((), "expected key.path=value"))
    elif keys[0] == "extends":
        errors.append(origin.error((), "`extends` can only be given in a file"))
    else:
        try:
            return merge(root, _override(root, keys, document.parse(text, origin, errors)))
        except SceneError as error:
            errors += error.faults
    return root


def _override(old: Node | None, keys: list[str], value: Node) -> Node:
    if not keys:
        return value
    key, *rest = keys
    if old is None or not isinstance(old.value, list):
        child = old.value.get(key) if old and isinstance(old.value, dict) else None
        return Node({key: _override(child, rest, value)}, value.origin)
    if not key.isdecimal() or int(key) >= len(old.value):
        message = f"expected the index of one of the list's {len(old.value)} items, from 0, in place of '{key}'"
        raise SceneError([value.origin.error((), message)])
    items = list(old.value)
    index = int(key)
    items[index] = merge(items[index], _override(items[index], rest, value))
    return Node([item for item in items if item.value is not None], old.origin)
