"""Pictures for people: boxes with their captions, and contact sheets."""

import colorsys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from PIL import Image as Pillow
from PIL import ImageColor, ImageDraw, ImageFont

from absynth_dsl.core import Array, Image, Instances, boxes
from absynth_dsl.imaging import images, masks


def class_color(class_id: int) -> str:
    red, green, blue = colorsys.hsv_to_rgb(class_id * 0.618034 % 1, 0.7, 1)
    return f"#{round(255 * red):02x}{round(255 * green):02x}{round(255 * blue):02x}"


@dataclass(frozen=True)
class Figure:
    """An image with instances to show on it, each with a caption."""

    title: str
    image: Image
    instances: Instances = field(default=Instances(np.empty((0, 4)), np.empty(0, int)))
    captions: Sequence[str] = ()

    def boxes(self) -> list[tuple[list[float], str, str]]:
        """Each as x, y, width and height, with its colour and its caption. The first is last, so that it is on top."""
        rows = boxes.to_xywh(self.instances.boxes).round(2).tolist()
        return list(zip(rows, map(class_color, self.instances.classes), self.captions, strict=True))[::-1]

    def masks(self) -> Iterator[tuple[Array, str]]:
        rles = () if self.instances.rles is None else self.instances.rles
        for rle, class_id in zip(rles, self.instances.classes, strict=False):
            if rle:
                yield masks.decode(rle["counts"], *self.image.shape[:2]), class_color(class_id)

    def drawn(self) -> Image:
        tinted = images.as_rgb(self.image).copy()
        for mask, color in self.masks():
            inside = mask > 0
            tinted[inside] = tinted[inside] // 2 + np.array(ImageColor.getrgb(color), np.uint8) // 2
        pen = ImageDraw.Draw(picture := Pillow.fromarray(tinted))
        unit = max(1, max(picture.size) / 640)
        font = ImageFont.load_default(12 * unit)
        for (x, y, width, height), color, text in self.boxes():
            corner = x + unit, max(0, y - 14 * unit)
            pen.rectangle((x, y, x + max(0, width - 1), y + max(0, height - 1)), outline=color, width=round(2 * unit))
            pen.rectangle((x, corner[1], pen.textbbox(corner, text, font)[2] + unit, corner[1] + 14 * unit), color)
            pen.text(corner, text, "black", font)
        return np.asarray(picture)


def contact_sheet(rows: Sequence[Sequence[tuple[str, Image]]], side: int = 480) -> Image:
    """Rows of titled pictures."""
    tiles = [[(title, images.resize_long_side(images.as_rgb(image), side)) for title, image in row] for row in rows]
    width, height = np.max([tile.shape[1::-1] for row in tiles for _, tile in row], axis=0) + np.array([8, 28])
    sheet = Pillow.new("RGB", (width * max(map(len, rows)) + 8, height * len(rows) + 8), "#e8e8e8")
    pen = ImageDraw.Draw(sheet)
    font = ImageFont.load_default(15)
    for y, row in enumerate(tiles):
        for x, (title, tile) in enumerate(row):
            pen.text((x * width + 8, y * height + 7), title, "black", font)
            sheet.paste(Pillow.fromarray(tile), (x * width + 8, y * height + 28))
    return np.asarray(sheet)
