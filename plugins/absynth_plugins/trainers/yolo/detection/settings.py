"""What a detector needs to know of its training."""

from collections.abc import Sequence
from dataclasses import dataclass

from absynth_plugins.trainers.yolo import networks


@dataclass(frozen=True)
class Settings:
    architecture: networks.Architecture
    classes: int
    crop: int
    scales: Sequence[float]
    line_drawings: bool
    log_lengths: Sequence[Sequence[float]] = ()  # of each class's boxes in training: their mean and deviation
    calibration: Sequence[float] = ()  # the slope and the offset of a score's logit
