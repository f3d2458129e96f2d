"""Scenes to start from: the one that `absynth init` writes, and the examples."""

import json
import os
import shutil
from collections.abc import Sequence
from importlib.resources import files as package_files
from pathlib import Path

import yaml

from absynth_dsl import cad, files
from absynth_dsl.errors import AbsynthError
from absynth_dsl.formats import UNITLESS, Unit
from absynth_dsl.spec.objects import Objects, distinct_parts
from absynth_dsl.spec.schema import scene_schema

SCENES = 1200
LIGHT_MESH, SIMPLIFIED_MESH = 15_000, 50_000  # triangles; between them, parts get fewer scenes for the same time


def write_starter(patterns: Sequence[Path], unit: Unit | None, path: Path) -> None:
    """With the schema beside it, for editors."""
    if path.exists():
        raise AbsynthError(f"{path} exists already; name another file with --out")
    models, faults = [], []
    for file in dict.fromkeys(file.absolute() for pattern in patterns for file in cad.find_files(pattern)):
        try:
            models += cad.load_models(file, _unit_of(file, unit))
        except AbsynthError as error:
            faults.append(str(error).replace("`unit`", "--unit"))
    if faults or not models:
        raise AbsynthError("\n".join(faults) or "name at least one CAD file")
    distinct_parts(tuple(Objects(file=model.source, unit=_unit_of(model.source, unit)) for model in models))

    entries = []
    for number, model in enumerate(models):
        source = Path(os.path.relpath(model.source.parent.resolve(), path.parent.resolve()), model.source.name)
        entry = {"file": source.as_posix()} | ({"unit": unit} if _unit_of(source, unit) else {})
        text = yaml.safe_dump(entry, default_flow_style=True, allow_unicode=True, width=10_000).strip()
        size = "*size" if number else "&size {log_uniform: [70, 140]}"
        entries.append(f"  - {text[:-1]}, size: {size}}}  # {' x '.join(f'{side:.4g}' for side in model.size_mm)} mm")
    triangles = sum(min(model.triangles, SIMPLIFIED_MESH) for model in models) / len(models)
    scenes = round(SCENES * min(1, (LIGHT_MESH / triangles) ** 0.6))

    schema, text = path.with_name("scene.schema.json"), json.dumps(scene_schema(), indent=1)
    if not schema.exists():
        files.write(schema, text)
    template = package_files(__package__).joinpath("starter.yaml").read_text("utf-8")
    files.write(path, template.replace("$SCENES", str(scenes)).replace("$OBJECTS", "\n".join(entries)))


def _unit_of(file: Path, unit: Unit | None) -> Unit | None:
    return unit if file.suffix.lower() in UNITLESS else None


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
