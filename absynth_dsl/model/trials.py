"""A model tried on labelled pictures: what it found, and where it went wrong."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from pycocotools import mask as coco_mask

from absynth_dsl.arrays import Array, Image
from absynth_dsl.labelled import Truth
from absynth_dsl.model import MIN_SCORE
from absynth_dsl.model.model import Detection, Model
from absynth_dsl.model.scores import Accuracy, Confusion, Scores, Trial, accuracy, score
from absynth_dsl.motion import around, cut

NOTHING = "(nothing)"


def trials(model: Model, source: str, rgb: Image, truths: list[Truth]) -> Iterator[Trial]:
    """A classifier is tried on each instance's crop, or on the whole picture if that shows one class."""
    if model.card.task != "segment":
        truths = [replace(truth, segmentation=None) for truth in truths]
    counted = [truth for truth in truths if not truth.ignored]
    if model.card.task != "classify":
        yield Trial(source, truths, model(rgb, min_score=0))
    elif model.card.crops:
        for truth in counted:
            window = around(truth.bbox, *rgb.shape[1::-1])
            yield Trial(source, [truth], model(cut(rgb, window), min_score=0)[:5], window)
    elif len({truth.class_name for truth in counted}) == 1:
        yield Trial(source, counted[:1], model(rgb, min_score=0)[:5])


def measure(model: Model, tried: Sequence[Trial]) -> tuple[Scores | Accuracy, Confusion]:
    total = Counter(pair for trial in tried for pair in _pairs(model, trial))
    names = model.classes if model.card.task == "classify" else (*model.classes, NOTHING)
    confusion = {true: {found: total[true, found] for found in names} for true in names}
    if model.card.task == "classify":
        return accuracy(tried), confusion
    truths, found = [trial.truths for trial in tried], [trial.found for trial in tried]
    outlined = [truth.segmentation for image in truths for truth in image if not truth.ignored]
    of_masks = score(truths, found, "segm") if model.card.task == "segment" and outlined and all(outlined) else None
    return score(truths, found).model_copy(update={"masks": of_masks}), confusion


def without_classes(tried: Sequence[Trial]) -> Scores:
    return score(
        [[replace(truth, class_name="part") for truth in trial.truths] for trial in tried],
        [[replace(found, class_name="part") for found in _one_for_each_object(trial.found)] for trial in tried],
    )


def naming(model: Model, tried: Sequence[Trial]) -> float | None:
    """Of the instances whose part is known, the share for which the best detection there names it."""
    right = []
    for trial in tried:
        overlaps = _overlaps(trial.found, trial.truths, [False] * len(trial.truths)).T
        for truth, there in zip(trial.truths, overlaps >= 0.5, strict=True):
            if truth.part and not truth.ignored:
                best = trial.found[there.argmax()] if there.any() else None
                parts = () if best is None else (best.part,) if best.part else model.card.classes[best.class_name]
                right.append(parts == (truth.part,))
    return float(np.mean(right)) if right else None


def worst(model: Model, tried: Sequence[Trial]) -> list[Trial]:
    """Those with mistakes: the most first, and then the surest."""
    mistakes = [sum(true != found for true, found in _pairs(model, trial)) for trial in tried]
    ranked = sorted(zip(mistakes, tried, strict=True), key=lambda p: (p[0], [d.score for d in p[1].found[:1]]))
    return [trial for count, trial in reversed(ranked) if count]


def _overlaps(found: Sequence[Detection], others: Sequence[Truth | Detection], crowd: Sequence[bool]) -> Array:
    boxes = (np.array([box.bbox for box in group], float).reshape(-1, 4) for group in (found, others))
    return np.reshape(coco_mask.iou(*boxes, list(crowd)), (len(found), len(others)))


def _one_for_each_object(detections: Sequence[Detection]) -> list[Detection]:
    """Without the second guesses at an object's class."""
    same = _overlaps(detections, detections, [False] * len(detections)) > 0.7
    return [found for place, found in enumerate(detections) if not same[place, :place].any()]


def _pairs(model: Model, trial: Trial) -> Iterator[tuple[str, str]]:
    """The true and the detected class of each match, miss and false detection."""
    truths = trial.truths
    if model.card.task == "classify":
        yield truths[0].class_name, trial.found[0].class_name
        return
    shown = _one_for_each_object([found for found in trial.found if found.score >= MIN_SCORE])
    ignored = np.array([truth.ignored for truth in truths], bool)
    free = ~ignored
    for found, overlaps in zip(shown, _overlaps(shown, truths, ignored.tolist()), strict=True):
        if (overlaps * free >= 0.5).any():
            free[best := (overlaps * free).argmax()] = False
            yield truths[best].class_name, found.class_name
        elif not (overlaps[ignored] >= 0.5).any():
            yield NOTHING, found.class_name
    yield from ((truths[place].class_name, NOTHING) for place in np.flatnonzero(free))
