"""A model on photographs: annotated pictures and a list of detections."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from absynth_dsl import drawing, files, images
from absynth_dsl.errors import AbsynthError
from absynth_dsl.model import MIN_SCORE
from absynth_dsl.model.model import Detection, load_model
from absynth_dsl.progress import Progress


@dataclass
class Predictions:
    detections: dict[Path, list[Detection]] = field(default_factory=dict)  # of each photograph that could be read
    unreadable: list[str] = field(default_factory=list)  # a message for each that could not

    def as_json(self) -> list[dict[str, Any]]:
        return [
            {"file_name": str(path), "class": found.class_name, "score": found.score, "bbox": found.bbox}
            for path, detections in self.detections.items()
            for found in detections
        ]


def predict(
    run: Path | str,
    photos: Sequence[Path | str] | Path | str,
    *,
    min_score: float = MIN_SCORE,
    out: Path | str | None = None,
    json_file: Path | str | None = None,
    progress: Progress | None = None,
) -> Predictions:
    """Detect in files and folders of photographs. Annotated copies go to `out`, and never replace a file."""
    named = [Path(photos)] if isinstance(photos, Path | str) else [Path(photo) for photo in photos]
    paths = images.find_photos(named)
    if not paths:
        raise AbsynthError(f"there are no pictures in {', '.join(map(str, named))}")
    model, result = load_model(run), Predictions()
    with (progress or Progress()).stage("Predicting", len(paths)) as stage:
        for path in paths:
            try:
                photo = images.read_photo(path)
            except AbsynthError as error:
                result.unreadable.append(str(error))
            else:
                found = result.detections[path] = model(photo, min_score)
                if out:
                    picture = images.encode(drawing.with_boxes(photo, drawing.captions(found, model.classes)), ".jpg")
                    files.write(files.unused(Path(out, f"{path.stem}.jpg")), picture)
            stage.advance()
    if json_file:
        rows = ",\n".join(json.dumps(row, ensure_ascii=False) for row in result.as_json())
        files.write(Path(json_file), f"[\n{rows}\n]\n")
    return result
