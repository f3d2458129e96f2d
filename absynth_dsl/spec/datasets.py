"""Labelled pictures that a scene takes in as they are."""

from dataclasses import dataclass, replace
from pathlib import Path
from statistics import median_low
from typing import TYPE_CHECKING, Literal, Self

import numpy as np
from pydantic import model_validator

from absynth_dsl.core.options import Section, option, refuse_changed
from absynth_dsl.system.defaults import MOST_FRAMES

if TYPE_CHECKING:  # a scene with no dataset is validated without OpenCV
    from absynth_dsl.dataset.formats.records import LabelledImages

REAL = "_real"  # the name under which the pictures of `real` are stored, which no split can have
LONGEST_SIDE = 1280


class Real(Section):
    """Photographs that are learned from. They are not exported, and never scored."""

    dataset: Path | None = option(None, "Labelled ones: a COCO file, YOLO `data.yaml`, BOP split or class folders.")
    images: int | None = option(None, "How many of those to take, at random; left out, all.", ge=1)
    share: float = option(0.2, "The fraction of the training examples that they make up, by repetition.", gt=0, lt=1)
    unlabelled: Path | None = option(None, "A folder of photographs or videos, or one video, for self-training.")
    most_unlabelled: int = option(MOST_FRAMES, "How many different ones are taken, evenly spread.", ge=1, le=100_000)
    teacher: Path | None = option(None, "A run whose model labels them; left out, the scene's own does.")

    @model_validator(mode="after")
    def _has_pictures(self) -> Self:
        if not (self.dataset or self.unlabelled):
            raise ValueError("give `dataset`, `unlabelled` or both")
        refuse_changed(self, ["images", "share"] * (not self.dataset), "is for `dataset`")
        refuse_changed(self, ["most_unlabelled", "teacher"] * (not self.unlabelled), "is for `unlabelled`")
        return self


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
