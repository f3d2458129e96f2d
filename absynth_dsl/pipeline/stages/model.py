"""Training, and with `real.unlabelled`, self-training. The old model stays until the new one is whole, and is then kept
aside."""

import shutil
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from absynth_dsl.errors import AbsynthError
from absynth_dsl.kinds import Example, Start, Trainer, Training
from absynth_dsl.model.card import FILE, Card, read_card
from absynth_dsl.pipeline.continuation import start_from
from absynth_dsl.pipeline.keys import Key
from absynth_dsl.pipeline.output import Output
from absynth_dsl.pipeline.stage import Stage
from absynth_dsl.pipeline.training_data import training_examples
from absynth_dsl.spec.scene import Spec
from absynth_dsl.system import files
from absynth_dsl.system.files import Files

MODEL, BEFORE = "model", "model_before"


class FirstModelStage(Stage):
    """From renders and labelled photographs. It has either name, and moves between them with no training."""

    work = "training"
    _checked = False

    def _twin(self) -> Output:
        return Output(self.run.root, BEFORE if self.name == MODEL else MODEL, self.run.progress.note)

    def prepare(self) -> None:
        """Weights are fetched only if there may be something to train."""
        self.output.refuse_others(f"{self.name}/{FILE}")
        if (earlier := self.spec.earlier) and earlier.folder.resolve().parent == self.run.root.resolve():
            raise AbsynthError("`train.from` is this run's own folder, which would change; give another with --out")
        key = self.run.class_map and self.run.keys.model(self.run.class_map)
        if not (key and (self.output.is_current(key) or self._twin().is_current(key))):
            self._check_plugins()

    def _check_plugins(self) -> None:
        if self.spec.scene.train and not self._checked:
            self.spec.styling("train").check()
            self.spec.scene.train.plugin.check()
            self._checked = True

    def key(self) -> Key:
        return self.run.keys.model(self.run.dataset.class_map).if_only(partial(self.run.same_labels, "train"))

    def contents(self) -> Files:
        made = _files_of(self._twin()) if self._twin().is_current(self.key()) else self._trained()
        if not self._is_kept_already() and (kept := self.output.keep_whole()):
            self.run.progress.note(f"The earlier model is kept in {kept}, where `absynth predict` can load it.")
        return ((f"{self.name}/{name}", path) for name, path in made.items())

    def _is_kept_already(self) -> bool:
        ours, twin = (self.run.root / name / FILE for name in (self.name, self._twin().stage))
        return ours.exists() and twin.exists() and ours.read_bytes() == twin.read_bytes()

    def _trained(self) -> dict[str, Path]:
        work = self.work_folder()
        if not (work / MODEL / FILE).exists():
            self._check_plugins()
            for name in MODEL, "scratch":
                (work / name).mkdir(parents=True, exist_ok=True)
            self._train(work)
        found = (path for path in sorted((work / MODEL).rglob("*")) if path.is_file())
        return {path.relative_to(work / MODEL).as_posix(): path for path in found}

    def _train(self, work: Path) -> None:
        spec = self.spec
        assert spec.scene.train and spec.task
        start = start_from(spec.earlier.folder, self.run.dataset.class_map, spec.earlier.new) if spec.earlier else None
        trainer = (spec.earlier.train if spec.earlier else spec.scene.train).plugin
        self._fit("Training", trainer, *training_examples(self.run, spec.task), start, work)

    def _fit(
        self,
        title: str,
        trainer: Trainer,
        examples: Sequence[Example],
        photos: set[str],
        start: Start | None,
        work: Path,
    ) -> None:
        spec, classes, folder = self.spec, self.run.dataset.class_map, work / MODEL
        task, train = spec.task, spec.scene.train
        assert train and task
        seed = spec.splits.get("train", spec.scene).seed
        with self.run.progress.stage(title, len(examples)) as stage:
            parts, styled = tuple(classes.class_of.items()), bool(spec.scene.style)
            given = classes.names, examples, styled, seed, folder, work / "scratch", stage.update
            history = trainer.train(Training(*given, parts, start, augmented=bool(spec.scene.augment)))
        copies = tuple(_copy_style_files(spec, folder))
        earlier = read_card(start.folder) if start else None
        card = Card(
            classes=classes.classes,
            stated={part: name for part, name in spec.class_by_part().items() if name != part},
            shapes=spec.shapes(),
            boxes=spec.scene.labels.boxes,
            long_side_px=task.long_side_px(spec.long_side_px),
            style=tuple(own.anywhere().as_yaml() | names for own, names in zip(spec.scene.style, copies, strict=True)),
            style_files=copies,
            train=_without_folders(train.as_yaml() | (train.plugin.inherited(earlier.train) if earlier else {})),
            task=task.goal.task,
            crops=task.goal.crops,
            photos=tuple(sorted(photos.union(earlier.photos if earlier else ()))),
            device=history.device,
            images_seen=tuple(history.images),
            curves=history.curves,
            range_test=history.range_test,
        )
        files.write(folder / FILE, card.model_dump_json(indent=1))


class ModelStage(FirstModelStage):
    name = MODEL

    def is_wanted(self) -> bool:
        return self.spec.scene.train is not None and not self.spec.unlabelled


class ModelBeforeStage(FirstModelStage):
    name = BEFORE

    def is_wanted(self) -> bool:
        return self.spec.unlabelled is not None


class SelfTrainingStage(ModelBeforeStage):
    name = MODEL
    work = "self-training"
    follows = (BEFORE, "pseudo_labels")

    def prepare(self) -> None:
        self.output.refuse_others(f"{MODEL}/{FILE}")

    def key(self) -> Key:
        return Key(files.digest("self-training", self.run.keys.pseudo_labels(self.run.dataset.class_map).current))

    def _trained(self) -> dict[str, Path]:
        from absynth_dsl.pipeline.pseudo_labels import PseudoLabels

        if not (reason := PseudoLabels(self.run.root).why_unused()):
            return super()._trained()
        self.run.progress.note(reason)
        return _files_of(self._twin())

    def _train(self, work: Path) -> None:
        from absynth_dsl.pipeline import self_training
        from absynth_dsl.pipeline.pseudo_labels import PseudoLabels

        run, task, train = self.run, self.spec.task, self.spec.scene.train
        assert task and train
        first, photos = training_examples(run, task)
        photos |= PseudoLabels(run.root).fingerprints()
        with self_training.examples(run, task, first) as examples:
            if train.plugin.continues:
                trainer = train.plugin.continuing(read_card(run.root / BEFORE).train, self_training.EFFORT)
                start = start_from(run.root / BEFORE, run.dataset.class_map)
                self._fit("Self-training", trainer, examples, photos, start, work)
            else:
                self._fit("Training again", train.plugin, [*examples, *first], photos, None, work)


def _files_of(output: Output) -> dict[str, Path]:
    return {name.removeprefix(f"{output.stage}/"): output.root / name for name in output.record().written}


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
