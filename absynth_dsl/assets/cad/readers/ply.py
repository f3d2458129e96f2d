"""PLY, binary or text."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from absynth_dsl.assets.cad.assembly import Assembly, Body, Surface, as_bytes
from absynth_dsl.assets.cad.companions import locate, ply_textures
from absynth_dsl.assets.cad.polygons import triangulate
from absynth_dsl.assets.cad.readers.text import content_of
from absynth_dsl.assets.cad.texture import open_texture
from absynth_dsl.core import Array

_NAMES = "char int8 uchar uint8 short int16 ushort uint16 int int32 uint uint32 float float32 double float64"
CODES = dict(zip(_NAMES.split(), "bbBBhhHHiiIIffdd", strict=True)) | {"int64": "q", "uint64": "Q"}
Columns = dict[str, Array]
"""By property. A list has all its rows in turn, and their lengths under `<name> sizes`."""


@dataclass(frozen=True)
class Property:
    name: str
    code: str  # of `struct`, with the byte order
    size_code: str = ""  # of a list


def read(path: Path) -> Assembly:
    content = content_of(path)
    if not (end := re.search(rb"\bend_header[ \t]*(\r\n|\r|\n)", content)):
        raise ValueError("it has no header")
    header = content[: end.start()]
    elements = _elements(header.decode("latin-1"), content[end.end() :])
    vertex = elements["vertex"]
    face = elements.get("face", {})
    if not (key := next((name for name in ("vertex_indices", "vertex_index") if name in face), None)):
        return Assembly([])
    vertices, indices = np.column_stack([vertex[axis] for axis in "xyz"]).astype(float), face[key].astype(int)
    corners, polygon = triangulate(vertices, indices, face[f"{key} sizes"].astype(int))

    names = ply_textures(header)
    textures = [open_texture(locate(path.parent, name)) for name in names]
    missing = tuple(name for name, texture in zip(names, textures, strict=True) if texture is None)
    uv = _uv(vertex, face, indices)
    surface = Surface(vertices[indices[corners]])
    if textures and not missing and uv is not None:
        for number, texture in enumerate(own for own in textures if own is not None):
            own = face["texnumber"][polygon] == number if "texnumber" in face else slice(None)
            surface = surface.textured(own, texture, uv[corners[own]])
    elif (by_vertex := _colors(vertex)) is not None:
        surface = surface.painted(..., by_vertex[indices[corners]])
    elif (by_face := _colors(face)) is not None:
        surface = surface.painted(..., by_face[polygon, None])
    return Assembly([Body("", surface)], missing=missing if uv is not None else ())


def _uv(vertex: Columns, face: Columns, indices: Array) -> Array | None:
    if len(face.get("texcoord", ())) == 2 * len(indices):
        return face["texcoord"].reshape(-1, 2)
    for u, v in ("texture_u", "texture_v"), ("u", "v"), ("s", "t"):
        if u in vertex and v in vertex:
            return np.column_stack([vertex[u], vertex[v]])[indices]
    return None


def _colors(columns: Columns) -> Array | None:
    for prefix in "", "diffuse_":
        if {f"{prefix}{name}" for name in ("red", "green", "blue")} <= columns.keys():
            colors = np.column_stack([columns[f"{prefix}{name}"] for name in ("red", "green", "blue")])
            return as_bytes(colors / 65535 if colors.max() > 255 else colors.astype(float))
    return None


def _elements(header: str, data: bytes) -> dict[str, Columns]:
    """Text is first turned into doubles, so that one parser serves both forms."""
    order = ">" if "binary_big_endian" in header else "<"
    lines = None
    if re.search(r"format\s+ascii", header):
        lines = 8 * np.cumsum([0, *filter(None, (len(line.split()) for line in data.splitlines()))])
        data = np.array(data.replace(b",", b".").split(), "<f8").tobytes()
    layout: list[tuple[str, int, list[Property]]] = []
    for words in map(str.split, header.splitlines()):
        if words[:1] == ["element"]:
            layout.append((words[1], int(words[2]), []))
        elif words[:1] == ["property"]:
            codes = [order + (CODES[word] if lines is None else "d") for word in words[-2:0:-1] if word != "list"]
            layout[-1][2].append(Property(words[-1], *codes))
    elements: dict[str, Columns] = {}
    at = 0
    for name, count, properties in layout:
        if not {"vertex", "face"} <= elements.keys() and count and properties:
            starts = None if lines is None else lines[lines.searchsorted(at) :][: count + 1]
            rows = Rows(data, at, count, properties, starts)
            try:
                elements[name], at = rows.at_once() or rows.one_by_one(count)
            except (struct.error, IndexError):
                raise ValueError("it is cut short") from None
    return elements


@dataclass(frozen=True)
class Rows:
    """Of one element. Each method gives the columns, and where the next element starts."""

    data: bytes
    at: int
    count: int
    properties: list[Property]
    starts: Array | None  # in text, of each row and of the next, since a line may hold more than the header says

    def at_once(self) -> tuple[Columns, int] | None:
        """If all their lists are as long as those of the first."""
        first, second = self.one_by_one(1)
        fields: list[tuple[str, str, tuple[int, ...]]] = []
        for own in self.properties:
            fields += [(f"{own.name} sizes", own.size_code, ())] * bool(own.size_code)
            fields.append((own.name, own.code, first[own.name].shape))
        stride = second - self.at
        end = self.at + self.count * stride
        if end > len(self.data) or (self.starts is not None and (np.diff(self.starts) != stride).any()):
            return None
        rows: Array = np.ndarray(self.count, np.dtype(fields), self.data, self.at, (stride,))
        if any((rows[name] != first[name]).any() for name in first if name.endswith(" sizes")):
            return None
        return {name: rows[name].ravel() for name in first}, end

    def one_by_one(self, count: int) -> tuple[Columns, int]:
        columns: dict[str, list[float]] = {}
        at = self.at
        for row in range(count):
            for own in self.properties:
                size = 1
                if own.size_code:
                    size = int(struct.unpack_from(own.size_code, self.data, at)[0])
                    columns.setdefault(f"{own.name} sizes", []).append(size)
                    at += struct.calcsize(own.size_code)
                values = struct.unpack_from(f"{own.code[0]}{size}{own.code[1]}", self.data, at)
                columns.setdefault(own.name, []).extend(values)
                at += size * struct.calcsize(own.code)
            at = at if self.starts is None else int(self.starts[row + 1])
        return {name: np.array(values) for name, values in columns.items()}, at
