"""A style that is a network."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

from absynth_dsl.plugin import Image, Lines, Style


class Learned(Style):
    """Its torch form is the only form, so that training, `predict` and the ONNX file cannot differ."""

    weights: Path | None

    @abstractmethod
    def default_weights(self) -> Path: ...

    @abstractmethod
    def torch_form(self) -> Any: ...

    def files(self) -> dict[str, Path]:
        return {"weights": self.weights or self.default_weights()}

    def check(self) -> None:
        self.torch_form()

    def __call__(self, rgb: Image) -> Lines:
        from absynth_plugins.learning.tensors import draw

        return draw(self.torch_form(), rgb)
