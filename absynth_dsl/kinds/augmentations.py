"""Augmentations."""

from abc import abstractmethod
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar

from absynth_dsl.core import Frame, Image, Pass, Rng
from absynth_dsl.core.options import option
from absynth_dsl.errors import AbsynthError
from absynth_dsl.kinds.base import Plugin
from absynth_dsl.kinds.styles import StyleStack, checked

if TYPE_CHECKING:
    from absynth_dsl.imaging.crop_flip import CropFlip


@dataclass(frozen=True)
class Sample:
    """A training image on its way through the augmentations."""

    image: Image
    frame: Frame
    style: StyleStack
    crop_flips: tuple["CropFlip", ...] = ()  # which have led from the stored frame to this one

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
        from absynth_dsl.imaging.crop_flip import CropFlip  # OpenCV is not needed to validate a scene

        crop_flip = CropFlip(**how)
        return Sample(
            crop_flip.image(self.image), crop_flip.frame(self.frame), self.style, (*self.crop_flips, crop_flip)
        )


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


def augmented(augmentation: Augmentation, sample: Sample, rng: Rng) -> Sample:
    result = augmentation(sample, rng)
    name = type(augmentation).__name__
    moved = isinstance(result, Sample) and len(result.crop_flips) > len(sample.crop_flips)
    if moved and not augmentation.moves:
        raise AbsynthError(f"the plugin {name} crops or flips, so it must set `moves = True`")
    if not isinstance(result, Sample) or (result.frame is not sample.frame and not moved):
        raise AbsynthError(f"the plugin {name} must return `sample.with_image(...)`")
    checked(augmentation, result.image, (*result.frame.instance.shape, *sample.image.shape[2:]))
    return result
