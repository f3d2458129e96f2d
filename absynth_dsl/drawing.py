"""Pictures for people: boxes with their captions, and contact sheets."""

import colorsys
from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np
from PIL import Image as Pillow
from PIL import ImageColor, ImageDraw, ImageFont

from absynth_dsl import images, masks
from absynth_dsl.arrays import Image

Caption = tuple[Sequence[float], int, str]
"""A box as x, y, width and height, the class that colours it, and its text."""


class Found(Protocol):
    @property
    def class_name(self) -> str: ...
    @property
    def score(self) -> float: ...
    @property
    def bbox(self) -> Sequence[float]: ...
    @property
    def segmentation(self) -> masks.Rle | None: ...
    @property
    def part(self) -> str | None: ...


def class_color(class_id: int) -> str:
    red, green, blue = colorsys.hsv_to_rgb(class_id * 0.618034 % 1, 0.7, 1)
    return f"#{round(255 * red):02x}{round(255 * green):02x}{round(255 * blue):02x}"


def with_boxes(image: Image, boxes: Iterable[Caption]) -> Image:
    picture = Pillow.fromarray(images.as_rgb(image))
    pen, unit = ImageDraw.Draw(picture), max(1, max(picture.size) / 640)
    font = ImageFont.load_default(12 * unit)
    for (x, y, width, height), class_id, text in boxes:
        color, corner = class_color(class_id), (x + unit, max(0, y - 14 * unit))
        pen.rectangle((x, y, x + max(0, width - 1), y + max(0, height - 1)), outline=color, width=round(2 * unit))
        pen.rectangle((x, corner[1], pen.textbbox(corner, text, font)[2] + unit, corner[1] + 14 * unit), color)
        pen.text(corner, text, "black", font)
    return np.asarray(picture)


def captions(detections: Sequence[Found], classes: Sequence[str]) -> list[Caption]:
    """The best is last, so that it is drawn on top."""
    return [(d.bbox, classes.index(d.class_name), f"{d.part or d.class_name} {d.score:.2f}") for d in detections[::-1]]


def with_detections(image: Image, detections: Sequence[Found], classes: Sequence[str]) -> Image:
    tinted = images.as_rgb(image).copy()
    for found in detections:
        if found.segmentation:
            inside = masks.decode(found.segmentation["counts"], *tinted.shape[:2]) > 0
            color = np.array(ImageColor.getrgb(class_color(classes.index(found.class_name))), np.uint8)
            tinted[inside] = tinted[inside] // 2 + color // 2
    return with_boxes(tinted, captions(detections, classes))


def contact_sheet(rows: Sequence[Sequence[tuple[str, Image]]], side: int = 480) -> Image:
    """Rows of titled pictures."""
    tiles = [[(title, images.resize_long_side(images.as_rgb(image), side)) for title, image in row] for row in rows]
    width, height = np.max([tile.shape[1::-1] for row in tiles for _, tile in row], axis=0) + np.array([8, 28])
    sheet = Pillow.new("RGB", (width * max(map(len, rows)) + 8, height * len(rows) + 8), "#e8e8e8")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(15)
    for y, row in enumerate(tiles):
        for x, (title, tile) in enumerate(row):
            pen.text((x * width + 8, y * height + 7), title, "black", font)
            sheet.paste(Pillow.fromarray(tile), (x * width + 8, y * height + 28))
    return np.asarray(sheet)
