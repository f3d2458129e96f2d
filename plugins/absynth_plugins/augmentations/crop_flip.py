"""The `flip` and `crop` augmentations, which move every pass and label with the image."""

from absynth_dsl.plugin import Augmentation, Rng, Sample, Share, option


class Flip(Augmentation):
    """Mirrors the image. A handed part then looks like its twin, and keeps its own label."""

    METHOD = 1
    moves = True

    horizontal: Share = option(0.5, "The probability that an image is mirrored from left to right.")
    vertical: Share = option(0, "And from top to bottom.")

    def __call__(self, sample: Sample, rng: Rng) -> Sample:
        horizontal, vertical = (
            bool(rng.random() < fraction.draw(rng)) for fraction in (self.horizontal, self.vertical)
        )
        return sample.flipped(horizontal, vertical) if horizontal or vertical else sample

    def mirrors(self) -> bool:
        """Both ways at once is a rotation."""
        across, down = self.horizontal.support, self.vertical.support
        return (across[1] > 0 and down[0] < 1) or (down[1] > 0 and across[0] < 1)


class Crop(Augmentation):
    """Cuts out a window at a random position. Nothing is resampled, so the image gets smaller."""

    METHOD = 1
    moves = True

    size: Share = option({"uniform": [0.6, 1]}, "The window's width and height, as a fraction of the image's.")

    def __call__(self, sample: Sample, rng: Rng) -> Sample:
        rows, columns = sample.image.shape[:2]
        fraction = self.size.draw(rng)
        width, height = (min(side, max(16, round(fraction * side))) for side in (columns, rows))
        x, y = rng.integers([columns - width + 1, rows - height + 1]).tolist()
        return sample.cropped(x, y, width, height)
