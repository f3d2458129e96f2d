"""The `line_fusion` augmentation, after Penk et al., "AbSynth" (VISAPP 2024)."""

from pathlib import Path
from typing import Literal

from absynth_dsl.options import added
from absynth_dsl.plugin import Augmentation, Rng, Sample, Share, option


class LineFusion(Augmentation):
    """Adds the lines of unrelated pictures, as the clutter and texture of a photograph would."""

    METHOD = 1
    passes = ("uv",)
    needs_style = True

    whole: Share = added(0, "The share of images that get lines all over.")
    background: Share = option(0.7, "The share of images that get lines where there is no part.")
    foreground: Share = option(0.3, "The share of instances that get lines on their surface.")
    warp: Literal["naive", "late", "early"] = option(
        "early",
        "On a part, the lines lie flat; or are wrapped around it; or are drawn from a picture wrapped around it.",
    )
    images: Path | None = option(
        None, "A folder of photographs; left out, pictures are generated.", json_schema_extra={"photos": 1}
    )

    def __call__(self, sample: Sample, rng: Rng) -> Sample:
        from absynth_plugins.line_fusion import fuse

        image = sample.image
        if self.whole.support[1] and rng.random() < self.whole.draw(rng):
            image = fuse.whole(image, fuse.other_drawing(sample, fuse.pick(self.images, rng), rng))
        if rng.random() < self.background.draw(rng):
            lines = fuse.other_drawing(sample, fuse.pick(self.images, rng), rng)
            image = fuse.darken(image, lines, sample.frame.instance == 0)
        picture, chance = fuse.pick(self.images, rng), self.foreground.draw(rng)
        return sample.with_image(fuse.foreground(image, sample, picture, self.warp, chance, rng))
