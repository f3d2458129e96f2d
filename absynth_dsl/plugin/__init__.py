"""All that a plugin needs to import. A plugin is a class whose fields are its YAML options."""

from absynth_dsl.arrays import Image, Lines, Rng
from absynth_dsl.errors import AbsynthError
from absynth_dsl.options import Share, Varying, option
from absynth_dsl.plugin.kinds import (
    Augmentation,
    Clusterer,
    Grouping,
    OnDevice,
    Plugin,
    Sample,
    Style,
    StyleStack,
    Tuning,
)
from absynth_dsl.plugin.training import (
    Detections,
    Detector,
    Drawn,
    Example,
    Goal,
    History,
    RangeTest,
    Trainer,
    Training,
)

__all__ = [
    "AbsynthError",
    "Augmentation",
    "Clusterer",
    "Detections",
    "Detector",
    "Drawn",
    "Example",
    "Goal",
    "Grouping",
    "History",
    "Image",
    "Lines",
    "OnDevice",
    "Plugin",
    "RangeTest",
    "Rng",
    "Sample",
    "Share",
    "Style",
    "StyleStack",
    "Trainer",
    "Training",
    "Tuning",
    "Varying",
    "option",
]
