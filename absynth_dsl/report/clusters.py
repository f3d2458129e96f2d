"""Pictures of a clustering."""

import json
from collections.abc import Mapping, Sequence

import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.core import Array, Image
from absynth_dsl.dataset.class_map import ClassMap
from absynth_dsl.imaging import codecs, drawing, images
from absynth_dsl.kinds import Grouping
from absynth_dsl.system.files import Files

PICTURES = {
    "groups": "The classes, each in a frame",
    "nearest": "Each part beside its nearest look-alike, with their similarity",
    "similarity": "Similarity: darker is more alike",
    "embedding": "The parts in two dimensions, coloured by class",
}
TILE, ROW = 112, 10  # a thumbnail's side, and how many are in a row


def cluster_files(meshes: Mapping[str, Mesh], classes: ClassMap, grouping: Grouping) -> Files:
    from absynth_dsl.engines.portrait import thumbnail

    parts = list(meshes)
    thumbnails = {part: thumbnail(mesh, TILE) for part, mesh in meshes.items()}
    colors = {part: drawing.class_color(index) for part, index in classes.class_of.items()}
    groups = sorted(classes.classes.values(), key=len, reverse=True)
    pictures = {"groups": _framed([[(part, part) for part in group] for group in groups], thumbnails, colors)}
    if grouping.similarity is not None and len(parts) > 1:
        others = np.where(np.eye(len(parts), dtype=bool), -np.inf, grouping.similarity)
        nearest = {a: (parts[row.argmax()], round(float(row.max()), 3)) for a, row in zip(parts, others, strict=True)}
        pairs = sorted(nearest.items(), key=lambda pair: -pair[1][1])
        pictures["nearest"] = _framed([[(a, a), (b, f"{s:.2f} {b}")] for a, (b, s) in pairs], thumbnails, colors)
        order = [parts.index(part) for group in groups for part in group]
        pictures["similarity"] = _matrix(grouping.similarity[np.ix_(order, order)], [parts[index] for index in order])
        rows = {part: {"part": other, "similarity": value} for part, (other, value) in nearest.items()}
        yield "clusters/nearest.json", [json.dumps(rows, indent=1, ensure_ascii=False)]
    if grouping.coordinates is not None:
        pictures["embedding"] = _scatter(grouping.coordinates, parts, colors)
    yield from ((f"clusters/{name}.png", codecs.encode(picture)) for name, picture in pictures.items())


def _page(width: int, height: int) -> tuple[Pillow.Image, ImageDraw.ImageDraw]:
    pen = ImageDraw.Draw(page := Pillow.new("RGB", (width, height), "white"))
    pen.font = ImageFont.load_default(12)
    return page, pen


def _framed(
    groups: Sequence[Sequence[tuple[str, str]]], tiles: Mapping[str, Image], colors: Mapping[str, str]
) -> Image:
    """Each group is of parts with their captions. One that is longer than a row goes on in the next."""
    width = ROW * (TILE + 10)
    height = TILE + 32
    placed = []
    x = 0
    y = 0
    for piece in (group[start : start + ROW] for group in groups for start in range(0, len(group), ROW)):
        x, y = (x, y) if x + len(piece) * TILE + 10 <= width else (0, y + height)
        placed.append((piece, x + 4, y + 4))
        x += len(piece) * TILE + 10
    page, pen = _page(width, y + height)
    for piece, x, y in placed:
        for index, (part, caption) in enumerate(piece):
            page.paste(Pillow.fromarray(tiles[part]), (x + index * TILE, y + 2))
            pen.text((x + index * TILE + 5, y + TILE + 4), caption[:18], "black")
        pen.rectangle((x, y, x + len(piece) * TILE, y + height - 10), outline=colors[piece[0][0]], width=2)
    return np.asarray(page)


def _matrix(similarity: Array, parts: Sequence[str]) -> Image:
    cell = int(np.clip(900 // len(parts), 1, 28))
    margin, side = 130 * (cell >= 12), cell * len(parts)
    fractions = (similarity - similarity.min()) / max(np.ptp(similarity), 1e-9)
    cells = (255 - fractions[..., None] ** 2 * [235, 190, 90]).astype(np.uint8)
    page, _ = _page(margin + side, margin + side)
    page.paste(Pillow.fromarray(images.resize_exactly(cells, side, side)), (margin, margin))
    if margin:
        names, pen = _page(margin, side)
        for index, part in enumerate(parts):
            pen.text((4, (index + 0.5) * cell), part[:20], "black", anchor="lm")
        page.paste(names, (0, margin))
        page.paste(names.rotate(90, expand=True), (margin, 0))
    return np.asarray(page)


def _scatter(coordinates: Array, parts: Sequence[str], colors: Mapping[str, str]) -> Image:
    page, pen = _page(860, 640)
    points = (coordinates - coordinates.min(0)) / np.ptp(coordinates, axis=0).clip(1e-9) * [720, 600] + 20
    for part, (x, y) in zip(parts, points.tolist(), strict=True):
        pen.circle((x, y), 5, colors[part], "black")
        if len(parts) <= 80:
            pen.text((x + 8, y), part[:18], "black", anchor="lm")
    return np.asarray(page)
