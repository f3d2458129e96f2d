"""From detections to poses: which part each is, one steady pose in its CAD file's frame, and the order to pick in."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from absynth_dsl.core import Array, Instances, boxes
from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.errors import AbsynthError
from absynth_dsl.imaging.observation import Observation
from absynth_dsl.kinds import Hypothesis
from absynth_dsl.kinds.registry import POSE_ESTIMATORS, configure
from absynth_dsl.pose import projections, store
from absynth_dsl.pose.inputs import SCALE_HINT
from absynth_dsl.pose.visibility import visible_fractions

MOST_CLASSES, LEAST_SHARE = 3, 0.08  # of those that are tried in a box
POOR_FIT, GOOD_FIT, FREE = 0.3, 0.5, 0.9
LOWER = 0.15  # what a part loses in the order for each diameter that it lies below the nearest
PLAUSIBLE = 0.15, 2.5  # the length of a box at the measured depth, over its part's diameter


class PoseModel:
    def __init__(self, folder: Path, index: ClassIndex, amodal: bool, device: str) -> None:
        settings, self.parts = store.read(folder)
        self._index, self._names = index, list(self.parts)
        with store.reading(folder):
            estimator = configure(POSE_ESTIMATORS, settings).on(device).plugin
            self._locate = estimator.load([part.shape for part in self.parts.values()], folder / "estimator", amodal)
        self._of_class = [
            [self._names.index(part) for part in parts if part in self.parts] for parts in index.map.classes.values()
        ]

    def __call__(self, found: Instances, observation: Observation) -> Instances:
        """With the columns of poses. A class, its `class_scores` and the part may change by the fit."""
        shares = np.eye(len(self._of_class))[found.classes] if found.class_scores is None else found.class_scores
        shares = (shares + 1e-12) * [bool(parts) for parts in self._of_class]
        tried = [_likeliest(row) for row in shares]
        candidates = [[part for own in classes for part in self._of_class[own]] for classes in tried]
        self._check_scale(found.boxes, candidates, observation)
        results = self._locate(observation, found.boxes, candidates)

        chosen: list[tuple[str, Hypothesis]] = []
        for row, indices, hypotheses in zip(shares, candidates, results, strict=True):
            classes = np.array([self._index.of_part[self._names[part]][0] for part in indices])
            evidence = np.array([own.evidence for own in hypotheses])
            odds = row[classes] * np.exp(evidence - evidence.max())
            np.maximum.at(by_class := np.zeros_like(row), classes, odds)
            row[classes] = by_class[classes] / by_class.sum() * row[np.unique(classes)].sum()
            chosen.append((self._names[indices[odds.argmax()]], hypotheses[odds.argmax()]))
        parts = [self.parts[name] for name, _ in chosen]
        poses = [
            part.shape.symmetries.steady(own.camera_from_mesh) for part, (_, own) in zip(parts, chosen, strict=True)
        ]
        fits = np.array([own.fit for _, own in chosen], float).round(4)
        visible = visible_fractions([part.shape.mesh for part in parts], poses, [own for _, own in chosen], observation)
        lower = [(pose[2, 3], part.diameter_mm) for pose, part in zip(poses, parts, strict=True)]
        classes, exact = np.array([self._index.of_part[name] for name, _ in chosen], int).reshape(-1, 2).T
        of_files = np.reshape([pose @ part.mesh_from_file for pose, part in zip(poses, parts, strict=True)], (-1, 4, 4))
        corners = found.oriented_boxes
        return replace(
            found,
            classes=classes,
            class_scores=shares,
            parts=exact,
            poses=of_files,
            keypoints=projections.keypoints_of(parts, of_files, observation),
            oriented_boxes=projections.oriented_boxes(parts, of_files, observation) if corners is None else corners,
            fits=fits,
            visible_fractions=visible.round(3),
            pick_orders=pick_orders(fits, visible, *np.reshape(lower, (-1, 2)).T),
        )

    def _check_scale(self, edges: Array, candidates: Sequence[Sequence[int]], observation: Observation) -> None:
        if observation.depth is None:
            return
        ratios = []
        for (left, top, right, bottom), length, parts in zip(
            edges.astype(int), boxes.lengths(edges), candidates, strict=True
        ):
            if (readings := (window := observation.depth[top:bottom, left:right])[window > 0]).size:
                own = [
                    length * np.median(readings) / observation.intrinsics[0] / self.parts[self._names[n]].diameter_mm
                    for n in parts
                ]
                ratios.append(min(own, key=lambda ratio: abs(np.log(ratio))))
        if ratios and not PLAUSIBLE[0] < (ratio := np.median(ratios)) < PLAUSIBLE[1]:
            raise AbsynthError(
                f"at that depth, the parts would be {ratio:.2g} times as long as their CAD files say; {SCALE_HINT}"
            )


def _likeliest(shares: Array) -> list[int]:
    order = np.argsort(-shares, kind="stable")[:MOST_CLASSES]
    return order[shares[order] >= min(LEAST_SHARE, shares.max())].tolist()


def pick_orders(fits: Array, visible: Array, distances_mm: Array, diameters_mm: Array) -> Array:
    """From 1. Parts that are well fitted come first, and of those the free ones; then what is surer and higher."""
    trusted = fits >= GOOD_FIT
    nearest = distances_mm.min(where=trusted, initial=distances_mm.max(initial=0))
    merit = fits * visible**2 - LOWER * ((distances_mm - nearest) / diameters_mm).clip(0, 2)
    return np.lexsort([-merit, visible < FREE, ~trusted, fits < POOR_FIT]).argsort() + 1
