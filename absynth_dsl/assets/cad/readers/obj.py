"""Wavefront OBJ, with its material files."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from absynth_dsl.assets.cad.assembly import Assembly, Body, Surface, as_bytes
from absynth_dsl.assets.cad.companions import locate, material_files, material_textures
from absynth_dsl.assets.cad.polygons import triangulate
from absynth_dsl.assets.cad.readers.text import content_of, name_of, table
from absynth_dsl.assets.cad.texture import open_texture
from absynth_dsl.assets.cad.weld import is_closed
from absynth_dsl.core import Array


@dataclass(frozen=True)
class Material:
    color: Array | None = None
    texture: Array | None = None
    scale: Array | float = 1  # of the texture's coordinates
    offset: Array | float = 0
    missing: str = ""


class Statements:
    """The lines of a file by their keyword. What a face means depends on the lines before it."""

    def __init__(self, content: bytes) -> None:
        self.rows: dict[bytes, list[bytes]] = {key: [] for key in (b"v", b"vt", b"f", b"o", b"g", b"usemtl")}
        self._faces_before: dict[bytes, list[int]] = {key: [] for key in self.rows}
        faces = self.rows[b"f"]
        for line in re.sub(rb"\\\r?\n", b" ", content).splitlines():
            words = line.split(None, 1)
            if words and (key := words[0]) in self.rows:
                self._faces_before[key].append(len(faces))
                self.rows[key].append(words[-1] if words[1:] else b"")

    def before(self, key: bytes) -> Array:
        """For each face, how many of those lines come before it."""
        return np.searchsorted(self._faces_before[key], np.arange(len(self.rows[b"f"])), "right")

    def groups(self, key: bytes, polygon: Array) -> dict[str, Array]:
        """The triangles under each name that those lines give."""
        names, ids = np.unique(["", *map(name_of, self.rows[key])], return_inverse=True)
        by_triangle = ids[self.before(key)[polygon]]
        order = np.argsort(by_triangle, kind="stable")
        used, starts = np.unique(by_triangle[order], return_index=True)
        return dict(zip(names[used].tolist(), np.split(order, starts[1:]), strict=False))


def read(path: Path) -> Assembly:
    lines = Statements(content := content_of(path))
    faces = [row.partition(b"#")[0].split() for row in lines.rows[b"f"]]
    sizes = np.fromiter(map(len, faces), int, len(faces))
    references = [(corner + b"//").split(b"/", 2) for face in faces for corner in face]

    def indices_into(key: bytes, column: int) -> Array:
        """From 0, and -1 for none. A negative one counts back from its face."""
        stated = np.fromiter((int(corner[column] or 0) for corner in references), int, len(references))
        return np.where(stated < 0, stated + lines.before(key).repeat(sizes), stated - 1)

    tinted = all(len(row.partition(b"#")[0].split()) >= 6 for row in lines.rows[b"v"])
    vertices = table(lines.rows[b"v"], 6 if tinted else 3)
    indices = indices_into(b"v", 0)
    corners, polygon = triangulate(vertices[:, :3], indices, sizes)

    materials, missing = _materials(path, content)
    whole = Surface(vertices[indices[corners], :3], as_bytes(vertices[:, 3:])[indices[corners]] if tinted else None)
    used = {name: own for name, own in lines.groups(b"usemtl", polygon).items() if name}
    missing = missing if used.keys() - materials.keys() and not tinted else []
    uv = np.empty((0, 2))
    if any(material.texture is not None for material in materials.values()) and lines.rows[b"vt"]:
        uv = table([row + b" 0" for row in lines.rows[b"vt"]], 2)[indices_into(b"vt", 1)]
    for name, own in used.items():
        material = materials.get(name, Material())
        missing += [material.missing] * bool(material.missing)
        if material.texture is not None and len(uv):
            whole = whole.textured(own, material.texture, uv[corners[own]] * material.scale + material.offset)
        elif material.color is not None and not tinted:
            whole = whole.painted(own, material.color)
    return Assembly(_bodies(whole, lines, polygon), missing=tuple(missing))


def _bodies(whole: Surface, lines: Statements, polygon: Array) -> list[Body]:
    """The objects. Some exporters name bodies by groups, but others name faces by them, so those must be closed."""
    named = lines.groups(b"o", polygon)
    if len(named) < 2:
        groups = lines.groups(b"g", polygon)
        if len(groups) > 1 and all(is_closed(whole.faces(own)) for own in groups.values()):
            named = groups
    return [Body(name or "unnamed", whole.faces(own)) for name, own in named.items()]


def _materials(path: Path, content: bytes) -> tuple[dict[str, Material], list[str]]:
    """And the files of them that are missing."""
    materials = {}
    libraries = material_files(path.parent, content)
    for library in filter(None, libraries.values()):
        _, *pieces = re.split(rb"(?i)newmtl[ \t]+([^\r\n]*)", library.read_bytes())
        for name, text in zip(pieces[::2], pieces[1::2], strict=True):
            materials[name_of(name)] = _material(text, library.parent)
    return materials, [name for name, library in libraries.items() if library is None]


def _material(text: bytes, folder: Path) -> Material:
    diffuse = re.findall(rb"(?im)^[ \t]*Kd((?:[ \t]+[-+.,\deE]+){1,3})", text)
    color = as_bytes(table([row * 3 for row in diffuse[-1:]], 3)[0].clip(0, 1)) if diffuse else None
    for options, name in material_textures(text)[-1:]:
        texture = open_texture(locate(folder, name))
        pairs = {flag: np.array(pair, float) for flag, *pair in re.findall(r"-([so])\s+(\S+)\s+(-?[.\d]+)", options)}
        return Material(color, texture, pairs.get("s", 1), pairs.get("o", 0), name if texture is None else "")
    return Material(color)
