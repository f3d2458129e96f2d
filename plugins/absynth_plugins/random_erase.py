"""The `random_erase` augmentation."""

import math

from absynth_dsl.plugin import Augmentation, Rng, Sample, Share, option


class RandomErase(Augmentation):
    """Blanks a rectangle: white in a line drawing, and a random colour otherwise. The labels stay."""

    chance: Share = option(0.5, "The share of images that get one.")
    area: Share = option({"uniform": [0.01, 0.05]}, "Its share of the image. A part that it covers stays labelled.")

    def __call__(self, sample: Sample, rng: Rng) -> Sample:
        if rng.random() >= self.chance.draw(rng):
            return sample
        image = sample.image.copy()
        rows, columns = image.shape[:2]
        side, stretch = math.sqrt(self.area.draw(rng) * rows * columns), 3 ** rng.uniform(-0.5, 0.5)
        height, width = min(rows, round(side * stretch)), min(columns, round(side / stretch))
        top, left = rng.integers([rows - height + 1, columns - width + 1])
        image[top : top + height, left : left + width] = 255 if sample.style.styles else rng.integers(256, size=3)
        return sample.with_image(image)
