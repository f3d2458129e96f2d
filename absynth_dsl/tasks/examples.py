"""Stored views as what a trainer draws its samples from."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.core import Frame, Image, Instances, Rng
from absynth_dsl.dataset.dataset import Dataset
from absynth_dsl.dataset.store import View
from absynth_dsl.dataset.styling import Styling
from absynth_dsl.imaging import codecs
from absynth_dsl.kinds import Drawn, Example, Sample
from absynth_dsl.tasks.passes import frame_with

type Sampler = Callable[[Styling, Rng], Drawn]


@dataclass(frozen=True)
class ExampleSource:
    dataset: Dataset
    styling: Styling

    def labels(self, view: View | Frame) -> Instances:
        found = self.dataset.instances(view)
        return replace(found, boxes=found.boxes.astype(np.float32))

    def frame(self, view: View, styling: Styling) -> Frame:
        return frame_with(view, styling.passes, MeshStore.of_run(self.dataset.root))

    def augmented(self, view: View, styling: Styling, rng: Rng) -> Sample:
        stored = view.drawing if self.styling.baked().augmentations else view.image
        return styling(self.frame(view, styling), rng, read_image(stored, rng) if stored else None)

    def example(self, labels: Instances, sampler: Sampler) -> Example:
        draw = partial(_image, sampler, self.styling.unmoving())
        return Example(labels.boxes, labels.classes, draw, parts=labels.parts, sampler=partial(sampler, self.styling))


def read_image(path: Path, rng: Rng) -> Image:
    return codecs.decode(path.read_bytes())


def _image(sampler: Sampler, styling: Styling, rng: Rng) -> Image:
    return sampler(styling, rng).image
