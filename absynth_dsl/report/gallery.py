"""The report's pictures, with their boxes and outlines apart so that they can be switched."""

import base64
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from absynth_dsl import drawing, images, masks
from absynth_dsl.arrays import Image
from absynth_dsl.dataset.annotations import Dataset
from absynth_dsl.dataset.store import SceneFolder, View
from absynth_dsl.model import MIN_SCORE
from absynth_dsl.model.model import Detection
from absynth_dsl.model.scores import Trial
from absynth_dsl.motion import cut


@dataclass(frozen=True)
class Figure:
    title: str
    source: str
    width: int
    height: int
    boxes: Sequence[drawing.Caption] = ()
    outlines: Sequence[tuple[str, int]] = ()  # an SVG path, and the class that colours it


def embedded(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def sample(dataset: Dataset, view: View, found: Sequence[Detection] | None) -> Iterator[Figure]:
    names, rgb, annotations = dataset.class_map.names, view.rgb(), dataset.annotations(view)
    boxes = [(a.box, a.class_id, names[a.class_id]) for a in annotations]
    outlines = [(_path(a.label.mask_rle, rgb), a.class_id) for a in annotations if a.label.has_mask]
    yield _figure(f"{view.name}: labels", rgb, boxes, outlines)
    if view.image != view.pass_files["rgb"]:
        yield _figure("as exported", images.decode(view.image.read_bytes()))
    if found is not None:
        shown = [detection for detection in found if detection.score >= MIN_SCORE]
        outlines = [(_path(d.segmentation["counts"], rgb), names.index(d.class_name)) for d in shown if d.segmentation]
        yield _figure(f"detections of score {MIN_SCORE} or more", rgb, drawing.captions(shown, names), outlines)


def mistake(dataset: Dataset, split: str, trial: Trial, classifier: bool) -> Iterator[Figure]:
    views = SceneFolder(dataset.root, split, int(trial.source.partition("_")[0])).views()
    view = next(view for view in views if view.name == trial.source)
    if classifier:
        title = f"{trial.truths[0].class_name}, taken for {trial.found[0].class_name} ({trial.found[0].score:.2f})"
        yield _figure(title, cut(view.rgb(), trial.window) if trial.window else view.rgb())
    else:
        yield from sample(dataset, view, trial.found)


def _figure(
    title: str, image: Image, boxes: Sequence[drawing.Caption] = (), outlines: Sequence[tuple[str, int]] = ()
) -> Figure:
    jpeg = images.encode(images.resize_long_side(image, min(640, max(image.shape))), ".jpg", 85)
    return Figure(title, embedded(jpeg, "jpeg"), image.shape[1], image.shape[0], boxes, outlines)


def _path(counts: str, image: Image) -> str:
    mask = np.ascontiguousarray(masks.decode(counts, *image.shape[:2]))
    loops = cv2.findContours(mask, cv2.RETR_LIST, cv2.CHAIN_APPROX_TC89_L1)[0]
    return "".join(f"M{' '.join(map(str, loop.ravel()))}Z" for loop in loops)
