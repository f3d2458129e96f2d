"""CAD and mesh files, converted once and cached by content."""

import glob
import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

from absynth_dsl.assets.cad.companions import companions
from absynth_dsl.assets.formats import GLTF, MAX_FILE_BYTES, MM_PER_UNIT, SUFFIXES, UNITLESS, Unit
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.errors import AbsynthError, suggestion
from absynth_dsl.system import files

CONVERSION = 3  # raise it when the same file gives another mesh
SIZE_LIMITS_MM = (0.2, 30_000)
ALIKE = 15  # the greatest ratio of lengths at which a part is of a size with those beside it


@dataclass(frozen=True)
class Occurrence:
    """Where an assembly has a body."""

    name: str
    whole_from_body: tuple[tuple[float, ...], ...]  # 4x4, between the frames of their meshes


@dataclass(frozen=True)
class CadPart:
    """A file as a mesh in millimetres, which lies in the cache at `mesh_path`."""

    source: Path
    part: str
    unit: Unit | None  # which it was read in, if not the file's own
    mesh_path: Path
    earlier_names: tuple[str, ...]  # of its mesh, under each earlier `CONVERSION`
    size_mm: tuple[float, ...]
    triangles: int
    has_colors: bool
    missing: tuple[str, ...]  # the material files and textures that its colours lack
    body: str  # its name in the file, if that was split
    occurrences: tuple[Occurrence, ...]
    centre_mm: tuple[float, ...]  # where the mesh's origin is in the file

    @property
    def mesh_name(self) -> str:
        return f"file:{self.mesh_path.stem}"

    @property
    def up(self) -> str:
        """By its format's standard."""
        return "y" if self.source.suffix.lower() in GLTF else "z"

    def require_colors(self) -> None:
        if self.missing:
            raise AbsynthError(
                f"`color` is `file`, but {self.source.name} takes its colours from {self.missing[0]}, which is "
                "missing or unreadable; put it beside that file, or state a colour"
            )
        if not self.has_colors:
            raise AbsynthError(f"`color` is `file`, but {self.source.name} has no colours; state one, or leave it out")


def find_files(pattern: Path) -> list[Path]:
    """The CAD files that a path, a folder or a wildcard names. Extensions match in any case. A folder with no CAD
    file of its own stands for those below it."""
    if pattern.is_file():
        return [pattern]
    # Folders that exist are taken literally, so that brackets in their names are no wildcards.
    base = next(folder for folder in (pattern, *pattern.parents) if folder.is_dir())
    rest = pattern.relative_to(base)
    if base == pattern:
        rest = Path("*" if any(path.suffix.lower() in SUFFIXES for path in base.iterdir()) else "**/*")
    if rest.suffix.lower() in SUFFIXES:
        rest = rest.with_suffix(re.sub("[a-z]", lambda c: f"[{c[0]}{c[0].upper()}]", rest.suffix.lower()))
    matches = (base / name for name in glob.iglob(str(rest), root_dir=base, recursive=True))  # noqa: PTH207
    if found := sorted(path for path in matches if path.suffix.lower() in SUFFIXES and path.is_file()):
        return found
    nearby = sorted(path.name for path in base.iterdir() if path.is_dir() or path.suffix.lower() in SUFFIXES)
    hint = suggestion((pattern.relative_to(base).parts or ("",))[0], nearby) if nearby else "no CAD file is there"
    raise AbsynthError(f"no such CAD file: {pattern}; {hint}")


def load_models(pattern: Path, unit: Unit | None, split: bool = False, *, any_size: bool = False) -> list[CadPart]:
    return load_files(find_files(pattern), unit, split, any_size=any_size)


def load_files(
    paths: Sequence[Path], unit: Unit | None, split: bool = False, *, any_size: bool = False
) -> list[CadPart]:
    """The parts of every file, or an error with a line for each file that cannot be used."""
    loaded: dict[Path, list[CadPart]] = {}
    errors = []
    lengths: list[float] = []
    for path in sorted(paths, key=lambda path: path.suffix.lower() in GLTF):
        try:
            suffix = path.suffix.lower()
            own = _gltf_unit(path, unit, split, lengths) if suffix in GLTF and not any_size else unit
            loaded[path] = _load_file(path, own if suffix in UNITLESS | GLTF else None, split)
            _check_size(loaded[path], any_size)
            lengths += [_length(loaded[path])] * (suffix in UNITLESS)
        except (AbsynthError, OSError) as error:
            errors.append(f"{path.name}: {error}")
    if errors:
        raise AbsynthError("\n".join(errors))
    return [model for path in paths for model in loaded[path]]


def _gltf_unit(path: Path, unit: Unit | None, split: bool, others_mm: list[float]) -> Unit | None:
    """glTF is in metres by its standard, which many exporters ignore, so a stated unit overrules that. Beside files
    that need one, the unit may be meant for those alone; then the part is taken to be of a size with them."""
    if unit is None or unit == "m" or not others_mm:
        return unit
    in_metres = _length(_load_file(path, None, split))
    lengths = {None: in_metres, unit: in_metres * MM_PER_UNIT[unit] / 1000}
    possible = [own for own, length in lengths.items() if SIZE_LIMITS_MM[0] <= length <= SIZE_LIMITS_MM[1]]
    if len(possible) == 2:
        possible = [own for own in possible if min(others_mm) / ALIKE < lengths[own] < max(others_mm) * ALIKE]
    if len(possible) != 1:
        raise AbsynthError(
            f"is {in_metres:.4g} mm long in metres, as glTF should be, and {lengths[unit]:.4g} mm in {unit}; "
            "name it on its own, with its `unit`"
        )
    return possible[0]


def _length(models: list[CadPart]) -> float:
    return max(max(model.size_mm) for model in models)


def _check_size(models: list[CadPart], any_size: bool) -> None:
    model = max(models, key=lambda model: max(model.size_mm))
    size = " x ".join(f"{side:.4g}" for side in model.size_mm)
    low, high = SIZE_LIMITS_MM
    if model.unit is None and model.source.suffix.lower() in UNITLESS:
        raise AbsynthError(f"the file states no unit, and measures {size}; set `unit` to mm, cm, m or inch")
    if not any_size and not low <= max(model.size_mm) <= high:
        raise AbsynthError(f"the part measures {size} mm, outside the limits of {low} to {high} mm; check `unit`")


def _load_file(path: Path, unit: Unit | None, split: bool) -> list[CadPart]:
    if (suffix := path.suffix.lower()) not in SUFFIXES:
        raise AbsynthError(f"not a known CAD format; {suggestion(path.suffix, sorted(SUFFIXES))}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise AbsynthError(f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MB")
    contents = [files.file_digest(file) for file in (path, *companions(path))]
    *earlier, key = (files.digest(number, suffix, contents, unit, split) for number in range(1, CONVERSION + 1))
    # The first conversion counted no texture of a PLY or a GLB file, and took no unit for glTF that a pattern found.
    earlier.append(files.digest(1, suffix, contents[:1], unit, split))
    earlier.append(files.digest(1, suffix, contents, None, split))
    index = files.cached(f"meshes/{key}.bodies.json", lambda: _convert(path, unit, split, key))
    found = json.loads(index.read_bytes())
    stem = os.fsencode(path.stem).decode(errors="replace")
    models = []
    for body, file in found["bodies"].items():
        part = f"{stem}.{body}" if body else stem
        mesh_path = index.with_name(file)
        names = tuple(f"file:{files.digest(own, body)}" for own in earlier)
        places = tuple(Occurrence(own, tuple(map(tuple, pose))) for own, pose in found["placements"][body])
        described = *_describe(mesh_path), tuple(found["missing"])
        models.append(
            CadPart(path, part, unit, mesh_path, names, *described, body, places, tuple(found["centres"][body]))
        )
    return models


def _convert(path: Path, unit: Unit | None, split: bool, key: str) -> bytes:
    """Caches each mesh, and gives their index."""
    from absynth_dsl.assets.cad.read import (
        read_meshes,  # trimesh takes longer to import than a cached scene to validate
    )

    read = read_meshes(path, unit, split)
    made = {
        body: files.cached(f"meshes/{files.digest(key, body)}.npz", mesh.to_bytes).name
        for body, mesh in read.meshes.items()
    }
    placements: dict[str, list[Any]] = {body: [] for body in made}
    for body, name, pose in read.placements:
        placements[body].append([name, pose.tolist()])
    centres = {body: centre.tolist() for body, centre in read.centres.items()}
    return json.dumps({"bodies": made, "centres": centres, "placements": placements, "missing": read.missing}).encode()


@lru_cache(maxsize=4096)
def _describe(mesh_path: Path) -> tuple[tuple[float, ...], int, bool]:
    mesh = Mesh.load(mesh_path)
    return tuple(mesh.size_mm.tolist()), len(mesh.faces), len(mesh.colors) > 0
