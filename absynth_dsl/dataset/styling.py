"""From a frame to the dataset's image: the style, and then the augmentations."""

from collections.abc import Sequence
from dataclasses import dataclass

from absynth_dsl.arrays import Image, Rng
from absynth_dsl.frame import Frame
from absynth_dsl.job import Pass
from absynth_dsl.plugin.kinds import Augmentation, Sample, StyleStack, augmented
from absynth_dsl.spec.scene import Spec


@dataclass(frozen=True)
class Styling:
    style: StyleStack
    augmentations: Sequence[Augmentation]

    @classmethod
    def of(cls, spec: Spec, split: str) -> "Styling":
        return cls(spec.scene.style_stack, [step.plugin for step in spec.augment(split)])

    @property
    def passes(self) -> set[Pass]:
        return {name for augmentation in self.augmentations for name in augmentation.passes}

    def __bool__(self) -> bool:
        return bool(self.style.styles or self.augmentations)

    def baked(self) -> "Styling":
        return Styling(self.style, [augmentation for augmentation in self.augmentations if augmentation.bake])

    def unmoving(self) -> "Styling":
        return Styling(self.style, [augmentation for augmentation in self.augmentations if not augmentation.moves])

    def __call__(self, frame: Frame, rng: Rng, drawing: Image | None = None) -> Sample:
        """`drawing` is the frame in the style, if that is at hand."""
        sample = Sample(self.style(frame.rgb) if drawing is None else drawing, frame, self.style)
        for augmentation in self.augmentations:
            sample = augmented(augmentation, sample, rng)
        return sample
