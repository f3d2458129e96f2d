"""COCO's AP, by its own definition, and top-k accuracy."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, ClassVar, Literal

import numpy as np
from pycocotools import mask as coco_mask

from absynth_dsl.core import Array, Instances, Record, boxes
from absynth_dsl.tasks.thresholds import Thresholds

COCO_DETECTIONS = 100  # of a class in an image, which are scored; or twice the labels of the fullest image
type Pairs = Sequence[tuple[Instances, Instances]]
"""The ground truth and the predictions of each image."""


class ClassScores(Record):
    instances: int
    ap: float
    ap50: float
    ap75: float
    recall: float  # at an IoU of 0.5, with detections of any score


class Scores(ClassScores):
    """COCO's measures of boxes, over the classes that have instances."""

    COLUMNS: ClassVar = {"ap": "AP", "ap50": "AP50", "ap75": "AP75", "recall": "Recall"}
    images: int
    per_class: dict[str, ClassScores]
    masks: "Scores | None" = None  # the same of masks, if the model and the labels both have them
    thresholds: Thresholds | None = None

    def summary(self) -> str:
        masks = f"; masks: AP {self.masks.ap:.3f}, AP50 {self.masks.ap50:.3f}" if self.masks else ""
        return f"AP {self.ap:.3f}, AP50 {self.ap50:.3f} on {self.images} images{masks}"


class ClassAccuracy(Record):
    instances: int
    top1: float
    top5: float


class Accuracy(ClassAccuracy):
    """A classifier's, over all the images or crops that it was shown."""

    COLUMNS: ClassVar = {"top1": "Top-1", "top5": "Top-5"}
    per_class: dict[str, ClassAccuracy]

    def summary(self) -> str:
        return f"top-1 {self.top1:.3f}, top-5 {self.top5:.3f} on {self.instances} images"


def top_k_accuracy(pairs: Pairs, names: Sequence[str]) -> Accuracy:
    def of(hits: list[Array]) -> dict[str, Any]:
        fractions = {f"top{k}": sum(hit[:k].any() for hit in hits) / max(1, len(hits)) for k in (1, 5)}
        return {"instances": len(hits)} | fractions

    by_class: dict[str, list[Array]] = {}
    for labels, predicted in pairs:
        by_class.setdefault(names[labels.classes[0]], []).append(predicted.classes == labels.classes[0])
    per_class = {name: ClassAccuracy(**of(by_class[name])) for name in sorted(by_class)}
    return Accuracy(per_class=per_class, **of(list(chain(*by_class.values()))))


def iou(some: Instances, others: Instances, crowd: Array | None = None) -> Array:
    """(some, others). With one of `others` that is a `crowd`, it is the fraction of the box that lies within it."""
    rows = [boxes.to_xywh(own.boxes).astype(float) for own in (some, others)]
    crowds = [False] * len(others.boxes) if crowd is None else crowd.tolist()
    return np.reshape(coco_mask.iou(*rows, crowds), (len(some.boxes), len(others.boxes)))


def coco_scores(pairs: Pairs, names: Sequence[str], of: Literal["bbox", "segm"] = "bbox") -> Scores:
    from faster_coco_eval import COCO, COCOeval_faster

    counts = Counter(index for labels, _ in pairs for index in labels.classes[~labels.ignored].tolist())
    if not counts:
        return Scores(images=len(pairs), per_class={}, instances=0, ap=0, ap50=0, ap75=0, recall=0)
    ids = {index: number for number, index in enumerate(sorted(counts, key=names.__getitem__), 1)}

    def rows(image: int, instances: Instances) -> Iterator[dict[str, Any]]:
        for row, box in enumerate(boxes.to_xywh(instances.boxes).tolist()):
            mask = instances.rles[row] if of == "segm" and instances.rles is not None else None
            if (category := ids.get(instances.classes[row])) and (of == "bbox" or mask):
                crowd = instances.ignored is not None and instances.ignored[row]
                yield (
                    {
                        "image_id": image,
                        "category_id": category,
                        "bbox": box,
                        "area": box[2] * box[3],
                        "iscrowd": int(crowd),
                    }
                    | ({} if instances.scores is None else {"score": float(instances.scores[row])})
                    | ({"segmentation": dict(mask)} if mask else {})
                )

    def as_coco(by_image: Sequence[Instances]) -> COCO:
        every = chain.from_iterable(rows(*numbered) for numbered in enumerate(by_image, 1))
        annotations = [row | {"id": number} for number, row in enumerate(every, 1)]
        pictures = [{"id": image, "height": 1, "width": 1} for image in range(1, len(pairs) + 1)]
        return COCO({"images": pictures, "annotations": annotations, "categories": [{"id": n} for n in ids.values()]})

    evaluation = COCOeval_faster(*map(as_coco, zip(*pairs, strict=True)), of, print_function=lambda *_: None)
    evaluation.params.maxDets = [max(COCO_DETECTIONS, *(2 * len(labels.classes) for labels, _ in pairs))]
    evaluation.evaluate()
    evaluation.accumulate()
    ap = evaluation.eval["precision"][..., 0, -1].clip(0).mean(1)  # by IoU threshold and class
    measures = {"ap": ap.mean(0), "ap50": ap[0], "ap75": ap[5], "recall": evaluation.eval["recall"][0, :, 0, -1]}
    per_class = {
        names[index]: ClassScores(instances=counts[index], **{key: own[number - 1] for key, own in measures.items()})
        for index, number in ids.items()
    }
    means = {key: float(np.mean(values)) for key, values in measures.items()}
    return Scores(
        images=len(pairs), per_class=per_class, instances=counts.total(), masks=None, thresholds=None, **means
    )
