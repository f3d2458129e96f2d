"""From a frame to the dataset's image: the style, and then the augmentations."""

from collections.abc import Sequence
from dataclasses import dataclass

from absynth_dsl.core import Frame, Image, Pass, Rng
from absynth_dsl.kinds import Augmentation, Sample, StyleStack
from absynth_dsl.kinds.augmentations import augmented


@dataclass(frozen=True)
class Styling:
    style: StyleStack
    augmentations: Sequence[Augmentation]

    @property
    def passes(self) -> set[Pass]:
        return {name for augmentation in self.augmentations for name in augmentation.passes}

    def __bool__(self) -> bool:
        return bool(self.style.styles or self.augmentations)

    def check(self) -> None:
        for plugin in (*self.style.styles, *self.augmentations):
            plugin.check()

    def baked(self) -> "Styling":
        return Styling(self.style, [augmentation for augmentation in self.augmentations if augmentation.bake])

    def after_baked(self) -> "Styling | None":
        """What is left to do to a stored image, if that has had augmentations, and its pixels are still the frame's."""
        count = len(self.baked().augmentations)
        baked, rest = self.augmentations[:count], self.augmentations[count:]
        return Styling(self.style, rest) if baked and all(own.bake and not own.moves for own in baked) else None

    def unmoving(self) -> "Styling":
        return Styling(self.style, [augmentation for augmentation in self.augmentations if not augmentation.moves])

    def __call__(self, frame: Frame, rng: Rng, drawing: Image | None = None) -> Sample:
        """`drawing` is the frame in the style, if that is at hand."""
        sample = Sample(self.style(frame.rgb) if drawing is None else drawing, frame, self.style)
        for augmentation in self.augmentations:
            sample = augmented(augmentation, sample, rng)
        return sample
