"""The `line_fusion` augmentation, after Penk et al., "AbSynth" (VISAPP 2024)."""

from pathlib import Path
from typing import Literal

from absynth_dsl.plugin import Augmentation, Rng, Sample, Share, added, option


class LineFusion(Augmentation):
    """Adds the lines of unrelated pictures, as the clutter and texture of a photograph would."""

    METHOD = 1
    passes = ("uv",)
    needs_style = True

    whole: Share = added(0, "The probability that an image gets lines all over.")
    background: Share = option(0.7, "The probability that an image gets lines where there is no part.")
    foreground: Share = option(0.3, "The probability that an instance gets lines on its surface.")
    warp: Literal["naive", "late", "early"] = option(
        "early",
        "On a part, the lines lie flat; or are wrapped around it; or are drawn from a picture wrapped around it.",
    )
    images: Path | None = option(
        None, "A folder of photographs; left out, pictures are generated.", json_schema_extra={"photos": 1}
    )

    def __call__(self, sample: Sample, rng: Rng) -> Sample:
        from absynth_plugins.augmentations.line_fusion import fuse

        image = sample.image
        if self.whole.support[1] and rng.random() < self.whole.draw(rng):
            image = fuse.whole(image, fuse.other_drawing(sample, fuse.pick(self.images, rng), rng))
        if rng.random() < self.background.draw(rng):
            lines = fuse.other_drawing(sample, fuse.pick(self.images, rng), rng)
            image = fuse.darken(image, lines, sample.frame.instance == 0)
        picture = fuse.pick(self.images, rng)
        chance = self.foreground.draw(rng)
        return sample.with_image(fuse.foreground(image, sample, picture, self.warp, chance, rng))
