"""A model on photographs: annotated pictures and a list of detections."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from absynth_dsl.core import Annotation
from absynth_dsl.imaging import codecs
from absynth_dsl.imaging.drawing import Figure
from absynth_dsl.imaging.photos import named_photos, read_each
from absynth_dsl.model.model import load_model
from absynth_dsl.progress import Progress
from absynth_dsl.system import files


@dataclass
class Predictions:
    detections: dict[Path, list[Annotation]] = field(default_factory=dict)  # of each photograph that could be read
    unreadable: list[str] = field(default_factory=list)  # a message for each that could not
    has_boxes: bool = True

    def as_json(self) -> list[dict[str, Any]]:
        rows = (
            {"file_name": str(path), "class": found.class_name, "part": found.part, "score": found.score}
            | {"bbox": found.bbox if self.has_boxes else None, "segmentation": found.segmentation}
            for path, detections in self.detections.items()
            for found in detections
        )
        return [{key: value for key, value in row.items() if value is not None} for row in rows]


def predict(
    run: Path | str,
    photos: Sequence[Path | str] | Path | str,
    *,
    min_score: float | None = None,
    out: Path | str | None = None,
    json_file: Path | str | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Predictions:
    """Detect in files and folders of photographs. Annotated copies go to `out`, and never replace a file."""
    progress = progress or Progress()
    paths = named_photos(files.as_paths(photos), progress.note)
    model = load_model(run, device)
    result = Predictions(has_boxes=model.task.has_boxes)
    with progress.stage("Predicting", len(paths)) as stage:
        for path, photo in read_each(paths, result.unreadable, stage.advance):
            found = model.instances(photo, min_score)
            result.detections[path] = model.index.annotations(found)
            if out:
                picture = Figure(path.name, photo, found, model.index.captions(found)).drawn()
                files.write(files.unused(Path(out, f"{path.stem}.jpg")), codecs.encode(picture, ".jpg"))
    if json_file:
        rows = ",\n".join(json.dumps(row, ensure_ascii=False) for row in result.as_json())
        files.write(Path(json_file), f"[\n{rows}\n]\n")
    return result
