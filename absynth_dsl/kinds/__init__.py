"""The kinds of plugin, as base classes with what they are given and give back, and the registry."""

from absynth_dsl.kinds.augmentations import Augmentation, Sample
from absynth_dsl.kinds.base import OnDevice, Plugin
from absynth_dsl.kinds.clusterers import Clusterer, Grouping, Tuning
from absynth_dsl.kinds.exporters import Exporter
from absynth_dsl.kinds.layouts import Arrangement, Instant, Item, Layout, ListedLayout, SceneObjects
from absynth_dsl.kinds.placements import Placement, Shot, Viewpoint
from absynth_dsl.kinds.pose_estimators import Hypothesis, Locator, PoseEstimator, Seen, Shape
from absynth_dsl.kinds.styles import Style, StyleStack
from absynth_dsl.kinds.trackers import Associate, Tracker
from absynth_dsl.kinds.trainers import (
    Detections,
    Detector,
    Drawn,
    Example,
    Goal,
    History,
    RangeTest,
    Searcher,
    Start,
    Trainer,
    Training,
)

__all__ = [
    "Arrangement", "Associate", "Augmentation", "Clusterer", "Detections", "Detector", "Drawn", "Example", "Exporter",
    "Goal", "Grouping", "History", "Hypothesis", "Instant", "Item", "Layout", "ListedLayout", "Locator", "OnDevice",
    "Placement", "Plugin", "PoseEstimator", "RangeTest", "Sample", "SceneObjects", "Searcher", "Seen", "Shape", "Shot",
    "Start", "Style", "StyleStack", "Tracker", "Trainer", "Training", "Tuning", "Viewpoint",
]  # fmt: skip
