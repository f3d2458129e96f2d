"""One style and one augmentation."""

import numpy as np

from absynth_dsl.plugin import Augmentation, Image, Lines, Rng, Sample, Share, Style, option


class Pencil(Style):
    """Dark where a pixel is darker than those around it."""

    radius: float = option(3, "How far it looks, in pixels.", gt=0, le=50)

    def __call__(self, rgb: Image) -> Lines:
        import cv2

        grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY) + np.float32(1)
        return (255 * (grey / cv2.GaussianBlur(grey, (0, 0), self.radius)).clip(0, 1) ** 4).round().astype(np.uint8)


class Specks(Augmentation):
    """Black dots, as from dust."""

    share: Share = option({"uniform": [0, 0.01]}, "The share of pixels.")

    def __call__(self, sample: Sample, rng: Rng) -> Sample:
        image = sample.image.copy()
        image[rng.random(image.shape[:2]) < self.share.draw(rng)] = 0
        return sample.with_image(image)
