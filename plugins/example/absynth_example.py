"""A style, an augmentation, a layout and an exporter."""

import csv
import io
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from absynth_dsl.plugin import (
    Arrangement,
    Augmentation,
    Dataset,
    Exporter,
    Image,
    Layout,
    Length,
    Lines,
    Rng,
    Sample,
    SceneObjects,
    Share,
    Style,
    option,
    transforms,
)


class Pencil(Style):
    """Dark where a pixel is darker than those around it."""

    radius: float = option(3, "How far it looks, in pixels.", gt=0, le=50)

    def __call__(self, rgb: Image) -> Lines:
        import cv2

        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) + np.float32(1)
        return (255 * (grey / cv2.GaussianBlur(grey, (0, 0), self.radius)).clip(0, 1) ** 4).round().astype(np.uint8)


class Specks(Augmentation):
    """Black dots, as from dust."""

    share: Share = option({"uniform": [0, 0.01]}, "The fraction of pixels.")

    def __call__(self, sample: Sample, rng: Rng) -> Sample:
        image = sample.image.copy()
        image[rng.random(image.shape[:2]) < self.share.draw(rng)] = 0
        return sample.with_image(image)


class Row(Layout):
    """Objects stand upright in a row along X."""

    gap: Length = option(10, "Between two objects.")

    def __call__(self, objects: SceneObjects, rng: Rng) -> Arrangement:
        placed = []
        end = 0.0
        for item in objects.items:
            rotation = transforms.about_z(rng.uniform(0, 360)) @ item.upright()
            length = np.abs(rotation[0]) @ item.size_mm
            position = np.array([end + length / 2, 0, -item.lowest_mm(rotation)])
            placed.append((item, transforms.pose(rotation, position)))
            end += length + self.gap.draw(rng)
        return Arrangement(placed)


class Csv(Exporter):
    """A table of boxes for each split, beside the images."""

    delimiter: str = option(",", "Between two columns.", min_length=1, max_length=1)

    def __call__(self, dataset: Dataset) -> Iterator[tuple[str, Path | bytes]]:
        for split in dataset.scenes:
            table = csv.writer(text := io.StringIO(), delimiter=self.delimiter)
            table.writerow(["image", "class_id", "left", "top", "right", "bottom"])
            for view in dataset.views(split):
                name = f"{split}/{view.name}{view.image.suffix}"
                yield name, view.image
                found = dataset.instances(view)
                table.writerows(
                    [name, class_id, *box] for class_id, box in zip(found.classes, found.boxes, strict=True)
                )
            yield f"{split}.csv", text.getvalue().encode()
