"""The `random_erase` augmentation."""

import math

import numpy as np

from absynth_dsl.plugin import Augmentation, Rng, Sample, Share, option

TRIES = 20


class RandomErase(Augmentation):
    """Blanks a rectangle: white in a line drawing, and a random colour otherwise. The labels stay."""

    METHOD = 1

    chance: Share = option(0.5, "The probability that an image gets one, if there is a place for it.")
    area: Share = option({"uniform": [0.01, 0.05]}, "Its fraction of the image.")
    most_hidden: float = option(0.5, "It covers no more than this fraction of any instance.", ge=0, le=1)

    def __call__(self, sample: Sample, rng: Rng) -> Sample:
        if rng.random() >= self.chance.draw(rng):
            return sample
        rows, columns = sample.image.shape[:2]
        side = math.sqrt(self.area.draw(rng) * rows * columns)
        stretch = 3 ** rng.uniform(-0.5, 0.5)
        height, width = min(rows, round(side * stretch)), min(columns, round(side / stretch))
        for top, left in rng.integers([rows - height + 1, columns - width + 1], size=(TRIES, 2)):
            window = slice(top, top + height), slice(left, left + width)
            hidden = np.bincount(sample.frame.instance[window].ravel(), minlength=2**16)
            if all(hidden[label.instance] <= self.most_hidden * label.pixels_visible for label in sample.frame.labels):
                image = sample.image.copy()
                image[window] = 255 if sample.style.styles else rng.integers(256, size=3)
                return sample.with_image(image)
        return sample
