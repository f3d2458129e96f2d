"""Precision and recall at each threshold on the score."""

from collections.abc import Sequence

import numpy as np

from absynth_dsl.core import Record
from absynth_dsl.system.defaults import MIN_SCORE

CURVE_POINTS = 100


class OperatingPoint(Record):
    threshold: float
    precision: float  # 1 where nothing is detected
    recall: float
    f1: float

    def summary(self) -> str:
        return f"precision {self.precision:.3f}, recall {self.recall:.3f}, F1 {self.f1:.3f}"


class Thresholds(Record):
    """Over all instances, at an IoU of 0.5."""

    default: OperatingPoint
    best_f1: OperatingPoint
    curve: tuple[tuple[float, float], ...]  # recall and precision, as the threshold falls


def thresholds(outcomes: Sequence[tuple[float, bool]], instances: int) -> Thresholds:
    """From each detection's score, and whether it is a true positive."""
    scores, right = np.reshape(sorted(outcomes, reverse=True), (-1, 2)).T
    ends = np.flatnonzero(np.diff(scores, append=-1))  # a threshold cannot part equal scores
    levels, hits, shown = np.r_[1, scores[ends]], np.r_[0, right.cumsum()[ends]], np.r_[0, ends + 1]
    precision, recall = np.where(shown, hits / shown.clip(1), 1), hits / max(1, instances)
    f1 = 2 * hits / (shown + instances).clip(1)

    def point(row: int, threshold: float) -> OperatingPoint:
        return OperatingPoint(threshold=threshold, precision=precision[row], recall=recall[row], f1=f1[row])

    rows = np.unique(np.linspace(0, hits.argmax(), CURVE_POINTS).round().astype(int))
    return Thresholds(
        default=point(int((levels >= MIN_SCORE).sum()) - 1, MIN_SCORE),
        best_f1=point(best := int(f1.argmax()), levels[best]),
        curve=np.column_stack([recall[rows], precision[rows]]).round(4).tolist(),
    )
