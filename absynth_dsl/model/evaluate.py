"""A model against labelled photographs: scores, confusions and the worst misses."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from pycocotools import mask as coco_mask

from absynth_dsl import drawing, files, images
from absynth_dsl.arrays import Array, Image
from absynth_dsl.errors import AbsynthError, suggestion
from absynth_dsl.job import Record
from absynth_dsl.model import MIN_SCORE
from absynth_dsl.model.labelled import Photo, read_labelled
from absynth_dsl.model.model import Detection, load_model
from absynth_dsl.model.scores import Scores, Truth, score
from absynth_dsl.progress import Progress

NOTHING = "(nothing)"
WORST = 6


class Evaluation(Record):
    """The counts are of detections at the default score, matched at an IoU of 0.5."""

    scores: Scores
    without_classes: Scores  # for finding the parts, whatever they are called
    confusion: dict[str, dict[str, int]]  # by true class and then by detected class; `(nothing)` stands for neither
    false_per_image: float  # detections where there is no part
    worst: tuple[Path, ...]  # the photographs with the most mistakes
    unknown_classes: tuple[str, ...]  # which the dataset has and the model has not; they are left out


def evaluate(
    run: Path | str, dataset: Path | str, *, out: Path | str | None = None, progress: Progress | None = None
) -> Evaluation:
    """A label's class may be named as the model's is, or as one of its parts. Files are written only to `out`."""
    model, progress = load_model(run), progress or Progress()
    photos, unknown = matched(read_labelled(Path(dataset), model.card.boxes), model.card.classes)
    if unknown:
        progress.note(f"Left out, as the model does not know them: {', '.join(unknown)}")
    truths, detections = [], []
    with progress.stage("Evaluating", len(photos)) as stage:
        for photo in photos:
            rgb = images.read_photo(photo.path)
            truths.append(_in_pixels(photo, rgb))
            detections.append(model(rgb, min_score=0))
            stage.advance()

    pairs = [Counter(_pairs(*image)) for image in zip(truths, detections, strict=True)]
    total, names = sum(pairs, Counter()), (*model.classes, NOTHING)
    mistakes = [sum(count for (true, found), count in image.items() if true != found) for image in pairs]
    worst = [place for place in np.argsort(mistakes, kind="stable")[::-1][:WORST] if mistakes[place]]
    evaluation = Evaluation(
        scores=score(truths, detections),
        without_classes=score(
            [[replace(truth, class_name="part") for truth in image] for image in truths],
            [[replace(found, class_name="part") for found in _one_for_each_object(image)] for image in detections],
        ),
        confusion={true: {found: total[true, found] for found in names} for true in names},
        false_per_image=sum(total[NOTHING, found] for found in names) / len(photos),
        worst=tuple(photos[place].path for place in worst),
        unknown_classes=unknown,
    )
    if out:
        rows = [_side_by_side(photos[place].path, truths[place], detections[place], model.classes) for place in worst]
        _write(evaluation, rows, Path(out))
    return evaluation


def matched(photos: list[Photo], classes: Mapping[str, Sequence[str]]) -> tuple[list[Photo], tuple[str, ...]]:
    """The photographs with their labels renamed to `classes`, and the names that match none."""
    if missing := [photo.path for photo in photos if not photo.path.is_file()]:
        raise AbsynthError(f"{len(missing)} of the dataset's pictures are missing, such as {missing[0]}")
    if not photos:
        raise AbsynthError("the dataset has no pictures")
    known = {part: name for name, parts in classes.items() for part in parts} | {name: name for name in classes}
    used = {truth.class_name for photo in photos for truth in photo.truths}
    unknown = tuple(sorted(used - known.keys()))
    if used and len(unknown) == len(used):
        raise AbsynthError(
            f"no class of the dataset is the model's. For '{unknown[0]}', {suggestion(unknown[0], known)}"
        )
    renamed = (
        tuple(replace(t, class_name=known[t.class_name]) for t in p.truths if t.class_name in known) for p in photos
    )
    return [replace(photo, truths=truths) for photo, truths in zip(photos, renamed, strict=True)], unknown


def _in_pixels(photo: Photo, rgb: Image) -> list[Truth]:
    height, width = rgb.shape[:2]
    stated_width, stated_height = photo.size or (width, height)
    if (stated_width - stated_height) * (width - height) < 0:
        raise AbsynthError(
            f"{photo.path} is {width}x{height} once turned as its EXIF tag says, but its labels are for "
            f"{stated_width}x{stated_height}; remove the tag, or label the turned picture"
        )
    factors = np.array([width / stated_width, height / stated_height] * 2)
    return [replace(truth, bbox=tuple((factors * truth.bbox).tolist())) for truth in photo.truths]


def _overlaps(found: Sequence[Detection], others: Sequence[Truth | Detection], crowd: Sequence[bool]) -> Array:
    boxes = (np.array([box.bbox for box in group], float).reshape(-1, 4) for group in (found, others))
    return np.reshape(coco_mask.iou(*boxes, list(crowd)), (len(found), len(others)))


def _one_for_each_object(detections: Sequence[Detection]) -> list[Detection]:
    """Without the second guesses at an object's class."""
    same = _overlaps(detections, detections, [False] * len(detections)) > 0.7
    return [found for place, found in enumerate(detections) if not same[place, :place].any()]


def _pairs(truths: Sequence[Truth], detections: Sequence[Detection]) -> Iterator[tuple[str, str]]:
    """The true and the detected class of each match, miss and false detection."""
    shown = _one_for_each_object([found for found in detections if found.score >= MIN_SCORE])
    ignored = np.array([truth.ignored for truth in truths], bool)
    free = ~ignored
    for found, overlaps in zip(shown, _overlaps(shown, truths, ignored.tolist()), strict=True):
        if (overlaps * free >= 0.5).any():
            free[best := (overlaps * free).argmax()] = False
            yield truths[best].class_name, found.class_name
        elif not (overlaps[ignored] >= 0.5).any():
            yield NOTHING, found.class_name
    yield from ((truths[place].class_name, NOTHING) for place in np.flatnonzero(free))


def _side_by_side(
    path: Path, truths: Sequence[Truth], detections: Sequence[Detection], classes: Sequence[str]
) -> list[tuple[str, Image]]:
    photo = images.read_photo(path)
    labels = [(truth.bbox, classes.index(truth.class_name), truth.class_name) for truth in truths if not truth.ignored]
    found = drawing.captions([found for found in detections if found.score >= MIN_SCORE], classes)
    return [
        (f"{path.name}: labels", drawing.with_boxes(photo, labels)),
        ("detections", drawing.with_boxes(photo, found)),
    ]


def _write(evaluation: Evaluation, worst: list[list[tuple[str, Image]]], out: Path) -> None:
    table = io.StringIO()
    csv.writer(table).writerow(["true \\ detected", *evaluation.confusion])
    csv.writer(table).writerows([true, *row.values()] for true, row in evaluation.confusion.items())
    files.write(files.unused(out / "evaluation.json"), evaluation.model_dump_json(indent=1))
    files.write(files.unused(out / "confusion.csv"), table.getvalue())
    if worst:
        files.write(files.unused(out / "worst.png"), images.encode(drawing.contact_sheet(worst, 640)))
