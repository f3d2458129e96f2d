"""A style that is a network."""

from abc import abstractmethod
from pathlib import Path
from typing import Any

from absynth_dsl.plugin import Image, Lines, OnDevice, Style


class Learned(Style, OnDevice):
    """Its torch form is the only form, so that training, `predict` and the ONNX file cannot differ."""

    weights: Path | None

    @abstractmethod
    def default_weights(self) -> Path: ...

    @abstractmethod
    def torch_form(self) -> Any: ...

    def files(self) -> dict[str, Path]:
        return {"weights": self.weights or self.default_weights()}

    def check_offline(self) -> None:
        if self.weights:
            self.torch_form()

    def check(self) -> None:
        from absynth_plugins.nn.device import choose

        choose(self.device)
        self.torch_form()

    def __call__(self, rgb: Image) -> Lines:
        from absynth_plugins.nn.device import choose
        from absynth_plugins.nn.tensors import draw

        return draw(self.torch_form(), rgb, choose(self.device))
