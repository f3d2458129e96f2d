"""`pseudo_labels/`: a teacher's labels of `real.unlabelled`, as a COCO dataset. What it is unsure of is `iscrowd`."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from absynth_dsl.core import Annotation, Instances
from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.dataset.formats.coco import model_labelled as coco
from absynth_dsl.dataset.formats.read import read_labelled
from absynth_dsl.dataset.formats.records import LabelledImage
from absynth_dsl.imaging import codecs
from absynth_dsl.imaging.distinct import Selection
from absynth_dsl.model.teacher import Teacher
from absynth_dsl.progress import Progress

FOLDER = "pseudo_labels"
SURE, SURELY_NAMED, POSSIBLE = 0.6, 0.75, 0.2  # a label's least score and class score, and what is not background
LEAST_LABELS, LEAST_PICTURES = 8, 0.15  # of sure ones, and the fraction of pictures that have one


def labelled_files(
    teacher: Teacher, selection: Selection, classes: ClassIndex, progress: Progress
) -> Iterator[tuple[str, bytes]]:
    stills = []
    seen = {*selection.repeats, *teacher.model.card.photos}
    has_boxes = teacher.model.task.has_boxes
    with progress.stage("Labelling", len(selection.chosen)) as stage:
        for number, still in enumerate(selection):
            name, content = coco.picture_file(still)
            yield f"{FOLDER}/{coco.IMAGES}/{number:04d}_{name}", content
            labels = list(_in_our_classes(teacher(still.rgb), teacher.model.index, classes, has_boxes))
            stills.append(
                coco.LabelledStill(f"{number:04d}_{name}", still.rgb.shape[1::-1], labels, coco.source_of(still))
            )
            seen.add(codecs.fingerprint(still.rgb))
            stage.advance()
    yield f"{FOLDER}/{coco.FILE}", coco.as_json(stills, classes.names, False, fingerprints=sorted(seen)).encode()


def _in_our_classes(found: Instances, theirs: ClassIndex, ours: ClassIndex, has_boxes: bool) -> Iterator[Annotation]:
    """A teacher's class that has none of our parts is background, and one that spans several of ours is unsure.

    A part that is surely there need not be surely named: a student that saw only those would see only the easy
    classes, and take all that looks real for them. A classifier has nothing but the name to be sure by."""
    found = found.select(found.scores >= POSSIBLE)
    onto = np.zeros((len(theirs.names), len(ours.names)))
    for row, (name, parts) in zip(onto, theirs.map.classes.items(), strict=True):
        meant = list({match[0] for match in map(ours.match, (name, *parts)) if match})
        row[meant] = 1 / max(1, len(meant))
    shares, exact = found.class_scores @ onto, found.class_scores @ (onto == 1)
    unsure = (found.scores < SURE) | ((exact.sum(1) if has_boxes else exact.max(1)) < SURELY_NAMED)
    renamed = Instances(
        found.boxes, shares.argmax(1), scores=found.scores, class_scores=shares, rles=found.rles, ignored=unsure
    )
    for own in ours.annotations(renamed.select(found.scores * shares.sum(1) >= POSSIBLE / 2)):
        yield replace(own, segmentation=None) if own.ignored else own


def shares_of(label: Annotation) -> dict[str, float]:
    assert label.class_scores
    return label.class_scores


@dataclass(frozen=True)
class PseudoLabels:
    root: Path

    @property
    def _file(self) -> Path:
        return self.root / FOLDER / coco.FILE

    @cached_property
    def _json(self) -> dict[str, Any]:
        return json.loads(self._file.read_bytes())

    @cached_property
    def photos(self) -> tuple[LabelledImage, ...]:
        """In the file's order, with their `class_scores`."""
        shares = (row["class_scores"] for row in self._json["annotations"])
        return tuple(
            replace(photo, annotations=tuple(replace(own, class_scores=next(shares)) for own in photo.annotations))
            for photo in read_labelled(self._file, "visible").photos
        )

    def fingerprints(self) -> set[str]:
        """Of what a student learns from, be it through the teacher or through a nearly identical picture."""
        return set(self._json["info"]["fingerprints"])

    def counts(self, sure: bool) -> Counter[str]:
        return Counter(own.class_name for photo in self.photos for own in photo.annotations if own.ignored != sure)

    def why_unused(self) -> str | None:
        """From photographs with hardly a part, a model would learn that what looks real is no part."""
        named = [
            sum(not own.ignored and max(shares_of(own).values()) >= SURELY_NAMED for own in photo.annotations)
            for photo in self.photos
        ]
        labels, pictures = sum(named), np.count_nonzero(named)
        if labels >= LEAST_LABELS and pictures >= LEAST_PICTURES * len(self.photos):
            return None
        return (
            f"The teacher is sure of only {labels} parts, in {pictures} of {len(self.photos)} pictures of "
            "`real.unlabelled`. That is too few to learn from, so the model stays as it was."
        )
