"""The `yolo` trainer: Ultralytics' networks, head and loss. Its work is imported only when it runs."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from absynth_dsl.plugin import Detector, History, Trainer, Training, option

Scale = Annotated[float, Field(ge=0.1, le=4)]


class Yolo(Trainer):
    """A YOLO detector on a pretrained backbone, or any of Ultralytics' own."""

    task: Literal["detect"] = option("detect", "What the model gives.")
    model: str = option(
        "resnet18",
        "`dinov2` or `resnet18`; or an Ultralytics name or file: a `.pt` is pretrained, a `.yaml` starts from nothing.",
        json_schema_extra={"format": "name-or-path"},
    )
    epochs: float | None = option(None, "Passes over the train split, one crop a view. Left out: 10.", gt=0, le=1e4)
    minutes: float | None = option(None, "Fit the schedule to this time, or to `epochs` if that ends first.", gt=0)
    batch: int = option(16, "Crops in a step.", ge=2, le=1024)
    lr: float | None = option(None, "The peak learning rate; left out, one that suits the model.", gt=0, le=1)
    crop: int = option(256, "The side of a training crop, in the network's pixels.", ge=64, le=2048, multiple_of=32)
    scales: tuple[Scale, ...] = option(
        [1], "Factors on the image's size. Prediction looks at each; training spans them.", min_length=1, max_length=5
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
