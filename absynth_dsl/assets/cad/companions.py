"""The buffers, material files and textures that a CAD file names."""

import json
import os
import re
from pathlib import Path
from urllib.parse import unquote

_TEXTURE = rb"(?im)^[ \t]*map_Kd[ \t]+((?:-\w+(?:[ \t]+(?:[-+.\d]+|on|off))+[ \t]+)*)([^\r\n]+)"


def locate(folder: Path, name: str) -> Path | None:
    """Exporters write paths of their own machine, so the file also counts if it lies in the folder, in any case."""
    name = unquote(name.strip().strip('"'), errors="surrogateescape").replace("\\", "/")
    if os.path.isfile(folder / name):  # noqa: PTH113  (unlike pathlib's, it does not raise on a name that is too long)
        return folder / name
    wanted = name.rpartition("/")[2].casefold()
    return next((file for file in sorted(folder.iterdir()) if file.name.casefold() == wanted and file.is_file()), None)


def material_files(folder: Path, obj: bytes) -> dict[str, Path | None]:
    """A line may name one file with spaces in its name, or several files."""
    lines = [os.fsdecode(line).strip() for line in re.findall(rb"[\r\n][ \t]*mtllib[ \t]+([^\r\n]+)", b"\n" + obj)]
    names = (name for line in lines for name in re.split(r"(?i)(?<=\.mtl)\s+", line))
    return {name: locate(folder, name) for name in names}


def material_textures(mtl: bytes) -> list[tuple[str, str]]:
    """The options and the file of each `map_Kd`."""
    return [(options.decode(), os.fsdecode(name).strip()) for options, name in re.findall(_TEXTURE, mtl)]


def ply_textures(header: bytes) -> list[str]:
    return [os.fsdecode(name).strip() for name in re.findall(rb"(?i)comment\s+TextureFile\s+([^\r\n]+)", header)]


def companions(path: Path) -> list[Path]:
    """Those that are there."""
    suffix = path.suffix.lower()
    found: list[Path | None] = []
    if suffix == ".obj":
        found += (libraries := list(material_files(path.parent, path.read_bytes()).values()))
        for library in filter(None, libraries):
            found += [locate(library.parent, name) for _, name in material_textures(library.read_bytes())]
    elif suffix == ".ply":
        with path.open("rb") as file:
            found += [locate(path.parent, name) for name in ply_textures(file.read(1 << 16))]
    elif suffix in (".gltf", ".glb"):
        uris = re.findall(rb'"uri"\s*:\s*("(?!data:)(?:[^"\\\x00-\x1f]|\\["\\/]|\\u\w{4}){1,999}")', path.read_bytes())
        found += [locate(path.parent, json.loads(uri.decode(errors="replace"))) for uri in uris]
    return list(filter(None, found))
