"""A model against labelled photographs: scores, confusions and the worst misses."""

import csv
import io
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from absynth_dsl import drawing, files, images
from absynth_dsl.arrays import Image
from absynth_dsl.errors import AbsynthError
from absynth_dsl.job import Record
from absynth_dsl.labelled import Labelled, Photo, Truth, read_labelled
from absynth_dsl.model import MIN_SCORE
from absynth_dsl.model.model import Model, load_model
from absynth_dsl.model.scores import Accuracy, Confusion, Scores, Trial
from absynth_dsl.model.trials import NOTHING, measure, naming, trials, without_classes, worst
from absynth_dsl.motion import cut
from absynth_dsl.names import spellings, unmatched
from absynth_dsl.photos import read_photo
from absynth_dsl.plugin.training import Task
from absynth_dsl.progress import Progress

WORST = 6


class Evaluation(Record):
    """The counts are of detections at the default score, matched at an IoU of 0.5. What a classifier has no
    counterpart of is None."""

    scores: Scores | Accuracy
    without_classes: Scores | None  # for finding the parts, whatever they are called
    confusion: Confusion
    false_per_image: float | None  # detections where there is no part
    exact_parts: float | None  # the share of instances for which the best detection names the exact part
    worst: tuple[Path, ...]  # the photographs with the most mistakes
    unknown_classes: tuple[str, ...]  # which the dataset has and the model has not; they are left out
    trained_on: tuple[Path, ...]  # photographs that were in training; they are left out


def evaluate(
    run: Path | str,
    dataset: Path | str,
    *,
    out: Path | str | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Evaluation:
    """A label's class may be named as the model's is, or as one of its parts. Files are written only to `out`."""
    model, progress = load_model(run, device), progress or Progress()
    card = model.card
    labelled = read_labelled(Path(dataset), card.boxes)
    photos, unknown, left_out = matched(labelled, card.classes, card.task)
    labelled.headers()
    for note in filter(None, [*labelled.notes, left_out]):
        progress.note(note)
    tried, trained_on, seen = list[Trial](), [], set(card.photos)
    with progress.stage("Evaluating", len(photos)) as stage:
        for photo in photos:
            rgb = read_photo(photo.path)
            if seen and images.fingerprint(rgb) in seen:
                trained_on.append(photo.path)
            else:
                truths = photo.truths_at(rgb.shape, rgb.shape, with_masks=card.task == "segment")
                tried += trials(model, str(photo.path), rgb, truths)
            stage.advance()
    if trained_on:
        progress.note(f"Left out, as the model was trained on them: {len(trained_on)} pictures")
    if not tried:
        cause = (
            "was trained on" if len(trained_on) == len(photos) else "shows no class that the model knows, or several"
        )
        raise AbsynthError(f"there is nothing to score: each picture of {dataset} {cause}")

    (scores, confusion), misses, finds = measure(model, tried), worst(model, tried)[:WORST], card.task != "classify"
    evaluation = Evaluation(
        scores=scores,
        without_classes=without_classes(tried) if finds else None,
        confusion=confusion,
        false_per_image=sum(confusion[NOTHING].values()) / len(tried) if finds else None,
        exact_parts=naming(model, tried) if finds else None,
        worst=tuple(Path(trial.source) for trial in misses),
        unknown_classes=unknown,
        trained_on=tuple(trained_on),
    )
    if out:
        _write(evaluation, [_pictures(model, trial) for trial in misses], Path(out))
    return evaluation


def matched(
    dataset: Labelled, classes: Mapping[str, Sequence[str]], task: Task
) -> tuple[list[Photo], tuple[str, ...], str | None]:
    """The photographs with their labels renamed to `classes`, the names that match none, and what to say of those."""
    if task != "classify" and not dataset.has_boxes:
        raise AbsynthError("a folder for each class has no boxes, so it can only score a classifier")
    of_part = {part: name for name, parts in classes.items() for part in parts}
    known = of_part | {name: name for name, parts in classes.items() if parts}
    meant = spellings(dataset.counts(), known)

    def renamed(truth: Truth) -> Truth | None:
        spelled = meant.get(truth.class_name, "")
        part = next((name for name in (truth.part, spelled) if name in of_part), None)
        name = known.get(spelled) or (part and of_part[part])
        return replace(truth, class_name=name, part=part) if name else None

    counts = Counter((renamed(truth) or truth).class_name for photo in dataset.photos for truth in photo.truths)
    photos = [replace(photo, truths=tuple(filter(None, map(renamed, photo.truths)))) for photo in dataset.photos]
    return photos, tuple(sorted(counts.keys() - known)), unmatched(counts, known)


def _pictures(model: Model, trial: Trial) -> list[tuple[str, Image]]:
    photo, name = read_photo(Path(trial.source)), Path(trial.source).name
    if model.card.task == "classify":
        title = f"{name}: {trial.truths[0].class_name}, taken for {trial.found[0].class_name}"
        return [(title, cut(photo, trial.window) if trial.window else photo)]
    labels = [(t.bbox, model.classes.index(t.class_name), t.class_name) for t in trial.truths if not t.ignored]
    found = [found for found in trial.found if found.score >= MIN_SCORE]
    return [
        (f"{name}: labels", drawing.with_boxes(photo, labels)),
        ("detections", drawing.with_detections(photo, found, model.classes)),
    ]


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
        files.write(files.unused(out / "worst.png"), images.encode(drawing.contact_sheet(misses, 640)))
