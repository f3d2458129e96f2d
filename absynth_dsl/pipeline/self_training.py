"""The examples that a model goes on learning from: pseudo-labelled photographs, renders on their backgrounds, and some
of what it first learned from."""

import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from absynth_dsl.core import Frame, Image, Label, Rng, boxes
from absynth_dsl.dataset.formats.records import LabelledImage
from absynth_dsl.dataset.store import SceneFolder, View
from absynth_dsl.dataset.styling import Styling
from absynth_dsl.imaging import codecs, crops, images
from absynth_dsl.imaging.erasing import erased
from absynth_dsl.kinds import Augmentation, Example, Sample
from absynth_dsl.pipeline.context import Context
from absynth_dsl.pipeline.pseudo_labels import PseudoLabels, shares_of
from absynth_dsl.spec.datasets import REAL
from absynth_dsl.system import files
from absynth_dsl.tasks.base import Task
from absynth_dsl.tasks.examples import ExampleSource
from absynth_dsl.workers.splits import ImportedSplit

EFFORT = 1 / 3  # of the first training's examples and time
PHOTOGRAPHS, PASTED = 0.5, 0.25  # of the examples
LEAST_CLEAR = 0.6  # of a photograph, for it to be a background


class Jitter(Augmentation):
    """A student that saw just what its teacher did would only repeat it."""

    def __call__(self, sample: Sample, rng: Rng) -> Sample:
        if sample.style.styles:
            return sample
        gains = np.exp(rng.uniform(-0.4, 0.3) + rng.uniform(-0.1, 0.1, 3))
        levels = 255 * (np.arange(256)[:, None] / 255) ** np.exp(rng.uniform(-0.3, 0.3)) * gains
        image = cv2.LUT(sample.image, levels.clip(0, 255).astype(np.uint8)[None])
        return sample.with_image(
            cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 1.2)) if rng.random() < 0.4 else image
        )


@dataclass(frozen=True)
class OnBackgrounds(ExampleSource):
    """The labelled parts of a render, pasted onto a photograph whose own are erased."""

    backgrounds: Sequence[Path]

    def augmented(self, view: View, styling: Styling, rng: Rng) -> Sample:
        frame = self.frame(view, styling)
        background = codecs.decode(self.backgrounds[int(rng.integers(len(self.backgrounds)))].read_bytes())
        return styling(replace(frame, rgb=_pasted(frame, background, rng), jpeg=None), rng)


def _pasted(frame: Frame, background: Image, rng: Rng) -> Image:
    size = images.size_of(background)
    window = np.ceil(np.multiply(frame.size, (size / frame.size).min() * rng.uniform(0.7, 1))).astype(int).clip(1, size)
    x, y = rng.integers(size - window + 1)
    background = images.resize(crops.cut(background, (x, y, *window)), *frame.size)
    opacity = cv2.GaussianBlur((frame.instance > 0).astype(np.float32), (3, 3), 0.6)
    return cv2.blendLinear(frame.rgb, background, opacity, 1 - opacity)


@contextmanager
def examples(run: Context, task: Task, first: Sequence[Example]) -> Iterator[list[Example]]:
    """They last as long as the block. `first` are those of the first training."""
    styling = run.spec.styling(REAL)
    jittered = Styling(styling.style, [*styling.augmentations, Jitter(bake=False)])
    rng = np.random.default_rng(run.spec.scene.seed)
    with tempfile.TemporaryDirectory(prefix="absynth-") as scratch:
        views = list(_stored(run, photos := PseudoLabels(run.root).photos, Path(scratch)))

        def one_pass() -> Iterator[Example]:
            for view, photo in zip(views, photos, strict=True):
                yield from task.examples(ExampleSource(run.dataset, jittered), _renamed(view.unmoved, photo, rng))

        real = list(one_pass())
        total = max(EFFORT * len(first), len(real) / PHOTOGRAPHS)
        while real and len(real) < PHOTOGRAPHS * total:
            real += one_pass()
        pasted: list[Example] = []
        if "train" in run.spec.splits and task.has_boxes and (backgrounds := list(_backgrounds(views, Path(scratch)))):
            source = OnBackgrounds(run.dataset, jittered, backgrounds)
            for view in run.dataset.views("train", rng.permutation(run.dataset.scenes["train"]).tolist()):
                if len(pasted) >= PASTED * total:
                    break
                pasted += task.examples(source, view.unmoved)
        repeated = real[: round(PHOTOGRAPHS * total)]
        rows = np.sort(rng.permutation(len(first))[: round(total) - len(repeated) - len(pasted)])
        yield [*repeated, *pasted, *(first[row] for row in rows)]


def _renamed(view: View, photo: LabelledImage, rng: Rng) -> View:
    """With each class drawn by the teacher's `class_scores`, which gives any trainer soft labels over its passes."""

    def drawn(label: Label) -> Label:
        names, shares = zip(*shares_of(photo.annotations[label.instance - 1]).items(), strict=True)
        return label.model_copy(update={"part": names[rng.choice(len(names), p=np.divide(shares, sum(shares)))]})

    return replace(view, labels=tuple(map(drawn, view.labels)))


def _stored(run: Context, photos: tuple[LabelledImage, ...], scratch: Path) -> Iterator[View]:
    source = ImportedSplit.of(run.spec, REAL, scratch, photos, run.spec.long_side_px)
    source = replace(source, erase_ignored=True)
    for index in range(source.scenes):
        source.generate("pseudo-labelled", "styled", index)
        yield from SceneFolder(scratch, REAL, index).views()


def _backgrounds(views: Sequence[View], scratch: Path) -> Iterator[Path]:
    for view in (own.unmoved for own in views):
        frame = view.frame(())
        if (frame.instance == 0).mean() >= LEAST_CLEAR:
            edges = boxes.from_xywh([label.box_visible for label in view.labels])
            files.write(
                path := scratch / f"{view.name}.jpg", codecs.encode(erased(frame.rgb, edges, edges[:0]), ".jpg", 95)
            )
            yield path
