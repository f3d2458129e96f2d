"""The examples of a run: its train split, mixed with the photographs of `real`."""

from collections.abc import Iterable
from dataclasses import replace

from absynth_dsl.dataset.store import View
from absynth_dsl.errors import AbsynthError
from absynth_dsl.kinds import Example
from absynth_dsl.pipeline.context import Context
from absynth_dsl.spec.datasets import REAL
from absynth_dsl.tasks.base import Task
from absynth_dsl.tasks.classify import MIXED_VIEWS
from absynth_dsl.tasks.examples import ExampleSource


def training_examples(run: Context, task: Task) -> tuple[list[Example], set[str]]:
    """Also the fingerprints of the photographs among them."""
    spec = run.spec
    dataset = run.dataset
    photos: set[str] = set()

    def examples(split: str, views: Iterable[View]) -> list[Example]:
        source = ExampleSource(dataset, spec.styling(split))
        rest = source.styling.after_baked() if task.has_boxes else None  # a classifier's crops are styled singly
        made: list[Example] = []
        for view in views:
            fresh = task.examples(source, view.unmoved)
            if rest is not None:
                stored = task.examples(ExampleSource(dataset, rest), view)
                fresh = (replace(own, baked=baked) for own, baked in zip(fresh, stored, strict=True))
            made += fresh
            photos.update(filter(None, [view.photo]))
        return made

    images = run.statistics["train"].images
    views: Iterable[View] = dataset.views("train")
    if "train" in spec.imported:  # a dataset is often sorted by class, and a trainer may hold out the last examples
        views = sorted(views, key=lambda view: str(view.photo))
    rendered = examples("train", views)
    if task.needs_one_class and len(rendered) < images / 2:
        raise AbsynthError(MIXED_VIEWS)
    if not any(len(example.classes) for example in rendered):
        raise AbsynthError("no part is labelled in any training view; look at the scene with `absynth preview`")
    if not (spec.scene.real and spec.scene.real.dataset):
        return rendered, photos
    if not (real := examples(REAL, dataset.views(REAL, range(run.sources[REAL].scenes)))):
        raise AbsynthError("no picture of `real` has a label that this task can use")
    wanted = max(len(real), round(len(rendered) * spec.scene.real.share / (1 - spec.scene.real.share)))
    return [real[index % len(real)] for index in range(wanted)] + rendered, photos
