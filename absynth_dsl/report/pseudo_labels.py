"""What the report shows of a teacher's labels."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.dataset.formats.records import LabelledImage
from absynth_dsl.imaging.drawing import Figure
from absynth_dsl.imaging.photos import read_photo
from absynth_dsl.report.gallery import as_svg

SHOWN = 9


@dataclass(frozen=True)
class Taught:
    photos: Sequence[LabelledImage]
    sure: Counter[str]  # labels, by class
    unsure: Counter[str]
    why_unused: str | None

    def figures(self, classes: ClassIndex) -> list[dict[str, Any]]:
        rows = np.unique(np.linspace(0, len(self.photos) - 1, SHOWN).round().astype(int))
        return [as_svg(_figure(self.photos[row], classes)) for row in rows]


def _figure(photo: LabelledImage, classes: ClassIndex) -> Figure:
    labels = classes.instances(photo.annotations)
    captions = [
        "unsure" if unsure else name for unsure, name in zip(labels.ignored, classes.captions(labels), strict=True)
    ]
    return Figure(photo.path.name, read_photo(photo.path), labels, captions)
