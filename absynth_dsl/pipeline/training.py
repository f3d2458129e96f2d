"""The model's stages: training, and scores on the other splits. The old model stays until the new one is whole."""

import shutil
from functools import partial
from pathlib import Path
from typing import Any

from absynth_dsl import files, images
from absynth_dsl.arrays import Image, Rng
from absynth_dsl.dataset.annotations import Dataset, as_arrays
from absynth_dsl.dataset.store import View
from absynth_dsl.dataset.styling import Styling
from absynth_dsl.errors import AbsynthError
from absynth_dsl.model.card import FILE, Card
from absynth_dsl.model.model import load_model
from absynth_dsl.model.scores import Truth, Validation, score
from absynth_dsl.pipeline.folder import STATE, Output
from absynth_dsl.plugin import Example, Training
from absynth_dsl.progress import Progress
from absynth_dsl.spec.scene import Spec


def train(spec: Spec, dataset: Dataset, key: str, progress: Progress) -> None:
    assert spec.scene.train
    work = dataset.root / STATE / "training"
    for other in (path for path in work.glob("*") if path.name != key):
        shutil.rmtree(other)
    folder, scratch = work / key / "model", work / key / "scratch"
    if not (folder / FILE).exists():
        folder.mkdir(parents=True, exist_ok=True)
        scratch.mkdir(exist_ok=True)
        split, examples = spec.splits["train"], _examples(spec, dataset)
        with progress.stage("Training", len(examples)) as stage:
            lines = bool(spec.scene.style)
            task = Training(dataset.class_map.names, examples, lines, split.seed, folder, scratch, stage.update)
            history = spec.scene.train.plugin.train(task)
        card = Card(
            classes=dataset.class_map.classes,
            boxes=dataset.rule.boxes,
            long_side_px=max(split.camera.resolution),
            style=tuple(style.as_yaml() for style in spec.scene.style),
            train={key: _without_folder(value) for key, value in spec.scene.train.as_yaml().items()},
            device=history.device,
            images_seen=tuple(history.images),
            curves=history.curves,
        )
        files.write(folder / FILE, card.model_dump_json(indent=1))
    made = sorted(path for path in folder.rglob("*") if path.is_file())
    Output(dataset.root, "model").replace(key, ((path.relative_to(folder.parent).as_posix(), path) for path in made))
    shutil.rmtree(work)


def _without_folder(value: Any) -> Any:
    """Models and reports are passed on, and need not tell where their maker keeps files."""
    return Path(value).name if isinstance(value, str) and Path(value).is_absolute() else value


def _examples(spec: Spec, dataset: Dataset) -> list[Example]:
    styling = Styling.of(spec, "train")
    examples = [
        Example(*as_arrays(dataset.annotations(view)), partial(_draw, view, styling))
        if styling.augmentations
        else Example(*as_arrays(dataset.annotations(view)), partial(_read, view.image))
        for view in dataset.views("train")
    ]
    if not any(len(example.boxes) for example in examples):
        raise AbsynthError("no part is labelled in any training view; look at the scene with `absynth preview`")
    return examples


def _draw(view: View, styling: Styling, rng: Rng) -> Image:
    return styling(view.frame(styling.passes), rng)


def _read(path: Path, rng: Rng) -> Image:
    return images.decode(path.read_bytes())


def validate(dataset: Dataset, progress: Progress) -> Validation:
    """Scores through `predict`'s own path, from each view's colour picture."""
    scores, samples = {}, {}
    model = load_model(dataset.root)
    for split in (split for split in dataset.scenes if split != "train"):
        views, truths, detections = list(dataset.views(split)), [], []
        with progress.stage(f"Scoring {split}", len(views)) as stage:
            for view in views:
                truths.append([Truth(model.classes[a.class_id], a.box) for a in dataset.annotations(view)])
                detections.append(model(images.decode(view.pass_files["rgb"].read_bytes()), min_score=0))
                stage.advance()
        scores[split] = score(truths, detections)
        shown = {view.name for view in dataset.samples(split)}
        samples[split] = {v.name: found[:50] for v, found in zip(views, detections, strict=True) if v.name in shown}
    return Validation(scores=scores, samples=samples)
