"""The scene's `labels`."""

from typing import Literal

from absynth_dsl.core import Label
from absynth_dsl.core.options import Section, added, option


class Labels(Section):
    """What the exports and training count as a label."""

    boxes: Literal["visible", "amodal"] = option("visible", "Around what is seen, or with what is hidden as well.")
    min_visibility: float = option(0.1, "An instance with a smaller visible fraction has no label.", ge=0, le=1)
    min_pixels: int = added(10, "Nor has a rendered instance with fewer visible pixels.", ge=1)

    def is_tiny(self, label: Label) -> bool:
        """What someone has labelled in a photograph stays, however small."""
        return label.pixels_visible < self.min_pixels and label.camera_from_part is not None

    def is_visible(self, label: Label) -> bool:
        return label.visible_fraction >= self.min_visibility
