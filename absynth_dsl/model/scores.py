"""COCO's measures, by its own definition."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np

from absynth_dsl.frame import Box
from absynth_dsl.job import Record
from absynth_dsl.labelled import Truth
from absynth_dsl.model.model import Detection

COCO_DETECTIONS = 100  # of a class in an image, which are scored; or twice the labels of the fullest image


class ClassScores(Record):
    instances: int
    ap: float
    ap50: float
    ap75: float
    recall: float  # at an IoU of 0.5, with detections of any score


class Scores(ClassScores):
    """COCO's measures of boxes, over the classes that have instances."""

    images: int
    per_class: dict[str, ClassScores]
    masks: "Scores | None" = None  # the same of masks, if the model and the labels both have them

    def summary(self) -> str:
        masks = f"; masks: AP {self.masks.ap:.3f}, AP50 {self.masks.ap50:.3f}" if self.masks else ""
        return f"AP {self.ap:.3f}, AP50 {self.ap50:.3f} on {self.images} images{masks}"


class ClassAccuracy(Record):
    instances: int
    top1: float
    top5: float


class Accuracy(ClassAccuracy):
    """A classifier's, over all the images or crops that it was shown."""

    per_class: dict[str, ClassAccuracy]

    def summary(self) -> str:
        return f"top-1 {self.top1:.3f}, top-5 {self.top5:.3f} on {self.instances} images"


Confusion: TypeAlias = dict[str, dict[str, int]]
"""Counts by true class and then by predicted class; `(nothing)` stands for neither."""


@dataclass(frozen=True)
class Trial:
    """What is in a picture, or in a `window` of it, and what the model found there."""

    source: str
    truths: list[Truth]
    found: list[Detection]
    window: Box | None = None


class Validation(Record):
    """`scores.json`, by split."""

    scores: dict[str, Scores | Accuracy]
    samples: dict[str, dict[str, list[Detection]]]  # the detections in the views that the report shows
    confusion: dict[str, Confusion] = {}  # noqa: RUF012
    worst: dict[str, list[Trial]] = {}  # noqa: RUF012


def accuracy(trials: Sequence[Trial]) -> Accuracy:
    def of(some: Sequence[Trial]) -> dict[str, Any]:
        hits = [[found.class_name == trial.truths[0].class_name for found in trial.found] for trial in some]
        shares = {f"top{k}": sum(any(hit[:k]) for hit in hits) / max(1, len(hits)) for k in (1, 5)}
        return {"instances": len(some)} | shares

    by_class: dict[str, list[Trial]] = {}
    for trial in trials:
        by_class.setdefault(trial.truths[0].class_name, []).append(trial)
    return Accuracy(per_class={name: ClassAccuracy(**of(by_class[name])) for name in sorted(by_class)}, **of(trials))


def score(
    truths: Sequence[Sequence[Truth]], detections: Sequence[Sequence[Detection]], of: Literal["bbox", "segm"] = "bbox"
) -> Scores:
    """Each argument has a list for each image. Classes are matched by name."""
    from faster_coco_eval import COCO, COCOeval_faster

    counts: dict[str, int] = {}
    for truth in (truth for image in truths for truth in image if not truth.ignored):
        counts[truth.class_name] = counts.get(truth.class_name, 0) + 1
    ids = {name: number for number, name in enumerate(sorted(counts), 1)}

    def as_coco(by_image: Sequence[Sequence[Truth | Detection]]) -> COCO:
        boxes = [(image, box) for image, found in enumerate(by_image, 1) for box in found if box.class_name in ids]
        boxes = [(image, box) for image, box in boxes if of == "bbox" or box.segmentation]
        annotations = [
            {"id": number, "image_id": image, "category_id": ids[box.class_name], "bbox": list(box.bbox)}
            | {"area": box.bbox[2] * box.bbox[3], "iscrowd": int(isinstance(box, Truth) and box.ignored)}
            | ({"score": box.score} if isinstance(box, Detection) else {})
            | ({"segmentation": dict(box.segmentation or {})} if of == "segm" else {})
            for number, (image, box) in enumerate(boxes, 1)
        ]
        pictures = [{"id": image, "height": 1, "width": 1} for image in range(1, len(truths) + 1)]
        return COCO({"images": pictures, "annotations": annotations, "categories": [{"id": n} for n in ids.values()]})

    if not ids:
        return Scores(images=len(truths), per_class={}, instances=0, ap=0, ap50=0, ap75=0, recall=0)
    evaluation = COCOeval_faster(as_coco(truths), as_coco(detections), of, print_function=lambda *_: None)
    evaluation.params.maxDets = [max(COCO_DETECTIONS, 2 * max(map(len, truths)))]
    evaluation.evaluate()
    evaluation.accumulate()
    ap = evaluation.eval["precision"][..., 0, -1].clip(0).mean(1)  # by IoU threshold and class
    measures = {"ap": ap.mean(0), "ap50": ap[0], "ap75": ap[5], "recall": evaluation.eval["recall"][0, :, 0, -1]}
    per_class = {
        name: ClassScores(instances=counts[name], **{key: values[number - 1] for key, values in measures.items()})
        for name, number in ids.items()
    }
    means = {key: float(np.mean(values)) for key, values in measures.items()}
    return Scores(images=len(truths), per_class=per_class, instances=sum(counts.values()), masks=None, **means)
