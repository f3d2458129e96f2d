"""The dataset as exports, training and the report see it: stored labels under one class map and one threshold."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from absynth_dsl import masks
from absynth_dsl.arrays import Array
from absynth_dsl.dataset.class_map import ClassMap
from absynth_dsl.dataset.store import SceneFolder, View
from absynth_dsl.frame import Box, Frame, Label
from absynth_dsl.spec.scene import Labels


@dataclass(frozen=True)
class Annotation:
    class_id: int  # from 0
    box: Box  # of the kind that the scene asks for, within the image
    label: Label


def mask(rle: str, view: View) -> Array:
    """(H, W) uint8, 1 on the instance."""
    return np.ascontiguousarray(masks.decode(rle, view.height, view.width))


def is_tiny(label: Label, rule: Labels) -> bool:
    """What someone has labelled in a photograph stays, however small."""
    return label.pixels_visible < rule.min_pixels and label.camera_from_part is not None


def annotate(view: View | Frame, class_of: Mapping[str, int], rule: Labels, crowds: bool = False) -> list[Annotation]:
    height, width = (view.height, view.width) if isinstance(view, View) else view.instance.shape
    kept = []
    for label in view.labels:
        shown = label.visible_fraction >= rule.min_visibility and not is_tiny(label, rule)
        if shown and label.part in class_of and (crowds or not label.crowd):
            x, y, w, h = label.box_amodal if rule.boxes == "amodal" else label.box_visible
            left, top = max(x, 0), max(y, 0)
            box = left, top, min(x + w, width) - left, min(y + h, height) - top
            kept.append(Annotation(class_of[label.part], box, label))
    return kept


@dataclass(frozen=True)
class Dataset:
    root: Path
    scenes: Mapping[str, int]  # how many each split has
    class_map: ClassMap
    class_of: Mapping[str, int]  # for each name that a label may have
    rule: Labels
    meshes: Mapping[str, Path]  # of each part

    def views(self, split: str, scenes: Iterable[int] | None = None) -> Iterator[View]:
        for index in range(self.scenes[split]) if scenes is None else scenes:
            yield from SceneFolder(self.root, split, index).views()

    def samples(self, split: str) -> list[View]:
        """A few views to show, each of another scene."""
        return [next(SceneFolder(self.root, split, index).views()) for index in range(min(4, self.scenes[split]))]

    def annotations(self, view: View | Frame, crowds: bool = False) -> list[Annotation]:
        return annotate(view, self.class_of, self.rule, crowds)
