"""A run's model, from photograph to detections."""

from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from absynth_dsl.core import Annotation, Array, Instances, Rect, boxes
from absynth_dsl.core.devices import checked_device
from absynth_dsl.errors import AbsynthError
from absynth_dsl.imaging import crops, images
from absynth_dsl.imaging.photos import Picture, as_photo
from absynth_dsl.imaging.pyramid import Pyramid, finest_scale
from absynth_dsl.kinds import Detector, Style, StyleStack
from absynth_dsl.kinds.registry import STYLES, TRAINERS, configure
from absynth_dsl.model.card import Card, model_folder, read_card
from absynth_dsl.model.search import search


class Model:
    """Call it with an RGB or grey array of any size and depth, a Pillow image or a path."""

    def __init__(self, card: Card, style: StyleStack, detector: Detector, size: int | None = None) -> None:
        self.card = card
        self.index = card.class_index()
        self.task = card.as_task()
        self.classes = self.index.names
        self._style, self._detector, self._size = style, detector, max(1, size or np.inf)

    def __call__(self, rgb: Picture, min_score: float | None = None, roi: Rect | None = None) -> list[Annotation]:
        """The detections, best first. Without `min_score`: those of the default score, or a classifier's best guess.
        `roi` is the x, y, width and height of all that is to be looked at."""
        return self.index.annotations(self.instances(rgb, min_score, roi))

    def instances(self, rgb: Picture, min_score: float | None = None, roi: Rect | None = None) -> Instances:
        """The same as arrays."""
        size = images.size_of(rgb := as_photo(rgb))
        window = _within(roi, size)
        region, long_side = crops.cut(rgb, window), self.card.long_side_px
        if self.task.has_boxes:
            finest = min(finest_scale(long_side), self._size / size.max())
            pyramid = Pyramid(region, long_side / size.max(), finest, self._style, int(size.max()))
            found = search(self._detector, pyramid, long_side, len(self.classes))
        else:
            pyramid = Pyramid(region, long_side / max(window[2:]), style=self._style)
            found = self._detector(pyramid.at(pyramid.base)).moved((0, 0), pyramid.to_photo(pyramid.base))
        return self.task.postprocess(found.moved(window[:2]), boxes.from_xywh(window)[0], size, min_score)


def _within(roi: Rect | None, size: Array) -> Rect:
    if roi is None:
        return 0, 0, int(size[0]), int(size[1])
    if np.shape(roi) != (4,) or not np.isfinite(roi).all():
        raise AbsynthError("a region of interest is four numbers: x, y, width and height")
    edges = boxes.from_xywh(np.round(roi)).clip(0, np.tile(size, 2))
    x, y, width, height = map(int, boxes.to_xywh(edges)[0])
    if min(width, height) < 1:
        raise AbsynthError(f"the region of interest {tuple(roi)} holds no pixel of a {size[0]}x{size[1]} picture")
    return x, y, width, height


def styles_of(card: Card, folder: Path, device: str) -> tuple[Style, ...]:
    return tuple(
        configure(STYLES, style | {option: folder.absolute() / name for option, name in names.items()})
        .on(device)
        .plugin
        for style, names in zip_longest(card.style, card.style_files, fillvalue=dict[str, Any]())
    )


def load_model(run: Path | str, device: str = "auto", *, size: int | None = None) -> Model:
    """The model of a run folder, or of its `model` folder alone. A picture is searched at no greater length than
    `size`, which is quicker and misses small parts."""
    card = read_card(folder := model_folder(run))
    device = checked_device(device)
    styles = StyleStack(styles_of(card, folder, device))
    return Model(card, styles, TRAINERS.load(card.train["type"]).load_on(folder, device), size)
