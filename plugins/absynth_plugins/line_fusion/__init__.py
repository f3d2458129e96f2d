"""The `line_fusion` augmentation, after Penk et al., "AbSynth" (VISAPP 2024)."""

from pathlib import Path
from typing import Literal

from absynth_dsl.plugin import Augmentation, Rng, Sample, Share, option


class LineFusion(Augmentation):
    """Adds the lines of unrelated pictures, as the clutter and texture of a photograph would."""

    passes = ("uv",)
    needs_style = True

    background: Share = option(0.7, "The share of images that get lines where there is no part.")
    foreground: Share = option(0.3, "The share of instances that get lines on their surface.")
    warp: Literal["early"] = option("early", "`early` wraps the picture around the part first, and then draws it.")
    images: Path | None = option(
        None, "A folder of photographs; left out, pictures are generated.", json_schema_extra={"photos": 1}
    )

    def __call__(self, sample: Sample, rng: Rng) -> Sample:
        from absynth_plugins.line_fusion import fuse

        image = sample.image
        if rng.random() < self.background.draw(rng):
            image = fuse.background(image, sample, fuse.pick(self.images, rng), rng)
        return sample.with_image(fuse.early_warp(image, sample, fuse.pick(self.images, rng), self.foreground, rng))
