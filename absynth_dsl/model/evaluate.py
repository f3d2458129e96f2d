"""A model against labelled photographs: scores, confusions and the worst misses."""

import csv
import io
import json
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from absynth_dsl.core import Image, Record
from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.dataset.formats.read import read_labelled
from absynth_dsl.dataset.formats.records import LabelledImages
from absynth_dsl.errors import AbsynthError
from absynth_dsl.imaging import codecs, drawing
from absynth_dsl.imaging.photos import read_photo
from absynth_dsl.model.dataset_poses import DatasetPoses
from absynth_dsl.model.model import load_model
from absynth_dsl.model.scoring import Confusion, Scoring
from absynth_dsl.pose.inputs import CameraFile
from absynth_dsl.pose.metrics import PoseScores
from absynth_dsl.progress import Progress
from absynth_dsl.system import files
from absynth_dsl.tasks.base import Task
from absynth_dsl.tasks.metrics import Accuracy, Scores

WORST = 6


class Evaluation(Record):
    """The counts are of detections at the default score, matched at an IoU of 0.5. What a classifier has no
    counterpart of is None."""

    scores: Scores | Accuracy
    without_classes: Scores | None = None  # class-agnostic
    confusion: Confusion
    false_per_image: float | None = None  # false positives
    exact_parts: float | None = None  # the fraction of instances for which the best detection names the exact part
    worst: tuple[Path, ...]  # the photographs with the most mistakes
    unknown_classes: tuple[str, ...]  # which the dataset has and the model has not; they are left out
    trained_on: tuple[Path, ...]  # photographs that were in training; they are left out
    poses: PoseScores | None = None  # where the model and the labels both have them


def evaluate(
    run: Path | str,
    dataset: Path | str,
    *,
    out: Path | str | None = None,
    camera: CameraFile | None = None,
    depth: Path | str | bool = True,
    depth_scale: float = 1,
    device: str = "auto",
    progress: Progress | None = None,
) -> Evaluation:
    """A label's class may be named as the model's is, or as one of its parts. Files are written only to `out`. For
    poses, `camera` and `depth` are as in `predict`; by default they are the dataset's own, and with `depth=False` poses
    are estimated from colour alone."""
    model = load_model(run, device, camera=camera)
    progress = progress or Progress()
    labelled = read_labelled(Path(dataset), model.card.boxes)
    unknown = check_dataset(labelled, model.index, model.task, progress.note)
    scoring = Scoring(model)
    poses = DatasetPoses.of(model, labelled, Path(dataset), depth, depth_scale, progress.note)
    with progress.stage("Evaluating", len(labelled.photos)) as stage:
        for photo in labelled.photos:
            rgb = read_photo(photo.path)
            annotations = photo.annotations_at(rgb.shape, rgb.shape, with_masks=model.task.has_masks)
            started, scored = time.perf_counter(), len(scoring.results)
            scoring.add(str(photo.path), rgb, model.index.instances(annotations), partial(codecs.fingerprint, rgb))
            if poses and len(scoring.results) > scored:
                poses.add(photo, rgb, scoring.results[-1], time.perf_counter() - started)
            stage.advance()
    if scoring.trained_on:
        progress.note(f"Left out, as the model was trained on them: {len(scoring.trained_on)} pictures")
    if not scoring.results:
        all_seen = len(scoring.trained_on) == len(labelled.photos)
        cause = "was trained on" if all_seen else "shows no class that the model knows, or several"
        raise AbsynthError(f"there is nothing to score: each picture of {dataset} {cause}")

    worst = scoring.worst(WORST)
    evaluation = Evaluation(
        scores=scoring.metrics(),
        confusion=scoring.confusion(),
        worst=tuple(Path(result.source) for result in worst),
        unknown_classes=unknown,
        trained_on=tuple(map(Path, scoring.trained_on)),
        poses=poses.scoring.scores() if poses else None,
        **model.task.further_metrics(scoring.results, model.index),
    )
    if out:
        figures = (model.task.figures(result, read_photo(Path(result.source)), model.index) for result in worst)
        _write(evaluation, [[(figure.title, figure.drawn()) for figure in row] for row in figures], Path(out))
        if poses and evaluation.poses:
            files.write(files.unused(Path(out) / "bop_results.csv"), poses.scoring.as_csv())
    return evaluation


def check_dataset(
    labelled: LabelledImages, classes: ClassIndex, task: Task, note: Callable[[str], None]
) -> tuple[str, ...]:
    """Raises if it cannot be scored. Gives its classes that are not known."""
    if task.has_boxes and not labelled.has_boxes:
        raise AbsynthError("a folder for each class has no boxes, so it can only score a classifier")
    unknown, left_out = classes.unmatched(labelled.annotations())
    labelled.headers()
    for line in filter(None, [*labelled.notes, left_out]):
        note(line)
    return unknown


def _as_text(name: str) -> str:
    """A spreadsheet would take it for a formula."""
    return f"'{name}" if name.lstrip().startswith(("=", "+", "-", "@")) else name


def _write(evaluation: Evaluation, misses: list[list[tuple[str, Image]]], out: Path) -> None:
    table = io.StringIO()
    csv.writer(table).writerow(["true \\ detected", *map(_as_text, evaluation.confusion)])
    csv.writer(table).writerows([_as_text(true), *row.values()] for true, row in evaluation.confusion.items())
    files.write(files.unused(out / "evaluation.json"), json.dumps(evaluation.model_dump(), indent=1, default=str))
    files.write(files.unused(out / "confusion.csv"), table.getvalue())
    if misses:
        files.write(files.unused(out / "worst.png"), codecs.encode(drawing.contact_sheet(misses, 640)))
