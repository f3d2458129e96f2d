"""The `yolo` trainer: Ultralytics' networks, heads and losses. Its work is imported only when it runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, WithJsonSchema, model_validator

from absynth_dsl.plugin import (
    AbsynthError,
    Detector,
    Goal,
    History,
    OnDevice,
    Trainer,
    Training,
    added,
    host,
    option,
    refuse_changed,
)
from absynth_plugins.trainers.yolo.model_names import CASCADE, shipped
from absynth_plugins.trainers.yolo.tasks import TASKS, saved_task

CONTINUING_LR = 0.5  # a factor
Scale = Annotated[float, Field(ge=0.1, le=4)]
_RATE = {"type": ["number", "string"], "exclusiveMinimum": 0, "maximum": 1}
Rate = Annotated[
    Annotated[float, Field(gt=0, le=1)] | Literal["auto"],
    WithJsonSchema(_RATE | {"if": {"type": "string"}, "then": {"enum": ["auto"]}}),
]


class Yolo(Trainer, OnDevice):
    """A detector, segmenter or classifier on a pretrained backbone, or any of Ultralytics' own."""

    METHOD = 1
    continues = True

    task: Literal["detect", "segment", "classify"] = option("detect", "Boxes, boxes with masks, or one class an image.")
    model: str = option(
        CASCADE,
        "`cascade`, `dinov2` or `resnet18`; or an Ultralytics name or file: a `.pt` is pretrained, a `.yaml` starts "
        "from nothing. For `classify`, `cascade` means `dinov2`, and any ResNet or DINOv2 on Hugging Face will do.",
        json_schema_extra={"format": "name-or-path"},
    )
    epochs: float | None = option(
        None,
        "Passes over the training examples. Left out: 10, 3 for `classify`, or as `minutes` allows.",
        gt=0,
        le=1e4,
    )
    minutes: float | None = option(None, "Fit the schedule to this time, or to `epochs` if that ends first.", gt=0)
    batch: int = option(16, "Crops in a step.", ge=2, le=1024)
    lr: Rate = option(0.003, "The peak learning rate. For `classify`, `auto` finds it by a range test.")
    crop: int = option(256, "The side of a training crop, in the network's pixels.", ge=64, le=2048, multiple_of=32)
    scale: Scale = option(1, "A factor on every image's size; below 1 is quicker, where parts are large.")
    pyramid: tuple[Scale, ...] | None = option(
        None,
        "Further factors, for multi-scale inference. Left out: 1/3 and 1 for `cascade`; 0.65, 0.9 and 1.2 for "
        "`dinov2`; else 1.",
        min_length=1,
        max_length=5,
    )
    true_size: bool = added(
        False,
        "`cascade`: photographs are whole frames with the renders' lens and distance, so size helps to name a part.",
    )
    second_stage: bool = added(False, "A classifier on crops names the exact part within a merged class.")
    images: Literal["crops", "whole"] = added("crops", "`classify`: of each instance, or views that show one class.")
    layers: Literal["last", "all"] | None = added(
        None, "Which layers of a classifier learn. Left out: the last (a linear probe), or all of a `.yaml`."
    )
    size: int = added(128, "The side that a classifier's images are brought to.", ge=32, le=1024, multiple_of=32)
    patience: int = added(
        5, "Early stopping: a classifier is validated 20 times, and stops after so many with no gain.", ge=1
    )

    @model_validator(mode="before")
    @classmethod
    def _a_classifier_needs_no_proposals(cls, options: Any) -> Any:
        if isinstance(options, dict) and options.get("task") == "classify" and options.get("model", CASCADE) == CASCADE:
            return options | {"model": "dinov2"}
        return options

    @model_validator(mode="after")
    def _options_suit_the_task(self) -> Self:
        refuse_changed(self, TASKS[self.task].unused_options(self), f"does not apply to `task: {self.task}`")
        refuse_changed(self, ["true_size"] * (self.model != CASCADE), f"is for `model: {CASCADE}`; remove it")
        return self

    def earlier_defaults(self) -> dict[str, Any]:
        return {} if "model" in self.model_fields_set else {"model": "dinov2"}

    def shipped(self, line_drawings: bool) -> list[Path]:
        return [shipped(line_drawings)] * (line_drawings and self.model in (CASCADE, "dinov2"))

    def inherited(self, earlier: dict[str, Any]) -> dict[str, Any]:
        is_stated = "model" in self.model_fields_set and (self.task, self.model) != ("classify", "dinov2")
        if is_stated and Path(self.model).name != Path(earlier["model"]).name:
            raise AbsynthError(f"that model is `{earlier['model']}`, not `{self.model}`; leave `train.model` out")
        return {"model": earlier["model"]}

    def continuing(self, earlier: dict[str, Any], effort: float) -> Self:
        """`minutes` stays the limit. A budget of `epochs` follows the number of examples by itself."""
        minutes = self.minutes and min(self.minutes, effort * max(self.minutes, earlier.get("minutes") or 0))
        lr = self.lr if self.lr == "auto" else self.lr * CONTINUING_LR
        return super().continuing(earlier, effort).model_copy(update={"minutes": minutes, "lr": lr})

    def goal(self) -> Goal:
        return Goal(self.task, self.images == "crops" and TASKS[self.task].takes_crops, self.size)

    def check_offline(self) -> None:
        if not self.from_run and not TASKS[self.task].is_on_hub(self.model):
            with host.restored():
                from absynth_plugins.trainers.yolo import networks

            networks.check_offline(self.model, self.task)

    def check(self) -> None:
        with host.restored():
            from absynth_plugins.nn.device import choose, own_random_state

        choose(self.device)
        with own_random_state(), host.restored():
            if not self.from_run:
                TASKS[self.task].fetch(self)

    def train(self, training: Training) -> History:
        import torch

        from absynth_plugins.nn.device import choose, own_random_state

        host.keep_freed_memory()
        try:
            with own_random_state(choose(self.device), training.seed):
                return TASKS[self.task].train(self, training)
        except torch.OutOfMemoryError as error:
            raise AbsynthError("the GPU ran out of memory; lower `train.batch`, or choose another `device`") from error

    @classmethod
    def load(cls, folder: Path) -> Detector:
        return cls.load_on(folder, "auto")

    @classmethod
    def load_on(cls, folder: Path, device: str) -> Detector:
        with host.restored():
            return saved_task(folder).load(folder, device)

    @classmethod
    def export_onnx(cls, folder: Path, long_side_px: int, styles: Sequence[Any]) -> bytes:
        with host.restored():
            from absynth_plugins.trainers.yolo.export import export_onnx

            network = saved_task(folder).load_network(folder, "cpu")
        return export_onnx(network, long_side_px, styles)

    @classmethod
    def export_plain(
        cls, folder: Path, long_side_px: int, styles: Sequence[Any], size: tuple[int, int]
    ) -> dict[str, bytes]:
        with host.restored():
            from absynth_plugins.trainers.yolo.export import export_plain

            network = saved_task(folder).load_network(folder, "cpu")
        return export_plain(network, long_side_px, styles, size)
