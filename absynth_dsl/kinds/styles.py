"""Styles."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from absynth_dsl.core import Image, Lines
from absynth_dsl.errors import AbsynthError
from absynth_dsl.kinds.base import Plugin


class Style(Plugin):
    """Turns renders and photographs alike into line drawings."""

    @abstractmethod
    def __call__(self, rgb: Image) -> Lines: ...

    def torch_form(self) -> Any:
        """For the ONNX export, a module that does the same, from (1, 3, H, W) to (1, 1, H, W) in 0 to 1; or None."""
        return None

    def files(self) -> dict[str, Path]:
        """The files that it reads, each by the option that can name it. A trained model keeps copies of them."""
        return {name: value for name, value in self.model_dump(by_alias=True).items() if isinstance(value, Path)}


@dataclass(frozen=True)
class StyleStack:
    """A scene's styles as one function: colour for none, grey for one, and a channel each for two or three."""

    styles: tuple[Style, ...]

    def __hash__(self) -> int:
        return hash(repr(self.styles))  # a style's options may hold lists

    def __call__(self, rgb: Image) -> Image:
        drawings = [checked(style, style(rgb), rgb.shape[:2]) for style in self.styles]
        if len(drawings) < 2:
            return drawings[0] if drawings else rgb
        return np.dstack(as_channels(drawings))


def as_channels(drawings: Sequence[Any]) -> list[Any]:
    """Red, green and blue from one to three arrays or tensors. What is lacking is the darkest of them."""
    darkest = drawings[0].clip(max=drawings[-1])
    return [*drawings, darkest, darkest][:3]


def checked(plugin: Plugin, image: Image, shape: tuple[int, ...]) -> Image:
    """An image of another size would no longer match its labels."""
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.shape != shape:
        got = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
        raise AbsynthError(f"the plugin {type(plugin).__name__} must give a uint8 array of shape {shape}, not {got}")
    return image
