"""STL, binary or text."""

import re
from pathlib import Path

import numpy as np
from trimesh.util import unique_name

from absynth_dsl.assets.cad.assembly import Assembly, Body, Surface, limit_triangles
from absynth_dsl.assets.cad.readers.text import content_of, name_of, table

HEADER = 84
FACET = np.dtype([("normal", "<f4", 3), ("corners", "<f4", (3, 3)), ("attributes", "<u2")])


def read(path: Path) -> Assembly:
    """A binary file may start with `solid` too, but its count of triangles has a zero byte."""
    content = content_of(path)
    return _binary(path.read_bytes()) if b"\0" in content[HEADER - 4 : HEADER] else _text(content)


def _binary(content: bytes) -> Assembly:
    stated = int.from_bytes(content[HEADER - 4 : HEADER], "little")
    there = (len(content) - HEADER) // FACET.itemsize
    if stated > there:
        raise ValueError(f"it is cut short, with {there:,} of its {stated:,} triangles")
    if (len(content) - HEADER) % FACET.itemsize:  # padding follows; otherwise the count may be the one at error
        there = stated
    limit_triangles(there)
    return Assembly([Body("", Surface(np.frombuffer(content, FACET, there, HEADER)["corners"].astype(float)))])


def _text(content: bytes) -> Assembly:
    if not re.search(rb"(?i)end[ \t]*(facet|solid[^\r\n]*)[\s\0\x1a]*$", content[-2000:].rstrip()):
        raise ValueError("it is no STL file, or is cut short")
    _, *pieces = re.split(rb"(?i)[\r\n][ \t]*solid([^\r\n]*)", b"\n" + content)
    solids: dict[str, Surface] = {}
    for name, text in zip(pieces[::2] or [b""], pieces[1::2] or [content], strict=True):
        corners = table(re.findall(rb"(?i)[\r\n][ \t]*vertex[ \t]+([^\r\n]+)", text), 3)
        solids[unique_name(name_of(name), solids)] = Surface(corners.reshape(-1, 3, 3))
    return Assembly([Body(name, surface) for name, surface in solids.items()])
