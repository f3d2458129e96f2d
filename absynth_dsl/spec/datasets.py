"""Labelled pictures that a scene takes in as they are."""

from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median_low
from typing import TYPE_CHECKING, Literal

import numpy as np
from pydantic import Field

from absynth_dsl.core.options import Section, option

if TYPE_CHECKING:  # a scene with no dataset is validated without OpenCV
    from absynth_dsl.dataset.formats.records import LabelledImages

REAL = "_real"  # the name under which the pictures of `real` are stored, which no split can have
LONGEST_SIDE = 1280


class Real(Section):
    """Labelled photographs that are mixed into training. They are not exported, and never scored."""

    dataset: Path = Field(description="A COCO file, YOLO `data.yaml`, BOP split or folder of class folders.")
    images: int | None = option(None, "How many to take, at random; left out, all.", ge=1)
    share: float = option(0.2, "The fraction of the training examples that they make up, by repetition.", gt=0, lt=1)


@dataclass(frozen=True)
class Imported:
    """A split that is read, not rendered."""

    labelled: "LabelledImages"
    long_side_px: int  # which its pictures are brought to
    deep: tuple[Path, ...]  # those of more than 8 bits


def read(
    path: Path, boxes: Literal["visible", "amodal"], split: str, most: int | None, seed: int, side: int | None
) -> Imported:
    """Without a `side`, the pictures' usual one is taken."""
    from absynth_dsl.dataset.formats.read import read_labelled

    found = read_labelled(path, boxes, split)
    chosen = sorted(np.random.default_rng(seed).permutation(len(found.photos))[:most])
    labelled = replace(found, photos=tuple(found.photos[index] for index in chosen))
    headers = labelled.headers()
    usual = min(LONGEST_SIDE, median_low(max(header.size) for header in headers[:: len(headers) // 100 + 1]))
    deep = tuple(photo.path for photo, header in zip(labelled.photos, headers, strict=True) if header.deep)
    return Imported(labelled, side or usual, deep)
