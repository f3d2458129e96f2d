"""A model at its slowest and best: test-time augmentation, and the fit of a pose as a check on boxes and names."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np
from scipy.special import expit, logit

from absynth_dsl.assets.calibration import Calibration, same_shape
from absynth_dsl.assets.geometry import transforms
from absynth_dsl.core import Array, Image, Instances
from absynth_dsl.core.instances import joined
from absynth_dsl.imaging import images
from absynth_dsl.imaging.nms import nms
from absynth_dsl.imaging.observation import Observation
from absynth_dsl.model.model import Model
from absynth_dsl.spec.camera import DEFAULT_FOV
from absynth_dsl.tasks.metrics import iou

if TYPE_CHECKING:
    from absynth_dsl.pose.estimation import PoseModel

ZOOMS = 1, 0.75, 1.35
INSETS = 0, 0.04, 0.08  # of a classifier's picture, on each side
LEAST_SCORE, SAME_OBJECT_IOU, VOTING_IOU = 0.02, 0.45, 0.5
OFFSET, SCORE_WEIGHT, FIT_WEIGHT = 1.0, 0.6, 0.6  # of their logits, in that of a part's being there
GOOD_FIT = 0.2  # from which the pose's outline is the better box
OUTLINE_IOU = {"amodal": 0.5, "visible": 0.85}  # unless it is further from the detection's


@dataclass(frozen=True)
class Teacher:
    model: Model
    poses: "PoseModel | None" = None
    lens: Calibration | None = None  # where it is not known, a usual one serves nearly as well

    def __call__(self, rgb: Image) -> Instances:
        """All that may be a part, best first, with `class_scores`. Of a classifier, one row with a score of 1."""
        if not self.model.task.has_boxes:
            return self._classified(rgb)
        found = _fused([self.model.instances(rgb, LEAST_SCORE, zoom=zoom) for zoom in ZOOMS], len(self.model.classes))
        if self.poses and len(found.scores):
            found = self._checked(found, self._observed(rgb), self.poses)
        return found.select(nms(found.boxes, found.scores, VOTING_IOU))

    def _classified(self, rgb: Image) -> Instances:
        size = images.size_of(rgb)
        shares = np.zeros((1, len(self.model.classes)))
        for inset in INSETS:
            x, y = (inset * size).astype(int).tolist()
            ranked = self.model.instances(rgb, 0, (x, y, size[0] - 2 * x, size[1] - 2 * y))
            shares[0, ranked.classes] += ranked.scores / len(INSETS)
        return Instances(np.array([[0.0, 0, *size]]), shares.argmax(1), scores=np.ones(1), class_scores=shares)

    def _observed(self, rgb: Image) -> Observation:
        width, height = size = images.size_of(rgb).tolist()
        if self.lens and same_shape(self.lens.size or size, size):
            return Observation(rgb, self.lens.at(size).intrinsics, self.lens.distortion)
        focal = transforms.focal_px(max(size), DEFAULT_FOV)
        return Observation(rgb, (focal, focal, (width - 1) / 2, (height - 1) / 2))

    def _checked(self, found: Instances, seen: Observation, poses: "PoseModel") -> Instances:
        posed = poses(found, seen)
        evidence = SCORE_WEIGHT * logit(found.scores.clip(0.01, 0.99)) + FIT_WEIGHT * logit(posed.fits.clip(0.01, 0.99))
        outlines = replace(found, boxes=self._outline_boxes(posed, seen, poses))
        is_better = (posed.fits >= GOOD_FIT) & (iou(outlines, found).diagonal() >= OUTLINE_IOU[self.model.card.boxes])
        return replace(
            found,
            boxes=np.where(is_better[:, None], outlines.boxes, found.boxes),
            classes=posed.classes,
            scores=expit(OFFSET + evidence),
            class_scores=posed.class_scores,
            fits=posed.fits,
        )

    def _outline_boxes(self, posed: Instances, seen: Observation, poses: "PoseModel") -> Array:
        from absynth_dsl.pose.projections import outline

        edges = []
        for index, pose in zip(posed.parts, posed.poses, strict=True):
            pixels = outline(poses.parts[self.model.index.parts[index]], pose, seen)
            edges.append([*pixels.min(0), *pixels.max(0)])
        return np.clip(edges, 0, np.tile(images.size_of(seen.rgb), 2))


def _fused(runs: list[Instances], classes: int) -> Instances:
    """Weighted box fusion (Solovyev et al., 2021): an object's score is its mean over the runs, of which some may have
    missed it."""
    filled = [own for own in runs if len(own.scores)]
    if not filled:
        return replace(runs[0], class_scores=np.empty((0, classes)))
    every = joined(filled)
    kept = every.select(nms(every.boxes, every.scores, SAME_OBJECT_IOU))
    overlaps = iou(kept, every)
    votes = (overlaps >= VOTING_IOU) * (overlaps == overlaps.max(0)) * every.scores
    by_run = np.split(votes, np.cumsum([len(own.scores) for own in filled[:-1]]), axis=1)
    votes = votes / votes.sum(1, keepdims=True)
    shares = votes @ every.class_scores
    scores = sum(own.max(1) for own in by_run) / len(runs)
    return replace(kept, boxes=votes @ every.boxes, classes=shares.argmax(1), scores=scores, class_scores=shares)
