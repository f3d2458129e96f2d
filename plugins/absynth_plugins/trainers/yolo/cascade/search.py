"""Inference: proposals on each level of a pyramid, and then a crop of each. It needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np

from absynth_dsl.plugin import Array, Image, Instances, boxes, crops, images, nms, pyramid
from absynth_plugins.nn.runtime import Graph
from absynth_plugins.trainers.yolo.cascade import geometry

LIKELY, POSSIBLE, FEW = 0.15, 0.01, 3  # proposals get a crop from the first score on, and the best few from the second
MOST = 4000
PROPOSAL_IOU, SAME_OBJECT_IOU = 0.55, 0.5
LEAST_RATIO = 1.5  # up to which a photograph is only shrunk
SMALL, LARGE, OVERLAP = 24, 64, 192  # lengths in a level's pixels
TILE, STRIDE = 1536, 32
TOGETHER = 8  # crops in a batch: more would not stay in the processor's cache


class Level(NamedTuple):
    scale: Any  # or 0, if it is not needed
    least: Any  # the length of the boxes that it answers for
    most: float = 1e6


def levels(base: Any, finest: Any, factors: Sequence[float]) -> list[Level]:
    """It takes tensors too."""
    middle, top = pyramid.finer_scales(base, finest, LEAST_RATIO)
    usual = [Level(base * own, LARGE if own < max(factors) else SMALL * (top > 0)) for own in factors]
    return [*usual, Level(middle, SMALL, OVERLAP), Level(top, 0, OVERLAP)]


def few(size: Any) -> Any:
    """How many proposals get a crop even with a low score, in a picture of that size. It takes tensors too."""
    return FEW * (size.max() / pyramid.USUAL_SIDE).clip(min=1)


def padded(image: Image) -> Image:
    """As a batch of one, for the proposal network."""
    below, beside = (-side % STRIDE for side in image.shape[:2])
    return cv2.copyMakeBorder(
        images.as_rgb(image), 0, below, 0, beside, cv2.BORDER_CONSTANT, value=[geometry.GREY] * 3
    )[None]


def cut(image: Image, edges: Array, fill: int = geometry.GREY) -> tuple[Array, Array, Array]:
    """The crop of each box, its window, and the box's extents in it."""
    squares, extents = geometry.windows(edges)
    pictures = np.empty((len(edges), geometry.SIDE, geometry.SIDE, 3), np.uint8)
    for picture, square in zip(pictures, squares.astype(int), strict=True):
        left, top, right, bottom = inside = square.clip(0, np.tile(images.size_of(image), 2))
        window = images.as_rgb(image[top:bottom, left:right]) if right > left and bottom > top else None
        if window is None:
            picture[:] = fill
            continue
        margins = np.abs(square - inside)[[1, 3, 0, 2]].tolist()
        window = cv2.copyMakeBorder(window, *margins, cv2.BORDER_CONSTANT, value=[fill] * 3)
        picture[:] = images.resize(window, geometry.SIDE, geometry.SIDE)
    return pictures, squares, extents.astype(np.float32)


def proposals(propose: Graph, source: pyramid.Pyramid, factors: Sequence[float], least: float) -> tuple[Array, Array]:
    """Boxes in the photograph's pixels and their scores, best first."""
    found = []
    for level in levels(source.base, source.finest, factors):
        if not level.scale:
            continue
        size = images.size_of(image := source.at(level.scale))
        for tile in pyramid.tiles(size, TILE, OVERLAP) if level.most == OVERLAP else [(0, 0, size[0], size[1])]:
            [[cells]] = propose(padded(crops.cut(image, tile)))
            edges, scores = np.hsplit(cells[:, cells[4] >= least].T, [4])
            edges = edges.clip(0, tile[2:] * 2)
            lengths = boxes.lengths(edges)
            fits = (
                (lengths >= np.maximum(level.least, 1)) & (lengths <= level.most) & pyramid.is_whole(edges, tile, size)
            )
            found.append(np.hstack([(edges + tile[:2] * 2) * source.to_photo(level.scale), scores])[fits])
    rows = np.concatenate(found)
    rows = rows[nms(rows[:, :4], rows[:, 4], PROPOSAL_IOU)]
    return rows[:, :4], rows[:, 4].astype(np.float32)


@dataclass(frozen=True)
class Cascade:
    propose: Graph  # from a (1, H, W, 3) image to (1, 5, cells)
    describe: Graph  # from (N, SIDE, SIDE, 3) crops and their extents to descriptors and tokens
    decide: Graph  # from descriptors, `Head`'s proposals, tokens and crops to boxes, scores, class scores and masks
    factors: Sequence[float]

    def __call__(self, image: Image) -> Instances:
        return self.search(pyramid.Pyramid(image))

    def search(self, source: pyramid.Pyramid) -> Instances:
        edges, scores = proposals(self.propose, source, self.factors, POSSIBLE)
        image, to_photo = source.at(sharpest := max(source.base, source.finest)), source.to_photo(sharpest)
        count = min(MOST, len(scores), max(int(few(images.size_of(image))), int((scores >= LIKELY).sum())))
        if not count:
            return Instances(edges[:0], np.empty(0, int), scores=scores[:0], class_scores=np.empty((0, 1)))
        batches = []
        for rows in np.array_split(np.arange(count), -(-count // TOGETHER)):
            pictures, squares, extents = cut(image, edges[rows] / to_photo)
            descriptors, tokens = self.describe(pictures, extents)
            hints = np.hstack([scores[rows, None], geometry.sides(squares) / sharpest / source.length_px])
            batches.append([squares, *self.decide(descriptors, hints.astype(np.float32), tokens, pictures)])
        squares, refined, scores, class_scores, *masks = map(np.concatenate, zip(*batches, strict=True))
        found = Instances(
            geometry.in_image(refined, squares),
            class_scores.argmax(1),
            scores=scores[:, 0],
            class_scores=class_scores,
            masks=masks[0] if masks else None,
            mask_boxes=squares if masks else None,
        ).moved((0, 0), to_photo)
        return found.select(nms(found.boxes, found.scores, SAME_OBJECT_IOU))
