"""Styles, augmentations and clusterers."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, TypeVar

import numpy as np

from absynth_dsl.arrays import Array, Image, Lines, Rng
from absynth_dsl.devices import CHOICES, Device
from absynth_dsl.errors import AbsynthError
from absynth_dsl.frame import Frame
from absynth_dsl.geometry.mesh import Mesh
from absynth_dsl.job import Pass
from absynth_dsl.options import Section, added, option

if TYPE_CHECKING:
    from absynth_dsl.motion import Motion

Pair = tuple[str, str]
P = TypeVar("P", bound="Plugin")


class Plugin(Section):
    METHOD: ClassVar[int | None] = None
    """A number to raise when the same input gives another result. Without one, each version of the package is taken
    to. It is not inherited."""

    def check_offline(self) -> None:
        """Raise `AbsynthError` for what can be known to be wrong with no download. `validate` calls it."""

    def check(self) -> None:
        """Raise `AbsynthError` if the plugin cannot run, say for want of weights. Called before any rendering."""


class OnDevice(Plugin):
    """A further base class for a plugin that runs a network. Its `device` is no part of any stage's key."""

    device: Device = added("auto", f"{CHOICES}. `auto` follows the scene's `device`.")


def placed(plugin: P, device: str) -> P:
    """On that device, unless it has its own or needs none."""
    follows = isinstance(plugin, OnDevice) and plugin.device == "auto" and device != "auto"
    return plugin.model_copy(update={"device": device}) if follows else plugin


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
        return np.dstack([*drawings, np.minimum(*drawings[:2])][:3])


@dataclass(frozen=True)
class Sample:
    """A training image on its way through the augmentations."""

    image: Image
    frame: Frame
    style: StyleStack
    motions: tuple["Motion", ...] = ()  # which have led from the stored frame to this one

    def with_image(self, image: Image) -> "Sample":
        return replace(self, image=image)

    def cropped(self, x: int, y: int, width: int, height: int) -> "Sample":
        """With every pass and label. Only an augmentation that says that it `moves` may call it."""
        if min(x, y, width - 1, height - 1) < 0 or y + height > len(self.image) or x + width > self.image.shape[1]:
            raise AbsynthError(f"a crop of {width}x{height} at {x}, {y} does not lie within the image")
        return self._moved(window=(x, y, width, height), size=(width, height))

    def flipped(self, horizontal: bool = False, vertical: bool = False) -> "Sample":
        """Likewise."""
        size = self.image.shape[1::-1]
        return self._moved(window=(0, 0, *size), size=size, mirror=(horizontal, vertical))

    def _moved(self, **how: Any) -> "Sample":
        from absynth_dsl.motion import Motion  # OpenCV is not needed to validate a scene

        motion = Motion(**how)
        return Sample(motion.image(self.image), motion.frame(self.frame), self.style, (*self.motions, motion))


class Augmentation(Plugin):
    """Changes the images of the train split, after the style."""

    passes: ClassVar[tuple[Pass, ...]] = ()  # which it reads besides `rgb` and `instance`
    needs_style: ClassVar[bool] = False
    moves: ClassVar[bool] = False  # whether it crops or flips
    bake: bool = option(True, "Apply it to the exported images too. Training draws it afresh each epoch either way.")

    @abstractmethod
    def __call__(self, sample: Sample, rng: Rng) -> Sample: ...

    def mirrors(self) -> bool:
        """Whether it may give a mirror image, which no pose in BOP can describe."""
        return False


@dataclass(frozen=True)
class Grouping:
    """Groups of part names, with what the pictures of a clustering show. Arrays are in the order of the parts."""

    groups: Sequence[Sequence[str]]
    similarity: Array | None = None  # (N, N): greater is more alike
    coordinates: Array | None = None  # (N, 2)

    def __iter__(self) -> Iterator[Sequence[str]]:
        return iter(self.groups)


@dataclass(frozen=True)
class Tuning:
    """How to teach a clusterer which shapes belong together."""

    categories: Mapping[str, Sequence[Mesh]]
    epochs: int
    lr: float
    batch: int
    folder: Path  # the model's files go here
    report: Callable[[int, int], None]  # call it with the steps done and the steps in all


class Clusterer(Plugin):
    """Finds the parts that should share a class."""

    apart: tuple[Pair, ...] = added([], "Pairs of parts that must not share a class.")
    together: tuple[Pair, ...] = added([], "Pairs of parts that must.")

    @abstractmethod
    def __call__(self, parts: Mapping[str, Mesh]) -> Iterable[Iterable[str]]:
        """Groups of part names, or a `Grouping`. A part in no group keeps a class of its own."""

    def finetune(self, tuning: Tuning) -> None:
        raise AbsynthError(f"the clusterer {type(self).__name__} cannot be fine-tuned")


def augmented(augmentation: Augmentation, sample: Sample, rng: Rng) -> Sample:
    result, name = augmentation(sample, rng), type(augmentation).__name__
    moved = isinstance(result, Sample) and len(result.motions) > len(sample.motions)
    if moved and not augmentation.moves:
        raise AbsynthError(f"the plugin {name} crops or flips, so it must set `moves = True`")
    if not isinstance(result, Sample) or (result.frame is not sample.frame and not moved):
        raise AbsynthError(f"the plugin {name} must return `sample.with_image(...)`")
    checked(augmentation, result.image, (*result.frame.instance.shape, *sample.image.shape[2:]))
    return result


def checked(plugin: Plugin, image: Image, shape: tuple[int, ...]) -> Image:
    """An image of another size would no longer match its labels."""
    if not isinstance(image, np.ndarray) or image.dtype != np.uint8 or image.shape != shape:
        got = f"{image.dtype} {image.shape}" if isinstance(image, np.ndarray) else type(image).__name__
        raise AbsynthError(f"the plugin {type(plugin).__name__} must give a uint8 array of shape {shape}, not {got}")
    return image
