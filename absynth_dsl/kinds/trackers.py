"""Trackers."""

from abc import abstractmethod
from collections.abc import Callable

from absynth_dsl.core import Array
from absynth_dsl.kinds.base import Plugin

type Associate = Callable[[Array, Array], Array]
"""Given each frame's (N, 4) boxes and their scores in turn, low ones too, the id of each box's track, or 0 for none."""


class Tracker(Plugin):
    """Follows detections through a video."""

    @abstractmethod
    def start(self, min_score: float) -> Associate:
        """For one video. A detection of that score begins a track."""
