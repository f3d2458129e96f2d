"""Ultralytics' formats for detection, segmentation and classification."""

from collections.abc import Callable, Iterable

import cv2
import numpy as np
import yaml

from absynth_dsl import images
from absynth_dsl.arrays import Array
from absynth_dsl.dataset.annotations import Annotation, Dataset, mask
from absynth_dsl.dataset.store import View
from absynth_dsl.errors import AbsynthError
from absynth_dsl.files import Files
from absynth_dsl.motion import around, cut
from absynth_dsl.names import folder_names


def detect(dataset: Dataset) -> Files:
    def box(annotation: Annotation, view: View) -> Iterable[float]:
        x, y, w, h = annotation.box
        return (x + w / 2) / view.width, (y + h / 2) / view.height, w / view.width, h / view.height

    return _labelled(dataset, "yolo", box)


def segment(dataset: Dataset) -> Files:
    def outline(annotation: Annotation, view: View) -> Iterable[float]:
        if not annotation.label.has_mask:
            raise AbsynthError("`yolo_segment` needs a mask for each label, but a `dataset` has only a box for one")
        return ((polygon(mask(annotation.label.mask_rle, view)) + 0.5) / [view.width, view.height]).ravel().tolist()

    return _labelled(dataset, "yolo_segment", outline)


def polygon(pixels: Array) -> Array:
    """(N, 2): one loop through the centres of a mask's border pixels. Each hole and each further piece hangs on it by
    the shortest bridge, which is walked there and back and so has no area."""
    contours = cv2.findContours(pixels, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)[0]
    loop, *others = sorted((contour[:, 0] for contour in contours), key=len, reverse=True)
    for other in others:
        here, there = divmod(int(((loop[:, None] - other) ** 2).sum(2).argmin()), len(other))
        loop = np.concatenate([loop[: here + 1], other[there:], other[: there + 1], loop[here:]])
    return loop if len(loop) > 2 else np.resize(loop, (3, 2))  # Ultralytics takes a shorter row for a box


def classify(dataset: Dataset) -> Files:
    """A crop of each instance, in a folder for each class."""
    folders = folder_names(dataset.class_map.names)
    for split in dataset.scenes:
        for view in dataset.views(split):
            image = images.decode(view.image.read_bytes())
            for annotation in dataset.annotations(view):
                crop = cut(image, around(annotation.box, view.width, view.height))
                name = f"{folders[annotation.class_id]}/{view.name}_{annotation.label.instance}.png"
                yield f"yolo_classify/{split}/{name}", images.encode(crop)


def _labelled(dataset: Dataset, folder: str, numbers: Callable[[Annotation, View], Iterable[float]]) -> Files:
    for split in dataset.scenes:
        for view in dataset.views(split):
            rows = (
                f"{annotation.class_id} {' '.join(f'{number:.6f}' for number in numbers(annotation, view))}\n"
                for annotation in dataset.annotations(view)
            )
            yield f"{folder}/images/{split}/{view.name}{view.image.suffix}", view.image
            yield f"{folder}/labels/{split}/{view.name}.txt", list(rows)
    # Ultralytics insists on `train` and `val`, and gives other keys meanings of its own: it runs `download` as code.
    first, *_ = dataset.scenes
    held_out = next((split for split in dataset.scenes if split != "train"), first)
    fallbacks = {"train": first, "val": held_out} | ({"test": "test"} if "test" in dataset.scenes else {})
    folders = {key: f"images/{key if key in dataset.scenes else split}" for key, split in fallbacks.items()}
    names = dict(enumerate(dataset.class_map.names))
    yield f"{folder}/data.yaml", [yaml.safe_dump(folders | {"names": names}, sort_keys=False, allow_unicode=True)]
