"""Parts through a video: a steady id for each, and how many of each class cross a line."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from absynth_dsl.core import Array, Instances
from absynth_dsl.errors import AbsynthError
from absynth_dsl.kinds import Tracker

LEAST_SCORE = 0.1  # of a detection, for it to go on with a track
LEAST_FRAMES = 3  # of a track, for it to count
FORGOTTEN = 12_000  # frames, after which a track that has not been seen is closed
HYSTERESIS = 0.25  # of its length: how far past a line a part must be, so that one that stands on it never counts

Line = tuple[float, float, float, float]
"""From x and y to x and y, in pixels."""


def checked_line(line: Sequence[float]) -> Line:
    if np.shape(line) != (4,) or not np.isfinite(line).all() or tuple(line[:2]) == tuple(line[2:]):
        raise AbsynthError("a line is two different points: X1,Y1,X2,Y2 in pixels, as in 320,0,320,480")
    return line[0], line[1], line[2], line[3]


@dataclass
class _Track:
    votes: Array  # for each class
    sides: Array  # of each line, where it was last clear of it: -1 or 1, or 0 for never
    crossings: Array  # of each line, less those back again
    frames: int = 0
    last_frame: int = 0


class Tracking:
    """Of one video. With no `line`, it is the picture's upright or level middle, whichever more parts cross."""

    def __init__(self, tracker: Tracker, classes: Sequence[str], min_score: float, line: Line | None) -> None:
        self._associate, self._classes, self._line = tracker.start(min_score), classes, line
        self._lines = np.empty((0, 4))
        self._tracks: dict[int, _Track] = {}
        self._counts = [Counter[int]() for _ in range(1 if line else 2)]
        self._frame = 0

    def __call__(self, found: Instances, size: Array) -> Instances:
        """The detections that belong to a track, each with the class that its track has mostly had."""
        width, height = size
        self._lines = np.array(
            [self._line] if self._line else [[width / 2, 0, width / 2, height], [0, height / 2, width, height / 2]]
        )
        self._frame += 1
        ids = self._associate(found.boxes, found.scores)
        found = replace(found, track_ids=ids).select(ids > 0)
        rows = zip(found.track_ids.tolist(), found.boxes, found.scores, found.class_scores, strict=True)
        tracks = [self._follow(number, box, score * shares) for number, box, score, shares in rows]
        if self._frame % FORGOTTEN == 0:
            self._tracks = {key: own for key, own in self._tracks.items() if self._frame - own.last_frame < FORGOTTEN}
        votes = np.reshape([own.votes for own in tracks], (-1, len(self._classes)))
        classes = votes.argmax(1)
        parts = None if found.parts is None else np.where(classes == found.classes, found.parts, -1)
        return replace(found, classes=classes, class_scores=votes / votes.sum(1, keepdims=True), parts=parts)

    def _follow(self, number: int, box: Array, votes: Array) -> _Track:
        fresh = _Track(np.zeros(len(self._classes)), *np.zeros((2, len(self._lines)), int))
        self._tally(track := self._tracks.setdefault(number, fresh), -1)
        starts, along = self._lines[:, :2], self._lines[:, 2:] - self._lines[:, :2]
        offsets, lengths = (box[:2] + box[2:]) / 2 - starts, np.linalg.norm(along, axis=1)
        distances = (along[:, 0] * offsets[:, 1] - along[:, 1] * offsets[:, 0]) / lengths
        sides = np.where(np.abs(distances) > HYSTERESIS * (box[2:] - box[:2]).max(), np.sign(distances), track.sides)
        is_beside = np.abs((offsets * along).sum(1) / lengths**2 - 0.5) <= 0.5
        track.crossings = track.crossings + sides * ((sides * track.sides < 0) & is_beside)
        track.sides, track.votes = sides, track.votes + votes
        track.frames, track.last_frame = track.frames + 1, self._frame
        self._tally(track, 1)
        return track

    def _tally(self, track: _Track, sign: int) -> None:
        for counts, crossings in zip(self._counts, track.crossings, strict=True):
            counts[int(track.votes.argmax())] += sign * bool(crossings and track.frames >= LEAST_FRAMES)

    @property
    def _busiest(self) -> int:
        return int(np.argmax([own.total() for own in self._counts]))

    @property
    def line(self) -> Array:
        return self._lines[self._busiest]

    def counts(self) -> dict[str, int]:
        """So far, of the classes that have crossed, in either direction."""
        return {self._classes[index]: count for index, count in sorted(self._counts[self._busiest].items()) if count}
