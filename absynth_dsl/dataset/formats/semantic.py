"""Semantic segmentation. It is a pass in name, but follows the class map, which must change without any rendering."""

import numpy as np

from absynth_dsl.dataset.dataset import Dataset
from absynth_dsl.imaging import codecs
from absynth_dsl.kinds import Exporter
from absynth_dsl.system.files import Files


class Semantic(Exporter):
    """A picture of each view whose pixels are the classes from 1, and 0 for all else."""

    METHOD = 1

    def __call__(self, dataset: Dataset) -> Files:
        for split in dataset.scenes:
            for view in dataset.views(split):
                classes = np.zeros(2**16, np.uint8 if len(dataset.classes.names) < 256 else np.uint16)
                for label in view.labels:
                    classes[label.instance] = (dataset.match(label) or [-1])[0] + 1
                yield f"{split}/{view.name}.png", codecs.encode(classes[view.frame(()).instance])
