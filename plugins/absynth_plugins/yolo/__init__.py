"""The `yolo` trainer: Ultralytics' networks, head and loss. Its work is imported only when it runs."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import Field

from absynth_dsl.plugin import Detector, History, Trainer, Training, option

Scale = Annotated[float, Field(ge=0.1, le=4)]


class Yolo(Trainer):
    """A YOLO detector on a pretrained backbone, or any of Ultralytics' own."""

    task: Literal["detect"] = option("detect", "What the model gives.")
    model: str = option(
        "dinov2",
        "`dinov2` or `resnet18`; or an Ultralytics name or file: a `.pt` is pretrained, a `.yaml` starts from nothing.",
        json_schema_extra={"format": "name-or-path"},
    )
    epochs: float | None = option(
        None, "Crops for each training view. Left out: 10, or as `minutes` allows.", gt=0, le=1e4
    )
    minutes: float | None = option(None, "Fit the schedule to this time, or to `epochs` if that ends first.", gt=0)
    batch: int = option(16, "Crops in a step.", ge=2, le=1024)
    lr: float = option(0.003, "The peak learning rate.", gt=0, le=1)
    crop: int = option(256, "The side of a training crop, in the network's pixels.", ge=64, le=2048, multiple_of=32)
    scale: Scale = option(1, "A factor on every image's size; below 1 is quicker, where parts are large.")
    pyramid: tuple[Scale, ...] | None = option(
        None,
        "Prediction looks at each of these further factors. Left out: 0.65, 0.9 and 1.2 for `dinov2`, else 1.",
        min_length=1,
        max_length=5,
    )
    device: Literal["auto", "cpu", "cuda"] = option("auto", "`auto` takes the GPU when there is one.")

    def check(self) -> None:
        from absynth_plugins.yolo import hardware, networks

        hardware.device(self.device)
        networks.pretrained(self.model, classes=1)

    def train(self, training: Training) -> History:
        from absynth_plugins.yolo.loop import train

        return train(self, training)

    @classmethod
    def load(cls, folder: Path) -> Detector:
        from absynth_plugins.yolo.detector import YoloDetector

        return YoloDetector.load(folder)

    @classmethod
    def export_onnx(cls, folder: Path, long_side_px: int, styles: Sequence[Any]) -> bytes:
        from absynth_plugins.yolo.export import export_onnx

        return export_onnx(folder, long_side_px, styles)
