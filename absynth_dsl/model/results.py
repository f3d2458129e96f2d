"""Detections as JSON, for `predict` and `serve`."""

import json
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from absynth_dsl.core import Annotation
from absynth_dsl.system import files


@dataclass(frozen=True)
class Result:
    """Of one picture, or of one frame of a video."""

    source: str
    detections: Sequence[Annotation]
    has_boxes: bool = True
    frame: int | None = None
    time: float | None = None  # in seconds, since the first frame
    counts: dict[str, int] | None = None  # with tracking: how many of each class have crossed the line so far

    def rows(self) -> list[dict[str, Any]]:
        return [
            self._where()
            | _known({"class": own.class_name, "part": own.part, "score": own.score, "class_scores": own.class_scores})
            | _known({"bbox": own.bbox if self.has_boxes else None, "segmentation": own.segmentation})
            | _known(
                {
                    "pose": own.pose and asdict(own.pose),
                    "visible_fraction": own.visible_fraction,
                    "pick_order": own.pick_order,
                    "keypoints": own.keypoints,
                    "obb": own.obb,
                    "track": own.track,
                }
            )
            for own in self.detections
        ]

    def line(self) -> dict[str, Any]:
        return self._where() | {"detections": self.rows()} | _known({"counts": self.counts})

    def _where(self) -> dict[str, Any]:
        return _known({"file_name": self.source, "frame": self.frame, "time": self.time})


def _known(row: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in row.items() if value is not None}


def _encoded(value: Any) -> bytes:
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace")


@contextmanager
def writing(json_file: Path | None, jsonl_file: Path | None) -> Iterator[Callable[[Result], None]]:
    """A function that adds a result. A line can be read at once, and the list when the block has ended, in whatever
    way. Neither file is touched before the first result."""
    stack = ExitStack()
    rows: Any = None
    lines: Any = None
    separator = b"\n"

    def add(result: Result) -> None:
        nonlocal rows, lines, separator
        if json_file:
            rows = rows or _start_list(json_file, stack)
            for row in result.rows():
                rows.write(separator + _encoded(row))
                separator = b",\n"
        if jsonl_file:
            if not lines:
                jsonl_file.parent.mkdir(parents=True, exist_ok=True)
                lines = stack.enter_context(jsonl_file.open("wb"))
            lines.write(_encoded(result.line()) + b"\n")
            lines.flush()

    try:
        yield add
        if json_file and not json_file.exists():
            rows = rows or _start_list(json_file, stack)
    finally:
        stack.close()


def _start_list(path: Path, stack: ExitStack) -> Any:
    file = stack.enter_context(stack.enter_context(files.replacing(path)).open("wb"))
    file.write(b"[")
    stack.callback(file.write, b"\n]\n")
    return file
