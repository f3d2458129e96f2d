"""A model's labels of photographs, for a person to correct."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from absynth_dsl.core import Instances
from absynth_dsl.dataset.formats.coco import model_labelled as coco
from absynth_dsl.errors import AbsynthError
from absynth_dsl.imaging import video
from absynth_dsl.imaging.distinct import Selection
from absynth_dsl.imaging.photos import named_photos
from absynth_dsl.model.model import load_model
from absynth_dsl.model.teacher import Teacher
from absynth_dsl.pose.inputs import CameraFile
from absynth_dsl.progress import Progress
from absynth_dsl.system import files
from absynth_dsl.system.defaults import MIN_SCORE, MOST_FRAMES


@dataclass(frozen=True)
class Labelling:
    file: Path  # COCO's
    images: int
    count: int  # of the labels
    unreadable: list[str]  # a message for each source that failed, in whole or in part


def label(
    run: Path | str,
    sources: Sequence[Path | str] | Path | str,
    out: Path | str,
    *,
    min_score: float = MIN_SCORE,
    frames: int = MOST_FRAMES,
    camera: CameraFile | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Labelling:
    """Write a COCO dataset of photographs, and of at most so many different `frames` of videos, into a new folder.
    Its pictures are numbered from the least certain on."""
    progress, out = progress or Progress(), Path(out)
    if out.exists() and (out.is_file() or any(out.iterdir())):
        raise AbsynthError(f"{out} exists already, and may hold corrections; name a new folder with --out")
    paths = named_photos(files.as_paths(sources), progress.note, video.SUFFIXES)
    model = load_model(run, device, camera=camera)
    teacher = Teacher(model, model.pose_model() if model.pose_model else None, model.camera)
    with progress.stage("Reading", None) as stage:
        selection = Selection.of(paths, frames, True, stage.advance)
    if not selection.chosen:
        raise AbsynthError("\n".join(selection.unreadable))
    with files.new_folder(out) as made, progress.stage("Labelling", len(selection.chosen)) as stage:
        stills = []
        for number, still in enumerate(selection):
            found = teacher(still.rgb)
            name, content = coco.picture_file(still)
            files.write(made / str(number), content)
            shown = replace(found, fits=None).select(found.scores >= min_score)
            facts = coco.source_of(still) | {"uncertainty": round(uncertainty(found), 4)}
            stills.append(coco.LabelledStill(name, still.rgb.shape[1::-1], model.index.annotations(shown), facts))
            stage.advance()
        (made / coco.IMAGES).mkdir()
        ranked = []
        for rank, number in enumerate(np.argsort([-own.fields["uncertainty"] for own in stills], kind="stable"), 1):
            name = f"{rank:0{max(4, len(str(len(stills))))}}_{stills[number].name}"
            (made / str(number)).rename(made / coco.IMAGES / name)
            ranked.append(replace(stills[number], name=name))
        classes = [name for name, parts in model.card.classes.items() if parts]
        files.write(made / coco.FILE, coco.as_json(ranked, classes, polygons=True))
    return Labelling(out / coco.FILE, len(ranked), sum(len(own.annotations) for own in ranked), selection.unreadable)


def uncertainty(found: Instances) -> float:
    """How many corrections a picture is expected to need. One in which nothing is found may hide a miss."""
    if not len(found.scores):
        return 0.5
    right = np.where(found.scores >= MIN_SCORE, found.scores * found.class_scores.max(1), 1 - found.scores)
    return float((1 - right).sum())
