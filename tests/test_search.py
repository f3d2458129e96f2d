"""Any detector on a picture of any size, with one detection for each object. A detector of red blobs stands in."""

from dataclasses import replace

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import absynth_dsl as absynth
from absynth_dsl.core import Instances
from absynth_dsl.imaging import masks, pyramid
from absynth_dsl.model.card import Card
from absynth_dsl.model.model import Model
from absynth_dsl.plugin import Detections, StyleStack
from absynth_dsl.tasks.thresholds import thresholds
from stage import iou

CLASSES = {name: (name,) for name in "abc"}


class Blobs:
    """It sees only what is 16 pixels long, and shares its score between two classes, as look-alikes make it."""

    pixels = 0

    def __call__(self, image):
        assert max(image.shape) <= 640
        self.pixels += image.shape[0] * image.shape[1]
        _, ids, stats, _ = cv2.connectedComponentsWithStats(np.uint8(image[..., 0] > 127))
        rows = [row for row in range(1, len(stats)) if stats[row, 2:4].max() >= 16] * 2
        edges = np.hstack([stats[rows, :2], stats[rows, :2] + stats[rows, 2:4]])
        logits = np.float32([ids == row for row in rows]).reshape(-1, *ids.shape) - 0.5
        return Detections(edges, np.repeat([0.3, 0.45], len(rows) // 2), np.repeat([0, 2], len(rows) // 2), logits)


def model_of(detector, size=None):
    card = Card(
        classes=CLASSES,
        boxes="visible",
        long_side_px=640,
        style=(),
        train={},
        task="segment",
        device="",
        images_seen=(),
        curves={},
    )
    return Model(card, StyleStack(()), detector, size)


def picture(width, height, *rects):
    rgb = np.zeros((height, width, 3), np.uint8)
    for x, y, w, h in rects:
        rgb[y : y + h, x : x + w, 0] = 255
    return rgb


def test_the_scores_of_look_alikes_add_up_to_one_detection():
    [found] = model_of(Blobs())(picture(640, 480, (10, 20, 30, 40)))
    assert (found.class_name, found.score, found.bbox) == ("c", 0.75, (10, 20, 30, 40))
    assert list(found.class_scores.items()) == [("c", 0.6), ("a", 0.4)]


def test_small_and_large_parts_are_each_found_once_wherever_the_tiles_meet():
    small = [(x, y, 40, 30) for x in range(0, 3961, 396) for y in (0, 470, 615)]
    rects = [*small, (300, 900, 3000, 2100), (3400, 1000, 170, 150), (3500, 1500, 420, 700)]
    rgb = picture(4000, 3000, *rects)
    found = model_of(detector := Blobs())(rgb)
    assert len(found) == len(rects)
    for x, y, w, h in rects:
        [own] = [own for own in found if own.bbox == pytest.approx((x, y, w, h), abs=max(3, 0.02 * w))]
        assert iou(masks.from_coco(own.segmentation, 0, 0) > 0, picture(4000, 3000, (x, y, w, h))[..., 0] > 0) > 0.85
    assert detector.pixels < 2.2 * 4000 * 3000
    assert len(model_of(Blobs(), size=640)(rgb)) == 3


def test_a_region_limits_the_search_and_keeps_the_picture_s_coordinates():
    rgb = picture(4000, 3000, (100, 100, 40, 40), (2100, 1100, 40, 40))
    [found] = model_of(detector := Blobs())(rgb, roi=(2000, 1000, 500, 9000))
    assert found.bbox == masks.box_of(found.segmentation) == (2100, 1100, 40, 40)
    assert detector.pixels < 2 * 500 * 2000
    for roi in (4000, 0, 10, 10), (0, 0, 0, 5), (1, 2, 3), (0, 0, np.nan, 1):
        with pytest.raises(absynth.AbsynthError, match="region of interest"):
            model_of(Blobs())(rgb, roi=roi)


def test_a_detector_s_own_class_scores_are_kept_and_the_likeliest_share_one():
    own = Instances(np.array([[0, 0, 9, 9]]), np.array([1]), scores=np.array([0.8]))
    [found] = model_of(lambda _: replace(own, class_scores=np.array([[0.199, 0.796, 0.005]])))(picture(640, 480))
    assert (found.score, found.class_scores) == (0.8, {"b": 0.8, "a": 0.2})


@given(st.integers(1, 5000), st.integers(0, 10_000))
def test_whatever_is_no_longer_than_the_overlap_is_whole_in_some_tile(width, start):
    size = np.array([width, 100])
    left = start % width
    box = np.array([[left, 0, min(width, left + 155), 100]])
    tiles = list(pyramid.tiles(size, 640, 160))
    assert all(w <= 640 and x + w <= width for x, _, w, _ in tiles)
    assert any(pyramid.is_whole(box - [x, 0, x, 0], (x, y, w, h), size)[0] for x, y, w, h in tiles)


@given(st.integers(0, 2**32))
def test_a_mask_s_run_lengths_are_those_of_the_whole_picture(seed):
    rng = np.random.default_rng(seed)
    logits = np.float32(rng.random((7, 9)) - rng.choice([0.5, -1, 2]))
    box = np.array([[0, 0, 9, 7], [2, 0, 6, 7], [1, 2, 9, 5]])[seed % 3]
    expected = np.zeros((7, 9), bool)
    expected[box[1] : box[3], box[0] : box[2]] = logits[box[1] : box[3], box[0] : box[2]] > 0
    assert masks.upsampled(logits, np.array([0, 0, 9, 7]), box, np.array([9, 7]))[0] == masks.encode(expected)


def test_precision_and_recall_at_the_default_threshold_and_at_the_best():
    outcomes = [(0.9, True), (0.6, False), (0.5, True), (0.3, True), (0.3, True), (0.2, False), (0.1, False)]
    found = thresholds(outcomes, instances=5)
    assert list(found.default.model_dump().values()) == pytest.approx([0.5, 2 / 3, 0.4, 0.5])
    assert list(found.best_f1.model_dump().values()) == pytest.approx([0.3, 0.8, 0.8, 0.8])
    assert found.curve == ((0, 1), (0.2, 1), (0.2, 0.5), (0.4, 0.6667), (0.8, 0.8))
    assert thresholds([], 3).default.recall == 0
