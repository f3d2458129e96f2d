"""The pictures in folders and videos, with those that are nearly identical taken once."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np

from absynth_dsl.core import Array, Image
from absynth_dsl.errors import AbsynthError
from absynth_dsl.imaging import codecs, images, video
from absynth_dsl.imaging.photos import read_photo

THUMBNAIL = 128, 96
CHANGE, CHANGED_CELLS = 16, 4  # grey levels; and how many cells must differ by that. A part of 20 pixels in 640 does.
COMPARED = 64  # of the pictures that were last taken


@dataclass(frozen=True)
class Still:
    path: Path
    frame: int | None  # in a video
    rgb: Image

    @property
    def name(self) -> str:
        return self.path.stem if self.frame is None else f"{self.path.stem}_{self.frame:06d}"


@dataclass
class Selection:
    """Sources are read twice, so that memory is flat."""

    paths: Sequence[Path]
    chosen: set[tuple[Path, int | None]] = field(default_factory=set)
    repeats: set[str] = field(default_factory=set)  # fingerprints of what was passed over as nearly identical
    unreadable: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, paths: Sequence[Path], most: int, every_photo: bool, seen: Callable[[], None]) -> "Selection":
        """At most so many, evenly spread. With `every_photo`, only frames are passed over, and count."""
        selection = cls(paths)
        recent = deque[Array](maxlen=COMPARED)
        distinct = []
        for still in _stills(paths, selection.unreadable):
            seen()
            if every_photo and still.frame is None:
                selection.chosen.add((still.path, None))
                continue
            thumbnail = _thumbnail(still.rgb)
            if any(_is_same(thumbnail, other) for other in reversed(recent)):
                selection.repeats.add(codecs.fingerprint(still.rgb))
            else:
                recent.append(thumbnail)
                distinct.append((still.path, still.frame))
        rows = np.linspace(0, len(distinct) - 1, min(most, len(distinct))).round().astype(int)
        selection.chosen.update(distinct[row] for row in rows)
        return selection

    def __iter__(self) -> Iterator[Still]:
        used = {path for path, _ in self.chosen}
        stills = _stills([path for path in self.paths if path in used], [])
        return (still for still in stills if (still.path, still.frame) in self.chosen)


def _stills(paths: Sequence[Path], unreadable: list[str]) -> Iterator[Still]:
    for path in paths:
        try:
            if path.suffix.lower() in video.SUFFIXES:
                yield from (Still(path, frame.index, frame.rgb) for frame in video.read_video(path))
            else:
                yield Still(path, None, read_photo(path))
        except AbsynthError as error:
            unreadable.append(str(error))


def _thumbnail(rgb: Image) -> Array:
    """At a standard brightness, so that flicker is no change."""
    small = images.resize(rgb, *THUMBNAIL).astype(np.float32)
    return small * np.float32(128 / max(32, float(small.mean())))


def _is_same(thumbnail: Array, other: Array) -> bool:
    return bool(np.count_nonzero(cv2.absdiff(thumbnail, other) > CHANGE) < 3 * CHANGED_CELLS)
