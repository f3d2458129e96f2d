"""Scenes to start from: the one that `absynth init` writes, and the examples."""

import json
import os
import shutil
from collections.abc import Callable, Sequence
from importlib.resources import files as package_files
from pathlib import Path

import yaml

from absynth_dsl.assets import cad
from absynth_dsl.assets.formats import Unit
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.assets.geometry.similar import scaled_copies
from absynth_dsl.core.names import merged_name
from absynth_dsl.errors import AbsynthError, some_of
from absynth_dsl.spec.objects import Objects, distinct_parts
from absynth_dsl.spec.schema import scene_schema
from absynth_dsl.system import files

SCENES = 1200
TELLING_APART = (
    "To tell them apart, remove `class` and `size` from the scene, and give your camera's lens and distance."
)
LIGHT_MESH, SIMPLIFIED_MESH = 15_000, 50_000  # triangles; between them, parts get fewer scenes for the same time


def write_starter(patterns: Sequence[Path], unit: Unit | None, path: Path, note: Callable[[str], None]) -> None:
    """With the schema beside it, for editors."""
    if path.exists():
        raise AbsynthError(f"{path} exists already; name another file with --out")
    found = list(dict.fromkeys(file.absolute() for pattern in patterns for file in cad.find_files(pattern)))
    try:
        models = cad.load_files(found, unit)
    except AbsynthError as error:
        raise AbsynthError(str(error).replace("`unit`", "--unit")) from error
    if not models:
        raise AbsynthError("name at least one CAD file")
    distinct_parts(tuple(Objects(file=model.source, unit=model.unit) for model in models))

    classes: dict[int, str] = {}
    for group in scaled_copies([Mesh.load(model.mesh_path) for model in models]):
        parts = sorted(models[index].part for index in group)
        classes |= dict.fromkeys(group, name := merged_name(parts))
        note(f"{some_of(parts)} differ only in size, so they share the class {name}. {TELLING_APART}")
    entries = [f"  # Parts with one `class` differ only in size. {TELLING_APART}"] if classes else []
    for number, model in enumerate(models):
        source = Path(os.path.relpath(model.source.parent.resolve(), path.parent.resolve()), model.source.name)
        entry = {"file": source.as_posix(), "unit": model.unit, "class": classes.get(number)}
        stated = {key: value for key, value in entry.items() if value}
        text = yaml.safe_dump(
            stated, default_flow_style=True, allow_unicode=True, sort_keys=False, width=10_000
        ).strip()
        size = "*size" if number else "&size {log_uniform: [70, 140]}"
        entries.append(f"  - {text[:-1]}, size: {size}}}  # {' x '.join(f'{side:.4g}' for side in model.size_mm)} mm")
    triangles = sum(min(model.triangles, SIMPLIFIED_MESH) for model in models) / len(models)
    scenes = round(SCENES * min(1, (LIGHT_MESH / triangles) ** 0.6))

    schema = path.with_name("scene.schema.json")
    text = json.dumps(scene_schema(), indent=1)
    if not schema.exists():
        files.write(schema, text)
    template = package_files(__package__).joinpath("starter.yaml").read_text("utf-8")
    files.write(path, template.replace("$SCENES", str(scenes)).replace("$OBJECTS", "\n".join(entries)))


def copy_examples(out: Path) -> None:
    """A wheel has them inside the package, and a checkout beside it."""
    if out.exists():
        raise AbsynthError(f"{out} exists already; name a new folder")
    package = Path(__file__).parents[1]
    source = next(folder for folder in (package / "scenes", package.parent / "scenes") if folder.is_dir())
    shutil.copytree(source, out, ignore=shutil.ignore_patterns("__pycache__"), copy_function=shutil.copyfile)
    files.write(out / "scene.schema.json", json.dumps(scene_schema(), indent=1))
    for scene in out.glob("*.yaml"):
        files.write(scene, scene.read_text("utf-8").replace("$schema=../schemas/", "$schema="))
