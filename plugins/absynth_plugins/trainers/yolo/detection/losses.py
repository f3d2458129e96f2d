"""Ultralytics' losses, as our loops call them."""

from typing import Any

from torch import Tensor

from absynth_plugins.trainers.yolo import library

CLASS_GAIN = 1.5  # three times Ultralytics': parts are easier to find than to tell apart


def criterion_of(network: Any, kind: Any = None) -> Any:
    """Some of the losses change from epoch to epoch. They see our schedule as 100 of them."""
    network.args = library.get_cfg(overrides={"epochs": 100, "cls": CLASS_GAIN})
    return kind(network) if kind else network.init_criterion()


def in_float32(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(in_float32, value))
    if isinstance(value, dict):
        return {key: in_float32(item) for key, item in value.items()}
    return value.float() if isinstance(value, Tensor) else value
