"""The objects in an image, be they labels or predictions."""

import copy
from dataclasses import KW_ONLY, dataclass, field, fields
from typing import Any, Self, TypeAlias

Column: TypeAlias = Any
"""An array with a row for each instance: NumPy's, or torch's inside a network."""
Rle: TypeAlias = dict[str, Any]
"""A mask as COCO's run-length encoding: `size` as height and width, and `counts` as compressed text."""


@dataclass(frozen=True, eq=False)
class Instances:
    """A column that is not known is None."""

    boxes: Column  # (N, 4): left, top, right and bottom edges in pixels
    classes: Column  # (N,) indices into the classes
    _: KW_ONLY
    scores: Column = None  # (N,) confidences from 0 to 1, of predictions
    masks: Column = None  # (N, h, w) float32 over the whole image, at any resolution: above 0 on the instance
    rles: Column = None  # (N,) objects: a mask at the image's own size as `Rle`, or None
    parts: Column = None  # (N,) indices into the parts, or -1 where only the class is known
    ignored: Column = None  # (N,) bool: COCO's `iscrowd`, which is neither a miss nor, if found, a false positive
    labels: Column = None  # (N,) objects: the stored `Label` of each, in a view of a run
    poses: Column = None  # (N, 4, 4): `camera_from_part`, in mm
    keypoints: Column = None  # (N, K, 3): x, y and visibility
    track_ids: Column = None  # (N,)

    def select(self, rows: Any) -> Self:
        """By a slice, indices or a boolean mask. It is no sequence itself, which NumPy would unpack in a list."""
        chosen = copy.copy(self)
        columns = {column.name: getattr(self, column.name) for column in fields(Instances)}
        vars(chosen).update({name: column[rows] for name, column in columns.items() if column is not None})
        return chosen


@dataclass(frozen=True)
class Annotation:
    """One instance as files and the Python API spell it: with names, and with COCO's box."""

    class_name: str
    score: float = field(default=1.0, kw_only=True)
    bbox: tuple[float, float, float, float]  # x, y, width and height
    ignored: bool = False
    segmentation: Any = None  # an `Rle`; in a dataset, any of COCO's forms or the path of a picture
    part: str | None = None  # the exact one, where that is known
