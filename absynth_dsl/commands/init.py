"""Scenes to start from: the one that `absynth init` writes, and the examples."""

import json
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from importlib.resources import files as package_files
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
import yaml

from absynth_dsl.assets import cad
from absynth_dsl.assets.calibration import Calibration, read_calibration
from absynth_dsl.assets.formats import Unit
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.assets.geometry.similar import scaled_copies
from absynth_dsl.commands import recipe
from absynth_dsl.core.names import merged_name
from absynth_dsl.errors import AbsynthError, some_of, suggestion
from absynth_dsl.spec.appearance import MATERIALS
from absynth_dsl.spec.objects import Objects, distinct_parts
from absynth_dsl.spec.schema import scene_schema
from absynth_dsl.system import files

TELLING_APART = "To tell them apart, give `absynth init` your --camera and its --distance."
LENGTHS_MM = 1, 100_000
LEAST_PX = 24


def read_cell(
    bin_mm: Sequence[float] | None, camera: Path | None, distance_mm: float | None, material: str | None
) -> recipe.Cell:
    if bin_mm is not None and (len(bin_mm) != 3 or not all(LENGTHS_MM[0] <= own <= LENGTHS_MM[1] for own in bin_mm)):
        raise AbsynthError("--bin is the inner length, width and height in millimetres, such as 300,200,120")
    if distance_mm is not None and not max(20, bin_mm[2] if bin_mm else 0) < distance_mm <= LENGTHS_MM[1]:
        raise AbsynthError(
            f"--distance is from the camera to the floor that the parts lie on, in millimetres; at {distance_mm:g}, "
            "the camera would be " + ("too far away" if distance_mm > LENGTHS_MM[1] else "among them")
        )
    if material is not None and material not in MATERIALS:
        raise AbsynthError(f"--material: '{material}' is not known; {suggestion(material, MATERIALS)}")
    return recipe.Cell(tuple(bin_mm) if bin_mm else None, _lens(camera) if camera else None, distance_mm, material)


def _lens(path: Path) -> Calibration:
    if not (lens := read_calibration(path)).size:
        raise AbsynthError(f"{path.name} states no picture size; give the dataset's camera.json")
    return lens


def write_starter(
    patterns: Sequence[Path],
    unit: Unit | None,
    cell: recipe.Cell,
    camera: Path | None,
    path: Path,
    note: Callable[[str], None],
) -> None:
    """With the schema beside it, for editors. `camera` is the file of the cell's lens."""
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
    for model in models:
        if cell.bin_mm and (np.sort(model.size_mm)[:2] >= np.sort(cell.bin_mm[:2])).any():
            raise AbsynthError(f"{model.part} ({_measures(model)}) does not fit into that bin; check --bin and --unit")

    settings = recipe.settings(cell, models)
    if settings["smallest_px"] < LEAST_PX:
        smallest = min(models, key=lambda model: max(model.size_mm)).part
        note(
            f"{smallest} is only {settings['smallest_px']:.0f} pixels long at that distance, too few to name it surely."
        )
    settings["objects"] = list(_entries(models, cell, settings["material"], path, note))
    settings["calibration"] = camera and _flow([_relative(camera, path)])[1:-1]
    text = package_files(__package__).joinpath("starter.yaml.jinja").read_text("utf-8")
    template = jinja2.Template(text, trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)

    if not (schema := path.with_name("scene.schema.json")).exists():
        files.write(schema, json.dumps(scene_schema(), indent=1))
    files.write(path, template.render(settings, parts=len(models)))


def _entries(
    models: list[cad.CadPart], cell: recipe.Cell, material: Any, path: Path, note: Callable[[str], None]
) -> Iterator[str]:
    """The lines of `objects`. What all of them share is written once, under an anchor."""
    classes: dict[int, str] = {}
    for group in () if cell.true_size else scaled_copies([Mesh.load(model.mesh_path) for model in models]):
        parts = sorted(models[index].part for index in group)
        classes |= dict.fromkeys(group, name := merged_name(parts))
        note(f"{some_of(parts)} differ only in size, so they share the class {name}. {TELLING_APART}")
    if classes:
        yield f"# Parts with one `class` differ only in size. {TELLING_APART}"
    shared = {"size": (lengths := cell.shown_mm()) and {"log_uniform": lengths}, "material": material}
    for number, model in enumerate(models):
        entry = {"file": _relative(model.source, path), "unit": model.unit, "class": classes.get(number)}
        stated = _flow({key: value for key, value in entry.items() if value})[:-1]
        stated += f", count: {_flow({'uniform': cell.counts(model)})}" if cell.bin_mm else ""
        for key, value in shared.items():
            stated += "" if not value else f", {key}: *{key}" if number else f", {key}: &{key} {_flow([value])[1:-1]}"
        yield f"- {stated}}}  # {_measures(model)}"


def _relative(file: Path, scene: Path) -> str:
    return Path(os.path.relpath(file.parent.resolve(), scene.parent.resolve()), file.name).as_posix()


def _flow(value: Any) -> str:
    return yaml.safe_dump(value, default_flow_style=True, allow_unicode=True, sort_keys=False, width=10_000).strip()


def _measures(model: cad.CadPart) -> str:
    return f"{' x '.join(f'{side:.4g}' for side in model.size_mm)} mm"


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
