"""Exporters."""

import re
from abc import abstractmethod
from typing import TYPE_CHECKING, ClassVar

from absynth_dsl.core import Pass
from absynth_dsl.errors import AbsynthError
from absynth_dsl.kinds.base import Plugin
from absynth_dsl.system.files import Files

if TYPE_CHECKING:
    from absynth_dsl.dataset.dataset import Dataset

MIRRORED = "a mirrored image has no pose in {title}; give the flip `bake: false`, or do not export `{name}`"


class Exporter(Plugin):
    """Writes the dataset in another tool's format, into the run's folder of its own name."""

    passes: ClassVar[tuple[Pass, ...]] = ()  # which it reads besides `rgb` and `instance`
    needs_masks: ClassVar[bool] = False
    needs_video: ClassVar[bool] = False
    needs_keypoints: ClassVar[bool] = False
    needs_poses: ClassVar[bool] = False  # of parts at their true size, through a pinhole camera and in no mirror

    @abstractmethod
    def __call__(self, dataset: "Dataset") -> Files:
        """With paths within that folder, and with no time stamp or absolute path in the files."""


def inside(exporter: Exporter, path: str) -> str:
    if not isinstance(path, str) or re.search(r"(^|/)\.{0,2}(/|$)|[\\:\r\n]", path):
        raise AbsynthError(f"the plugin {type(exporter).__name__} must give paths within its folder, not {path!r}")
    return path
