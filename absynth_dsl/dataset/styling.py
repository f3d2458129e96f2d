"""From a frame to the dataset's image: the style, and then the augmentations."""

from collections.abc import Sequence
from dataclasses import dataclass

from absynth_dsl.arrays import Image, Rng
from absynth_dsl.errors import AbsynthError
from absynth_dsl.frame import Frame
from absynth_dsl.job import Pass
from absynth_dsl.plugin.kinds import Augmentation, Sample, StyleStack, checked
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

    def __call__(self, frame: Frame, rng: Rng) -> Image:
        sample = Sample(self.style(frame.rgb), frame, self.style)
        for augmentation in self.augmentations:
            result = augmentation(sample, rng)
            if not isinstance(result, Sample) or result.frame is not frame:
                raise AbsynthError(f"the plugin {type(augmentation).__name__} must return `sample.with_image(...)`")
            sample = sample.with_image(checked(augmentation, result.image, sample.image.shape))
        return sample.image
