"""The dataset in the formats of other tools. Each export is a stream of files, with no time stamp or absolute path."""

from collections.abc import Callable

import numpy as np

from absynth_dsl import images
from absynth_dsl.dataset.annotations import Dataset
from absynth_dsl.dataset.exports import bop, coco, yolo
from absynth_dsl.files import Files
from absynth_dsl.job import Pass


def semantic(dataset: Dataset) -> Files:
    """A pass in name, but it follows the class map, which must be able to change without any rendering."""
    for split in dataset.scenes:
        for view in dataset.views(split):
            instance = view.frame(()).instance
            classes = np.zeros(2**16, np.uint8 if len(dataset.class_map.names) < 256 else np.uint16)
            for label in view.labels:
                classes[label.instance] = dataset.class_of.get(label.part, -1) + 1
            yield f"semantic/{split}/{view.name}.png", images.encode(classes[instance])


EXPORTS: dict[str, Callable[[Dataset], Files]] = {
    "yolo": yolo.detect,
    "yolo_segment": yolo.segment,
    "yolo_classify": yolo.classify,
    "coco": coco.coco,
    "bop": bop.bop,
    "semantic": semantic,
}
PASSES_READ: dict[str, tuple[Pass, ...]] = {"bop": ("depth", "amodal")}
