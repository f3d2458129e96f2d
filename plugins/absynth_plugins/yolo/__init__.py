"""The `yolo` trainer: Ultralytics' networks, heads and losses. Its work is imported only when it runs."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, WithJsonSchema, model_validator

from absynth_dsl import host
from absynth_dsl.options import added, refuse_changed
from absynth_dsl.plugin import AbsynthError, Detector, Goal, History, OnDevice, Trainer, Training, option
from absynth_plugins.yolo.model_names import is_on_hub

Scale = Annotated[float, Field(ge=0.1, le=4)]
_RATE = {"type": ["number", "string"], "exclusiveMinimum": 0, "maximum": 1}
Rate = Annotated[
    Annotated[float, Field(gt=0, le=1)] | Literal["auto"],
    WithJsonSchema(_RATE | {"if": {"type": "string"}, "then": {"enum": ["auto"]}}),
]
SECOND_STAGE_SHARE = 0.25  # of `minutes`


class Yolo(Trainer, OnDevice):
    """A detector, segmenter or classifier on a pretrained backbone, or any of Ultralytics' own."""

    METHOD = 1

    task: Literal["detect", "segment", "classify"] = option("detect", "Boxes, boxes with masks, or one class an image.")
    model: str = option(
        "dinov2",
        "`dinov2` or `resnet18`; or an Ultralytics name or file: a `.pt` is pretrained, a `.yaml` starts from nothing. "
        "For `classify`, also any ResNet or DINOv2 on Hugging Face.",
        json_schema_extra={"format": "name-or-path"},
    )
    epochs: float | None = option(
        None, "Crops for each training example. Left out: 10, 3 for `classify`, or as `minutes` allows.", gt=0, le=1e4
    )
    minutes: float | None = option(None, "Fit the schedule to this time, or to `epochs` if that ends first.", gt=0)
    batch: int = option(16, "Crops in a step.", ge=2, le=1024)
    lr: Rate = option(0.003, "The peak learning rate. For `classify`, `auto` finds it by a range test.")
    crop: int = option(256, "The side of a training crop, in the network's pixels.", ge=64, le=2048, multiple_of=32)
    scale: Scale = option(1, "A factor on every image's size; below 1 is quicker, where parts are large.")
    pyramid: tuple[Scale, ...] | None = option(
        None,
        "Prediction looks at each of these further factors. Left out: 0.65, 0.9 and 1.2 for `dinov2`, else 1.",
        min_length=1,
        max_length=5,
    )
    second_stage: bool = added(False, "A classifier on crops names the exact part within a merged class.")
    images: Literal["crops", "whole"] = added("crops", "`classify`: of each instance, or views that show one class.")
    layers: Literal["last", "all"] | None = added(
        None, "Which layers of a classifier learn. Left out: the last, or all of a `.yaml`."
    )
    size: int = added(128, "The side that a classifier's images are brought to.", ge=32, le=1024, multiple_of=32)
    patience: int = added(5, "A classifier stops when so many twentieths of its schedule bring no gain.", ge=1)

    @model_validator(mode="after")
    def _options_suit_the_task(self) -> Self:
        others = ["crop", "scale", "pyramid", "second_stage"] if self.task == "classify" else ["images"]
        others += [] if self.task == "classify" or self.second_stage else ["layers", "size", "patience"]
        refuse_changed(self, others, f"does not apply to `task: {self.task}`")
        if self.lr == "auto" and self.task != "classify":
            raise ValueError("`lr: auto` is for `task: classify`; give a number, or leave `lr` out")
        return self

    def goal(self) -> Goal:
        return Goal(self.task, self.task == "classify" and self.images == "crops", self.size)

    def check_offline(self) -> None:
        if not is_on_hub(self.model, self.task):
            with host.restored():
                from absynth_plugins.yolo import networks

            networks.check_offline(self.model, self.task)

    def check(self) -> None:
        with host.restored():
            from absynth_plugins.learning.device import choose, own_random_state
            from absynth_plugins.yolo.classify import bodies

        choose(self.device)
        with own_random_state():
            if self.task == "classify" or self.second_stage:
                bodies.pretrained("dinov2" if self.second_stage else self.model)
            if self.task != "classify":
                from absynth_plugins.yolo import networks

                networks.pretrained(self.model, 1, self.task)

    def train(self, training: Training) -> History:
        import torch

        from absynth_plugins.learning.device import choose, own_random_state

        host.keep_freed_memory()
        try:
            with own_random_state(choose(self.device), training.seed):
                return self._train(training)
        except torch.OutOfMemoryError as error:
            raise AbsynthError("the GPU ran out of memory; lower `train.batch`, or choose another `device`") from error

    def _train(self, training: Training) -> History:
        if self.task == "classify":
            from absynth_plugins.yolo.classify.training import train_classifier

            items = [
                (int(example.classes[0]), lambda rng, e=example: e.sample(rng).image) for example in training.examples
            ]
            return train_classifier(self, training, items, len(training.classes))
        from absynth_plugins.yolo.classify import second_stage
        from absynth_plugins.yolo.loop import train

        if not (self.second_stage and second_stage.is_needed(training)):
            return train(self, training)
        second = self.minutes and self.minutes * SECOND_STAGE_SHARE
        history = train(self.model_copy(update={"minutes": self.minutes and self.minutes - (second or 0)}), training)
        own = {"model": "dinov2", "minutes": second, "epochs": self.epochs and min(self.epochs, 2), "lr": "auto"}
        named = second_stage.train(self.model_copy(update=own), training)
        return replace(history, range_test=named.range_test)

    @classmethod
    def load(cls, folder: Path) -> Detector:
        return cls.load_on(folder, "auto")

    @classmethod
    def load_on(cls, folder: Path, device: str) -> Detector:
        with host.restored():
            from absynth_plugins.yolo.classify import classifier, second_stage

        if (folder / classifier.FILE).exists():
            return classifier.Classifier.load(folder, device).classify
        from absynth_plugins.yolo.detector import YoloDetector

        detector, has_second = YoloDetector.load(folder, device), (folder / second_stage.FOLDER).exists()
        return second_stage.TwoStages.load(detector, folder, device) if has_second else detector

    @classmethod
    def export_onnx(cls, folder: Path, long_side_px: int, styles: Sequence[Any]) -> bytes:
        with host.restored():
            from absynth_plugins.yolo.export import export_onnx

        return export_onnx(folder, long_side_px, styles)
