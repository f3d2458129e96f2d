"""Ultralytics' `.pt` files. They pickle whole models, so loading one as usual would run whatever code it holds."""

import threading
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from absynth_dsl.plugin import AbsynthError
from absynth_plugins.nn import internals

_allowing = threading.Lock()  # torch has one list of allowed classes for all threads


class _Inert:
    """Stands in for every class and function that a file names. It keeps its attributes, and does nothing."""

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, state: Any) -> None:
        vars(self).update(state if isinstance(state, dict) else {})


def read(path: Path) -> tuple[dict[str, Any], dict[str, Tensor]]:
    """The architecture and the weights."""
    try:
        with _allowing:
            names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
            with torch.serialization.safe_globals([(_Inert, name) for name in names]):
                saved = torch.load(path, "cpu", weights_only=True)
        model = (saved.get("ema") or saved["model"]) if isinstance(saved, dict) else saved
        return dict(model.yaml), dict(internals.unpickled_tensors(model))
    except Exception as error:
        raise AbsynthError(f"`train.model`: {path} is no Ultralytics checkpoint, or holds more than a model") from error
