"""CAD and mesh files, converted once and cached by content."""

import glob
import json
import re
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from absynth_dsl import files
from absynth_dsl.errors import AbsynthError, suggestion
from absynth_dsl.formats import GLTF, MAX_FILE_BYTES, SUFFIXES, UNITLESS, Unit
from absynth_dsl.geometry.mesh import Mesh

CONVERSION = 1  # raise it when the same file gives another mesh
SIZE_LIMITS_MM = (0.2, 30_000)


@dataclass(frozen=True)
class Model:
    """A file as a mesh in millimetres, which lies in the cache at `mesh_path`."""

    source: Path
    part: str
    mesh_path: Path
    size_mm: tuple[float, ...]
    triangles: int
    has_colors: bool

    @property
    def mesh_name(self) -> str:
        return f"file:{self.mesh_path.stem}"


def find_files(pattern: Path) -> list[Path]:
    """The CAD files that a path, a folder or a wildcard names. Extensions match in any case."""
    if pattern.is_file():
        return [pattern]
    # Folders that exist are taken literally, so that brackets in their names are no wildcards.
    base = next(folder for folder in (pattern, *pattern.parents) if folder.is_dir())
    rest = pattern.relative_to(base) if base != pattern else Path("*")
    if rest.suffix.lower() in SUFFIXES:
        rest = rest.with_suffix(re.sub("[a-z]", lambda c: f"[{c[0]}{c[0].upper()}]", rest.suffix.lower()))
    matches = (base / name for name in glob.iglob(str(rest), root_dir=base, recursive=True))  # noqa: PTH207
    if found := sorted(path for path in matches if path.suffix.lower() in SUFFIXES and path.is_file()):
        return found
    nearby = sorted(path.name for path in base.iterdir() if path.is_dir() or path.suffix.lower() in SUFFIXES)
    hint = suggestion((pattern.relative_to(base).parts or ("",))[0], nearby) if nearby else "no CAD file is there"
    raise AbsynthError(f"no such CAD file: {pattern}; {hint}")


def load_models(pattern: Path, unit: Unit | None, split: bool = False, *, any_size: bool = False) -> list[Model]:
    """Every file of `pattern`, or an error with a line for each that is at fault."""
    models, faults = [], []
    for path in find_files(pattern):
        suffix = path.suffix.lower()
        # glTF is in metres by its standard, which many exporters ignore: naming the file alone overrules it.
        applies = suffix in UNITLESS or (suffix in GLTF and path == pattern)
        try:
            models += _load_file(path, unit if applies else None, split, any_size)
        except (AbsynthError, OSError) as error:
            faults.append(f"{path.name}: {error}")
    if faults:
        raise AbsynthError("\n".join(faults))
    return models


def _load_file(path: Path, unit: Unit | None, split: bool, any_size: bool) -> list[Model]:
    if path.suffix.lower() not in SUFFIXES:
        raise AbsynthError(f"not a known CAD format; {suggestion(path.suffix, sorted(SUFFIXES))}")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise AbsynthError(f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MB")
    contents = [files.file_digest(file) for file in (path, *_companions(path))]
    name = files.digest(CONVERSION, path.suffix.lower(), contents, unit, split)
    index = files.cached(f"meshes/{name}.json", lambda: _convert(path, unit, split, name))
    models = [
        _describe(path, f"{path.stem}.{body}" if body else path.stem, index.with_name(file))
        for body, file in json.loads(index.read_bytes()).items()
    ]
    model = max(models, key=lambda model: max(model.size_mm))
    size = " x ".join(f"{side:.4g}" for side in model.size_mm)
    if unit is None and path.suffix.lower() in UNITLESS:
        raise AbsynthError(f"the file states no unit, and measures {size}; set `unit` to mm, cm, m or inch")
    if not any_size and not SIZE_LIMITS_MM[0] <= max(model.size_mm) <= SIZE_LIMITS_MM[1]:
        low, high = SIZE_LIMITS_MM
        raise AbsynthError(f"the part measures {size} mm, outside the limits of {low} to {high} mm; check `unit`")
    return models


def _companions(path: Path) -> list[Path]:
    """The buffers, material files and textures that a file names."""
    patterns = {
        ".gltf": rb'"uri"\s*:\s*"([^"]{1,255})"',
        ".obj": rb"\nmtllib\s+([^\r\n]+)",
        ".mtl": rb"map_Kd\s+([^\r\n]+)",
    }
    if (pattern := patterns.get(path.suffix.lower())) is None:
        return []
    names = re.findall(pattern, b"\n" + path.read_bytes())
    named = (path.parent / name.decode(errors="replace").strip().replace("%20", " ") for name in names)
    found = [file for file in named if file.is_file()]
    return found + [texture for file in found if path.suffix.lower() == ".obj" for texture in _companions(file)]


def _convert(path: Path, unit: Unit | None, split: bool, key: str) -> bytes:
    """Caches each mesh, and gives their index."""
    from absynth_dsl.cad.read import read_meshes  # trimesh takes longer to import than a cached scene to validate

    meshes = read_meshes(path, unit, split)
    made = {body: files.cached(f"meshes/{files.digest(key, body)}.npz", mesh.to_bytes) for body, mesh in meshes.items()}
    return json.dumps({body: file.name for body, file in made.items()}).encode()


@lru_cache(maxsize=4096)
def _describe(source: Path, part: str, mesh_path: Path) -> Model:
    mesh = Mesh.load(mesh_path)
    return Model(source, part, mesh_path, tuple(mesh.size_mm.tolist()), len(mesh.faces), len(mesh.colors) > 0)
