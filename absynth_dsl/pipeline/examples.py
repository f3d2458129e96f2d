"""The stored views as a trainer's examples."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from absynth_dsl import images
from absynth_dsl.arrays import Array, Image, Rng
from absynth_dsl.dataset.annotations import Annotation, Dataset
from absynth_dsl.dataset.store import View
from absynth_dsl.dataset.styling import Styling
from absynth_dsl.errors import AbsynthError
from absynth_dsl.frame import Box, Frame
from absynth_dsl.geometry.store import MeshStore
from absynth_dsl.motion import CROP_MARGIN, Motion, around
from absynth_dsl.names import spellings
from absynth_dsl.pipeline.passes import frame_with
from absynth_dsl.plugin import Drawn, Example, Goal

MARGIN_JITTER = 0.08  # a user's crops are not cut as evenly as ours


@dataclass(frozen=True)
class Examples:
    dataset: Dataset
    styling: Styling
    goal: Goal

    @cached_property
    def _part_ids(self) -> dict[str, int]:
        ids = {part: place for place, part in enumerate(self.dataset.class_map.class_of)}
        return {name: ids[part] for name, part in spellings(self.dataset.class_of, ids).items()}

    def of(self, views: Iterable[View]) -> Iterator[Example]:
        for view in (view.unmoved for view in views):
            annotations = self.dataset.annotations(view)
            if self.goal.task == "segment" and not all(annotation.label.has_mask for annotation in annotations):
                raise AbsynthError(
                    "`task: segment` needs a mask for each label, but a `dataset` has only a box for one"
                )
            if self.goal.task == "detect" and not self.styling.augmentations:  # so the labels need not stay in memory
                yield Example(
                    _edges(annotations), _classes(annotations), partial(_read, view.image), self._parts(annotations)
                )
            elif self.goal.task != "classify":
                yield self._example(annotations, _edges(annotations), partial(self._view, view))
            elif self.goal.crops:
                yield from (self._example([a], _edges([]), partial(self._crop, view, a)) for a in annotations)
            elif len({annotation.class_id for annotation in annotations}) == 1:
                yield self._example(annotations[:1], _edges([]), partial(self._crop, view, annotations[0]))

    def _parts(self, annotations: Sequence[Annotation]) -> Array:
        return np.array([self._part_ids.get(annotation.label.part, -1) for annotation in annotations], np.int64)

    def _example(self, annotations: Sequence[Annotation], boxes: Array, drawn: partial[Drawn]) -> Example:
        draw = partial(_image, partial(drawn, self.styling.unmoving()))
        return Example(boxes, _classes(annotations), draw, self._parts(annotations), partial(drawn, self.styling))

    def _frame(self, view: View, styling: Styling) -> Frame:
        return frame_with(view, styling.passes, MeshStore.of_run(self.dataset.root))

    def _view(self, view: View, styling: Styling, rng: Rng) -> Drawn:
        stored = view.drawing if self.styling.baked().augmentations else view.image
        sample = styling(self._frame(view, styling), rng, _read(stored, rng) if stored else None)
        annotations, instances = self.dataset.annotations(sample.frame), None
        if self.goal.task == "segment":
            places = np.zeros(2**16, np.uint16)
            places[[annotation.label.instance for annotation in annotations]] = np.arange(len(annotations)) + 1
            instances = places[sample.frame.instance]
        return Drawn(sample.image, _edges(annotations), _classes(annotations), instances)

    def _crop(self, view: View, annotation: Annotation, styling: Styling, rng: Rng) -> Drawn:
        """Cut and resized before the style, as a user's crop is in `predict`."""
        window: Box = 0, 0, view.width, view.height
        if self.goal.crops:
            window = around(
                annotation.box, view.width, view.height, CROP_MARGIN + rng.uniform(-1, 1, 4) * MARGIN_JITTER
            )
        motion = Motion(window=window, size=images.fitted(*window[2:], self.goal.side_px))
        if styling.augmentations:
            image = styling(motion.frame(self._frame(view, styling)), rng).image
        else:
            image = styling.style(motion.image(view.rgb()))
        return Drawn(image, _edges([]), _classes([annotation]))


def mixed(rendered: list[Example], real: list[Example], share: float) -> list[Example]:
    """The real ones come first, each at least once."""
    wanted = max(len(real), round(len(rendered) * share / (1 - share)))
    return [real[place % len(real)] for place in range(wanted)] + rendered


def _read(path: Path, rng: Rng) -> Image:
    return images.decode(path.read_bytes())


def _image(drawn: partial[Drawn], rng: Rng) -> Image:
    return drawn(rng).image


def _edges(annotations: Sequence[Annotation]) -> Array:
    boxes = np.array([annotation.box for annotation in annotations], np.float32).reshape(-1, 4)
    boxes[:, 2:] += boxes[:, :2]
    return boxes


def _classes(annotations: Sequence[Annotation]) -> Array:
    return np.array([annotation.class_id for annotation in annotations], np.int64)
