"""The report's pictures, with their boxes and outlines apart so that they can be switched."""

import base64
from collections.abc import Sequence
from typing import Any

import cv2
import numpy as np

from absynth_dsl.core import Annotation, Array
from absynth_dsl.dataset.dataset import Dataset
from absynth_dsl.dataset.store import View
from absynth_dsl.imaging import codecs, images
from absynth_dsl.imaging.drawing import Figure
from absynth_dsl.kinds import Goal
from absynth_dsl.model.validation import StoredResult
from absynth_dsl.tasks.base import ImageResult, Task
from absynth_dsl.tasks.detect import Detect


def embedded(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}"


def sample(dataset: Dataset, view: View, found: Sequence[Annotation] | None) -> list[dict[str, Any]]:
    result = ImageResult(view.name, dataset.ground_truth(view), dataset.classes.instances(found or (), predicted=True))
    labels, detections = Detect(Goal()).figures(result, view.rgb(), dataset.classes)
    figures = [labels]
    if view.image != view.pass_files["rgb"]:
        figures.append(Figure("as exported", codecs.decode(view.image.read_bytes())))
    return list(map(as_svg, figures if found is None else [*figures, detections]))


def mistake(dataset: Dataset, split: str, task: Task, stored: StoredResult) -> list[dict[str, Any]]:
    views = dataset.views(split, [int(stored.source.partition("_")[0])])
    view = next(view for view in views if view.name == stored.source)
    return list(map(as_svg, task.figures(stored.restored(dataset.classes), view.rgb(), dataset.classes)))


def as_svg(figure: Figure) -> dict[str, Any]:
    jpeg = codecs.encode(images.resize_long_side(figure.image, min(640, max(figure.image.shape))), ".jpg", 85)
    height, width = figure.image.shape[:2]
    outlines = [(_path(mask), color) for mask, color in figure.masks()]
    return {
        "title": figure.title,
        "source": embedded(jpeg, "jpeg"),
        "width": width,
        "height": height,
        "boxes": figure.boxes(),
        "outlines": outlines,
    }


def _path(mask: Array) -> str:
    loops = cv2.findContours(np.ascontiguousarray(mask), cv2.RETR_LIST, cv2.CHAIN_APPROX_TC89_L1)[0]
    return "".join(f"M{' '.join(map(str, loop.ravel()))}Z" for loop in loops)
