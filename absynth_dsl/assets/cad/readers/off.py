"""OFF and COFF."""

import re
from pathlib import Path

import numpy as np

from absynth_dsl.assets.cad.assembly import GREY, Assembly, Body, Surface, as_bytes
from absynth_dsl.assets.cad.polygons import triangulate
from absynth_dsl.assets.cad.readers.text import content_of, table


def read(path: Path) -> Assembly:
    text = re.sub(rb"#[^\r\n]*", b"", content_of(path))
    if not (keyword := re.match(rb"\s*(?:ST)?(C?)(N?)OFF", text)):
        raise ValueError("it does not start with OFF")
    counts, *rows = filter(bytes.strip, text[keyword.end() :].splitlines())
    points, polygons = map(int, counts.split()[:2])
    if len(rows) < points + polygons:
        raise ValueError("it is cut short")
    vertices = table(rows[:points], 3)
    faces = [row.split() for row in rows[points : points + polygons]]
    sizes = np.array([int(face[0]) for face in faces], int)
    indices = np.array(
        [int(index) for face, size in zip(faces, sizes, strict=True) for index in face[1 : size + 1]], int
    )
    corners, polygon = triangulate(vertices, indices, sizes)

    colors = None
    tails = [face[size + 1 : size + 4] for face, size in zip(faces, sizes, strict=True)]
    if (tinted := np.array([len(tail) == 3 for tail in tails])).any():
        by_face = np.full((polygons, 3), GREY, np.uint8)
        by_face[tinted] = as_bytes(np.array([tail for tail in tails if len(tail) == 3], float))
        colors = by_face[polygon, None].repeat(3, axis=1)
    elif keyword[1] and len(rows[0].split()) >= (columns := 9 if keyword[2] else 6):
        colors = as_bytes(table(rows[:points], columns)[:, -3:])[indices[corners]]
    return Assembly([Body("", Surface(vertices[indices[corners]], colors))])
