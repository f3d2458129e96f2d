"""The model's stages: training, and scores on the other splits. The old model stays until the new one is whole, and
is then kept aside."""

import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from absynth_dsl import files
from absynth_dsl.dataset.annotations import Dataset
from absynth_dsl.dataset.store import View
from absynth_dsl.dataset.styling import Styling
from absynth_dsl.errors import AbsynthError
from absynth_dsl.labelled import Truth
from absynth_dsl.model import MIN_SCORE
from absynth_dsl.model.card import FILE, Card
from absynth_dsl.model.model import Detection, load_model
from absynth_dsl.model.scores import Trial, Validation
from absynth_dsl.model.trials import measure, trials, worst
from absynth_dsl.pipeline.conflicts import MIXED_VIEWS
from absynth_dsl.pipeline.examples import Examples, mixed
from absynth_dsl.pipeline.folder import STATE
from absynth_dsl.pipeline.keys import Key
from absynth_dsl.pipeline.output import Output
from absynth_dsl.plugin import Example, Goal, Training
from absynth_dsl.progress import Progress
from absynth_dsl.spec.datasets import REAL
from absynth_dsl.spec.scene import Spec

SHOWN = 3  # of the worst predictions of a split


def train(spec: Spec, dataset: Dataset, real: Sequence[View], key: Key, progress: Progress) -> None:
    assert spec.scene.train
    work, trainer = dataset.root / STATE / "training", spec.scene.train.plugin
    own = next((path for path in work.glob("*") if key.accepts(path.name)), work / key.current)
    for other in (path for path in work.glob("*") if path != own):
        shutil.rmtree(other)
    folder, scratch = own / "model", own / "scratch"
    if not (folder / FILE).exists():
        folder.mkdir(parents=True, exist_ok=True)
        scratch.mkdir(exist_ok=True)
        goal, classes = trainer.goal(), dataset.class_map
        # A dataset is often sorted by class, and a trainer may hold out the last examples.
        read = sorted(dataset.views("train"), key=lambda view: str(view.photo)) if "train" in spec.imported else []
        examples = _examples(spec, dataset, goal, read, real)
        with progress.stage("Training", len(examples)) as stage:
            seed, lines = spec.splits.get("train", spec.scene).seed, bool(spec.scene.style)
            parts = tuple(classes.class_of.items())
            history = trainer.train(
                Training(classes.names, examples, lines, seed, folder, scratch, stage.update, parts)
            )
        copies = tuple(_copy_style_files(spec, folder))
        card = Card(
            classes=classes.classes,
            boxes=dataset.rule.boxes,
            long_side_px=goal.side_px if goal.task == "classify" else spec.long_side_px,
            style=tuple(
                style.anywhere().as_yaml() | names for style, names in zip(spec.scene.style, copies, strict=True)
            ),
            style_files=copies,
            train=_without_folders(spec.scene.train.as_yaml()),
            task=goal.task,
            crops=goal.crops,
            photos=tuple(sorted({view.photo for view in (*read, *real) if view.photo})),
            device=history.device,
            images_seen=tuple(history.images),
            curves=history.curves,
            range_test=history.range_test,
        )
        files.write(folder / FILE, card.model_dump_json(indent=1))
    made = sorted(path for path in folder.rglob("*") if path.is_file())
    output = Output(dataset.root, "model", progress.note)
    if kept := output.keep_whole():
        progress.note(f"The earlier model is kept in {kept}, where `absynth predict` can load it.")
    output.replace(key, ((path.relative_to(folder.parent).as_posix(), path) for path in made))
    shutil.rmtree(work)


def _without_folders(options: dict[str, Any]) -> dict[str, Any]:
    """Models and reports are passed on, and need not tell where their maker keeps files."""
    return {key: Path(v).name if isinstance(v, str) and Path(v).is_absolute() else v for key, v in options.items()}


def _copy_style_files(spec: Spec, folder: Path) -> Iterator[dict[str, str]]:
    """So that the model draws as it did in training, wherever it goes and whatever a later release ships."""
    for number, style in enumerate(spec.scene.style):
        names = {}
        for option, path in style.plugin.files().items():
            names[option] = f"styles/{number}/{option}/{path.name}"
            (copy := folder / names[option]).parent.mkdir(parents=True, exist_ok=True)
            (partial(shutil.copytree, dirs_exist_ok=True) if path.is_dir() else shutil.copyfile)(path, copy)
        yield names


def _examples(spec: Spec, dataset: Dataset, goal: Goal, read: Sequence[View], real: Sequence[View]) -> list[Example]:
    examples = list(Examples(dataset, Styling.of(spec, "train"), goal).of(read or dataset.views("train")))
    views = len(read) or spec.splits["train"].scenes * spec.splits["train"].views
    if goal.task == "classify" and not goal.crops and len(examples) < views / 2:
        raise AbsynthError(MIXED_VIEWS)
    if not any(len(example.classes) for example in examples):
        raise AbsynthError("no part is labelled in any training view; look at the scene with `absynth preview`")
    if not spec.scene.real:
        return examples
    if not (photographed := list(Examples(dataset, Styling.of(spec, REAL), goal).of(real))):
        raise AbsynthError("no picture of `real` has a label that this task can use")
    return mixed(examples, photographed, spec.scene.real.share)


def validate(dataset: Dataset, device: str, progress: Progress) -> Validation:
    """Scores through `predict`'s own path, from each view's colour picture."""
    result = Validation(scores={}, samples={})
    if not (splits := [split for split in dataset.scenes if split != "train"]):
        return result
    model = load_model(dataset.root, device)
    seen = set(model.card.photos)
    for split in splits:
        every = list(dataset.views(split))
        views, tried = [view for view in every if view.photo not in seen], list[Trial]()
        if len(views) < len(every):
            progress.note(f"{len(every) - len(views)} pictures of {split} were trained on, and are not scored.")
        if not views:
            continue
        with progress.stage(f"Scoring {split}", len(views)) as stage:
            for view in views:
                tried += trials(model, view.name, view.rgb(), _truths(dataset, view))
                stage.advance()
        result.scores[split], result.confusion[split] = measure(model, tried)
        result.worst[split] = [replace(trial, found=_shown(trial)) for trial in worst(model, tried)[:SHOWN]]
        shown = {view.name for view in dataset.samples(split)} if model.card.task != "classify" else ()
        result.samples[split] = {trial.source: _shown(trial) for trial in tried if trial.source in shown}
    return result


def _shown(trial: Trial) -> list[Detection]:
    return [found for place, found in enumerate(trial.found) if place < 50 or found.score >= MIN_SCORE]


def _truths(dataset: Dataset, view: View) -> list[Truth]:
    return [
        Truth(
            dataset.class_map.names[annotation.class_id],
            annotation.box,
            label.crowd,
            {"size": [view.height, view.width], "counts": label.mask_rle} if label.has_mask else None,
            label.part,
        )
        for annotation in dataset.annotations(view, crowds=True)
        for label in [annotation.label]
    ]
