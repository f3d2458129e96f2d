"""Training. The old model stays until the new one is whole, and is then kept aside."""

import shutil
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any

from absynth_dsl.kinds import Training
from absynth_dsl.model.card import FILE, Card
from absynth_dsl.pipeline.keys import Key
from absynth_dsl.pipeline.stage import Stage
from absynth_dsl.pipeline.training_data import training_examples
from absynth_dsl.spec.scene import Spec
from absynth_dsl.system import files
from absynth_dsl.system.files import Files


class ModelStage(Stage):
    name = "model"
    claims = (f"model/{FILE}",)
    work = "training"
    _checked = False

    def is_wanted(self) -> bool:
        return self.spec.scene.train is not None

    def prepare(self) -> None:
        """Weights are fetched only if there may be something to train."""
        super().prepare()
        if not (self.run.class_map and self.output.is_current(self.run.keys.model(self.run.class_map))):
            self._check_plugins()

    def _check_plugins(self) -> None:
        if self.spec.scene.train and not self._checked:
            self.spec.styling("train").check()
            self.spec.scene.train.plugin.check()
            self._checked = True

    def key(self) -> Key:
        return self.run.keys.model(self.run.dataset.class_map).if_only(partial(self.run.same_labels, "train"))

    def contents(self) -> Files:
        work = self.work_folder()
        if not (work / "model" / FILE).exists():
            self._check_plugins()
            self._train(work / "model", work / "scratch")
        if kept := self.output.keep_whole():
            self.run.progress.note(f"The earlier model is kept in {kept}, where `absynth predict` can load it.")
        return (
            (path.relative_to(work).as_posix(), path) for path in sorted((work / "model").rglob("*")) if path.is_file()
        )

    def _train(self, folder: Path, scratch: Path) -> None:
        spec, classes = self.spec, self.run.dataset.class_map
        task = spec.task
        assert spec.scene.train and task
        for own in folder, scratch:
            own.mkdir(parents=True, exist_ok=True)
        examples, photos = training_examples(self.run, task)
        seed = spec.splits.get("train", spec.scene).seed
        with self.run.progress.stage("Training", len(examples)) as stage:
            parts = tuple(classes.class_of.items())
            training = Training(
                classes.names, examples, bool(spec.scene.style), seed, folder, scratch, stage.update, parts
            )
            history = spec.scene.train.plugin.train(training)
        copies = tuple(_copy_style_files(spec, folder))
        card = Card(
            classes=classes.classes,
            stated={part: name for part, name in spec.class_by_part().items() if name != part},
            boxes=spec.scene.labels.boxes,
            long_side_px=task.long_side_px(spec.long_side_px),
            style=tuple(own.anywhere().as_yaml() | names for own, names in zip(spec.scene.style, copies, strict=True)),
            style_files=copies,
            train=_without_folders(spec.scene.train.as_yaml()),
            task=task.goal.task,
            crops=task.goal.crops,
            photos=tuple(sorted(photos)),
            device=history.device,
            images_seen=tuple(history.images),
            curves=history.curves,
            range_test=history.range_test,
        )
        files.write(folder / FILE, card.model_dump_json(indent=1))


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
