"""All that a plugin imports. A plugin is a class whose fields are its YAML options."""

from typing import TYPE_CHECKING, Any

from absynth_dsl.assets.cad_files import CadFiles
from absynth_dsl.assets.geometry import symmetry, transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.core import (
    Array,
    Camera,
    Frame,
    Image,
    Instances,
    Label,
    Lines,
    Pose,
    Rect,
    Rng,
    boxes,
    devices,
    inline,
    kernel,
)
from absynth_dsl.core.options import (
    MAX_COUNT,
    Angle,
    Coordinate,
    KeyPath,
    Length,
    Section,
    Share,
    Varying,
    added,
    option,
    reals,
    refuse_changed,
)
from absynth_dsl.core.variants import by_type
from absynth_dsl.errors import AbsynthError, as_damage, suggestion
from absynth_dsl.kinds import (
    Arrangement,
    Associate,
    Augmentation,
    Clusterer,
    Detections,
    Detector,
    Drawn,
    Example,
    Exporter,
    Goal,
    Grouping,
    History,
    Hypothesis,
    Instant,
    Item,
    Layout,
    ListedLayout,
    Locator,
    OnDevice,
    Placement,
    Plugin,
    PoseEstimator,
    RangeTest,
    Sample,
    SceneObjects,
    Seen,
    Shape,
    Shot,
    Start,
    Style,
    StyleStack,
    Tracker,
    Trainer,
    Training,
    Tuning,
    Viewpoint,
)  # fmt: skip
from absynth_dsl.kinds.styles import as_channels
from absynth_dsl.kinds.trainers import CHANGED, GONE
from absynth_dsl.spec.appearance import Look
from absynth_dsl.system import files, host, machine

if TYPE_CHECKING:
    from absynth_dsl.api import run
    from absynth_dsl.assets import textures
    from absynth_dsl.dataset.dataset import Dataset
    from absynth_dsl.engines import portrait
    from absynth_dsl.engines.heights import height_map
    from absynth_dsl.imaging import crops, images, photos, pyramid
    from absynth_dsl.imaging.nms import nms
    from absynth_dsl.imaging.observation import Glance, Observation
    from absynth_dsl.progress import Progress

__all__ = [
    "CHANGED", "GONE", "MAX_COUNT", "AbsynthError", "Angle", "Arrangement", "Array", "Associate", "Augmentation",
    "CadFiles", "Camera", "Clusterer", "Coordinate", "Dataset", "Detections", "Detector", "Drawn", "Example",
    "Exporter", "Frame", "Glance", "Goal", "Grouping", "History", "Hypothesis", "Image", "Instances", "Instant", "Item",
    "KeyPath", "Label", "Layout", "Length", "Lines", "ListedLayout", "Locator", "Look", "Mesh", "MeshStore",
    "Observation", "OnDevice", "Placement", "Plugin", "Pose", "PoseEstimator", "Progress", "RangeTest", "Rect", "Rng",
    "Sample", "SceneObjects", "Section", "Seen", "Shape", "Share", "Shot", "Start", "Style", "StyleStack", "Tracker",
    "Trainer", "Training", "Tuning", "Varying", "Viewpoint", "added", "as_channels", "as_damage", "boxes", "by_type",
    "crops", "devices", "files", "height_map", "host", "images", "inline", "kernel", "machine", "nms", "option",
    "photos", "portrait", "pyramid", "reals", "refuse_changed", "run", "suggestion", "symmetry", "textures",
    "transforms",
]  # fmt: skip
_HOMES = {
    "Dataset": "dataset.dataset", "Progress": "progress", "nms": "imaging.nms", "run": "api",
    "Glance": "imaging.observation", "Observation": "imaging.observation",
    "crops": "imaging", "images": "imaging", "photos": "imaging", "pyramid": "imaging",
    "height_map": "engines.heights", "portrait": "engines", "textures": "assets",
}  # fmt: skip


def __getattr__(name: str) -> Any:
    """What is slow to import is imported on first use, since a plugin is loaded to validate a scene."""
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(__import__(f"absynth_dsl.{_HOMES[name]}", fromlist=[name]), name)
