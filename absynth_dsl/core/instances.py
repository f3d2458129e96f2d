"""The objects in an image, be they labels or predictions."""

import copy
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, fields, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

type Column = Any
"""An array with a row for each instance: NumPy's, or torch's inside a network."""
Rle = dict[str, Any]
"""A mask as COCO's run-length encoding: `size` as height and width, and `counts` as compressed text."""


@dataclass(frozen=True, eq=False)
class Instances:
    """A column that is not known is None."""

    boxes: Column  # (N, 4): left, top, right and bottom edges in pixels
    classes: Column  # (N,) indices into the classes
    _: KW_ONLY
    scores: Column = None  # (N,) of predictions: the probability that a part is there, or a classifier's of the class
    class_scores: Column = None  # (N, classes): if a part is there, the probability of each class
    masks: Column = None  # (N, h, w) float32 over the whole image, at any resolution: above 0 on the instance
    mask_boxes: Column = None  # (N, 4): what each of `masks` spans, if not the whole image
    rles: Column = None  # (N,) objects: a mask at the image's own size as `Rle`, or None
    parts: Column = None  # (N,) indices into the parts, or -1 where only the class is known
    ignored: Column = None  # (N,) bool: COCO's `iscrowd`, which is neither a miss nor, if found, a false positive
    labels: Column = None  # (N,) objects: the stored `Label` of each, in a view of a run
    poses: Column = None  # (N, 4, 4): `camera_from_part`, in mm; of a label that has none, NaN
    fits: Column = None  # (N,) of estimated poses: from 0 to 1
    visible_fractions: Column = None  # (N,) likewise
    pick_orders: Column = None  # (N,) from 1
    keypoints: Column = None  # (N,) objects: by name, x, y and COCO's visibility
    oriented_boxes: Column = None  # (N, 4, 2): their corners
    track_ids: Column = None  # (N,)

    def select(self, rows: Any) -> Self:
        """By a slice, indices or a boolean mask. It is no sequence itself, which NumPy would unpack in a list."""
        chosen = copy.copy(self)
        vars(chosen).update({name: column[rows] for name, column in self.columns().items()})
        return chosen

    def columns(self) -> dict[str, Column]:
        """Those that are known."""
        return {own.name: value for own in fields(Instances) if (value := getattr(self, own.name)) is not None}

    def moved(self, offset: ArrayLike, factors: ArrayLike = 1) -> "Instances":
        """With its boxes shifted by x and y, and then scaled."""
        columns = self.columns()
        edges = {name: np.reshape(columns[name], (-1, 4)) for name in ("boxes", "mask_boxes") if name in columns}
        return replace(
            Instances(**columns), **{name: (own + np.tile(offset, 2)) * factors for name, own in edges.items()}
        )


def joined(several: Sequence[Instances]) -> Instances:
    return Instances(**{name: np.concatenate([getattr(own, name) for own in several]) for name in several[0].columns()})


@dataclass(frozen=True)
class PartPose:
    """It takes millimetres in the CAD file's own frame to the camera's."""

    R: tuple[tuple[float, ...], ...]  # by rows
    t: tuple[float, ...]
    fit: float = 1.0

    @classmethod
    def of(cls, rotation: ArrayLike, translation: ArrayLike, fit: float = 1.0) -> "PartPose":
        rows = np.reshape(np.asarray(rotation, float), (3, 3)).round(7).tolist()
        return cls(tuple(map(tuple, rows)), tuple(np.reshape(np.asarray(translation, float), 3).round(4).tolist()), fit)

    def matrix(self) -> Any:
        return np.array([*((*row, shift) for row, shift in zip(self.R, self.t, strict=True)), (0, 0, 0, 1)])


@dataclass(frozen=True)
class Annotation:
    """One instance as files and the Python API spell it: with names, and with COCO's box."""

    class_name: str
    score: float = field(default=1.0, kw_only=True)
    bbox: tuple[float, float, float, float]  # x, y, width and height
    ignored: bool = False
    segmentation: Any = None  # an `Rle`; in a dataset, any of COCO's forms or the path of a picture
    part: str | None = None  # the exact one, where that is known
    class_scores: dict[str, float] | None = field(default=None, kw_only=True, hash=False)  # the likeliest share 1
    pose: PartPose | None = field(default=None, kw_only=True)
    visible_fraction: float | None = field(default=None, kw_only=True)  # with an estimated pose
    pick_order: int | None = field(default=None, kw_only=True)  # likewise: from 1, in each picture
    keypoints: dict[str, tuple[float, float, int]] | None = field(default=None, kw_only=True, hash=False)  # likewise
    obb: tuple[tuple[float, float], ...] | None = field(default=None, kw_only=True)  # corners, from a mask or a pose
    track: int | None = field(default=None, kw_only=True)  # from 1, in each video
