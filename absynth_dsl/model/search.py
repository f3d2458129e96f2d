"""Any detector on a photograph of any size, with one detection for each object."""

from dataclasses import replace

import numpy as np

from absynth_dsl.core import Instances, Rect, boxes
from absynth_dsl.core.instances import joined
from absynth_dsl.imaging import crops, images, masks
from absynth_dsl.imaging.nms import nms
from absynth_dsl.imaging.pyramid import Pyramid, finer_scales, is_whole, tiles
from absynth_dsl.kinds import Detector, Searcher
from absynth_dsl.tasks.metrics import iou

LEAST_RATIO = 2  # up to which a photograph is only shrunk
LEAST_LENGTH = 1 / 40  # of a tile's side: a shorter box is left to a finer level
SAME_OBJECT_IOU = 0.6
KEPT_IN_TILE = 10, 0.05  # the best so many, and all from that score on


def search(detector: Detector, pyramid: Pyramid, long_side_px: int, classes: int) -> Instances:
    """In the photograph's pixels."""
    if isinstance(detector, Searcher):
        return detector.search(pyramid)
    scales = [pyramid.base, *filter(None, finer_scales(pyramid.base, pyramid.finest, LEAST_RATIO))]
    found = []
    for scale in scales:
        size = images.size_of(level := pyramid.at(scale))
        for tile in tiles(size, long_side_px, long_side_px // 4):
            own = _one_for_each_object(detector(np.ascontiguousarray(crops.cut(level, tile))), classes)
            if len(scales) > 1:
                likely = (np.argsort(np.argsort(-own.scores)) < KEPT_IN_TILE[0]) | (own.scores >= KEPT_IN_TILE[1])
                long_enough = boxes.lengths(own.boxes) >= LEAST_LENGTH * long_side_px * (scale != scales[-1])
                own = own.select(likely & long_enough & is_whole(own.boxes, tile, size))
            found.append(_with_cropped_masks(own, tile).moved(tile[:2], pyramid.to_photo(scale)))
    every = joined([own for own in found if len(own.boxes)] or found[:1])
    return every.select(nms(every.boxes, every.scores, SAME_OBJECT_IOU)) if len(found) > 1 else every


def _one_for_each_object(raw: Instances, classes: int) -> Instances:
    """Of a detector that gives a row for each likely class, the best row, with the sum of their scores."""
    columns = {name: np.asarray(own) for name, own in raw.columns().items()}
    found = Instances(**columns | {"boxes": columns["boxes"].reshape(-1, 4), "classes": columns["classes"].astype(int)})
    if found.class_scores is not None:
        return found
    kept = found.select(nms(found.boxes, found.scores, SAME_OBJECT_IOU))
    by_class = np.zeros((len(kept.boxes), classes))
    if len(kept.boxes):
        np.maximum.at(by_class, (iou(found, kept).argmax(1), found.classes), found.scores)
    by_class[np.arange(len(by_class)), kept.classes] = kept.scores + 1e-9
    sums = by_class.sum(1)
    return replace(kept, scores=sums.clip(max=1), class_scores=by_class / sums[:, None])


def _with_cropped_masks(found: Instances, tile: Rect) -> Instances:
    if found.masks is None or found.mask_boxes is not None:
        return found
    pieces = [masks.cropped(logits, box, tile[2:]) for logits, box in zip(found.masks, found.boxes, strict=True)]
    spans = np.reshape([span for _, span in pieces], (-1, 4))
    return replace(found, masks=np.fromiter((logits for logits, _ in pieces), object), mask_boxes=spans)
