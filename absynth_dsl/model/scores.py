"""COCO's measures, by its own definition."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from absynth_dsl.job import Record
from absynth_dsl.model.model import Detection


class ClassScores(Record):
    instances: int
    ap: float
    ap50: float
    ap75: float
    recall: float  # at an IoU of 0.5, with up to 100 detections an image of any score


class Scores(ClassScores):
    """COCO's measures of boxes, over the classes that have instances."""

    images: int
    per_class: dict[str, ClassScores]


class Validation(Record):
    """`scores.json`, by split."""

    scores: dict[str, Scores]
    samples: dict[str, dict[str, list[Detection]]]  # the detections in the views that the report shows


@dataclass(frozen=True)
class Truth:
    class_name: str
    bbox: tuple[float, float, float, float]
    ignored: bool = False  # COCO's `iscrowd`: neither a miss nor, if found, a false detection


def score(truths: Sequence[Sequence[Truth]], detections: Sequence[Sequence[Detection]]) -> Scores:
    """Each argument has a list for each image. Classes are matched by name."""
    from faster_coco_eval import COCO, COCOeval_faster

    counts: dict[str, int] = {}
    for truth in (truth for image in truths for truth in image if not truth.ignored):
        counts[truth.class_name] = counts.get(truth.class_name, 0) + 1
    ids = {name: number for number, name in enumerate(sorted(counts), 1)}

    def as_coco(by_image: Sequence[Sequence[Truth | Detection]]) -> COCO:
        boxes = [(image, box) for image, found in enumerate(by_image, 1) for box in found if box.class_name in ids]
        annotations = [
            {"id": number, "image_id": image, "category_id": ids[box.class_name], "bbox": list(box.bbox)}
            | {"area": box.bbox[2] * box.bbox[3], "iscrowd": int(isinstance(box, Truth) and box.ignored)}
            | ({"score": box.score} if isinstance(box, Detection) else {})
            for number, (image, box) in enumerate(boxes, 1)
        ]
        pictures = [{"id": image} for image in range(1, len(truths) + 1)]
        return COCO({"images": pictures, "annotations": annotations, "categories": [{"id": n} for n in ids.values()]})

    if not ids:
        return Scores(images=len(truths), per_class={}, instances=0, ap=0, ap50=0, ap75=0, recall=0)
    evaluation = COCOeval_faster(as_coco(truths), as_coco(detections), "bbox", print_function=lambda *_: None)
    evaluation.evaluate()
    evaluation.accumulate()
    ap = evaluation.eval["precision"][..., 0, -1].clip(0).mean(1)  # by IoU threshold and class
    measures = {"ap": ap.mean(0), "ap50": ap[0], "ap75": ap[5], "recall": evaluation.eval["recall"][0, :, 0, -1]}
    per_class = {
        name: ClassScores(instances=counts[name], **{key: values[number - 1] for key, values in measures.items()})
        for name, number in ids.items()
    }
    means = {key: float(np.mean(values)) for key, values in measures.items()}
    return Scores(images=len(truths), per_class=per_class, instances=sum(counts.values()), **means)
