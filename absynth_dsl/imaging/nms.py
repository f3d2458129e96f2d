"""Non-maximum suppression."""

import cv2
import numpy as np

from absynth_dsl.core import Array, boxes


def nms(edges: Array, scores: Array, iou: float) -> Array:
    """The indices of the boxes that are kept, the best first."""
    rows = boxes.to_xywh(edges.astype(float))
    return np.array(cv2.dnn.NMSBoxes(rows, 1 + np.asarray(scores, np.float32), 0, iou), int).reshape(-1)
