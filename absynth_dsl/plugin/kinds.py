"""Styles, augmentations and clusterers."""

from abc import abstractmethod
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np

from absynth_dsl.arrays import Image, Lines, Rng
from absynth_dsl.errors import AbsynthError
from absynth_dsl.frame import Frame
from absynth_dsl.geometry.mesh import Mesh
from absynth_dsl.job import Pass
from absynth_dsl.options import Section, option


class Plugin(Section):
    def check(self) -> None:
        """Raise `AbsynthError` if the plugin cannot run, say for want of weights. Called before any rendering."""


class Style(Plugin):
    """Turns renders and photographs alike into line drawings."""

    @abstractmethod
    def __call__(self, rgb: Image) -> Lines: ...

    def torch_form(self) -> Any:
        """For the ONNX export, a module that does the same, from (1, 3, H, W) to (1, 1, H, W) in 0 to 1; or None."""
        return None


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
        return np.dstack([*drawings, np.minimum(*drawings[:2])][:3])


@dataclass(frozen=True)
class Sample:
    """A training image on its way through the augmentations."""

    image: Image
    frame: Frame
    style: StyleStack

    def with_image(self, image: Image) -> "Sample":
        return replace(self, image=image)


class Augmentation(Plugin):
    """Changes the images of the train split, after the style."""

    passes: ClassVar[tuple[Pass, ...]] = ()  # which it reads besides `rgb` and `instance`
    needs_style: ClassVar[bool] = False
    bake: bool = option(True, "Apply it to the exported images too. Training draws it afresh each epoch either way.")

    @abstractmethod
    def __call__(self, sample: Sample, rng: Rng) -> Sample: ...


class Clusterer(Plugin):
    """Finds the parts that should share a class."""

    @abstractmethod
    def __call__(self, parts: Mapping[str, Mesh]) -> Iterable[Iterable[str]]:
        """Groups of part names. A part in no group keeps a class of its own."""


def checked(plugin: Plugin, image: Image, shape: tuple[int, ...]) -> Image:
    """An image of another size would no longer match its labels."""
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.shape != shape:
        got = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
        raise AbsynthError(f"the plugin {type(plugin).__name__} must give a uint8 array of shape {shape}, not {got}")
    return image
