"""A run's model, from photograph to detections."""

from itertools import zip_longest
from pathlib import Path
from typing import Any

from absynth_dsl.core import Annotation, Instances
from absynth_dsl.core.devices import checked_device
from absynth_dsl.imaging import images
from absynth_dsl.imaging.photos import Picture, as_photo
from absynth_dsl.kinds import Detector, Style, StyleStack
from absynth_dsl.kinds.registry import STYLES, TRAINERS, configure
from absynth_dsl.model.card import Card, model_folder, read_card


class Model:
    """Call it with an RGB or grey array of any size and depth, a Pillow image or a path."""

    def __init__(self, card: Card, style: StyleStack, detector: Detector) -> None:
        self.card = card
        self.index = card.class_index()
        self.task = card.as_task()
        self.classes = self.index.names
        self._style, self._detector = style, detector

    def __call__(self, rgb: Picture, min_score: float | None = None) -> list[Annotation]:
        """The detections, best first. Without `min_score`: those of the default score, or a classifier's best guess."""
        return self.index.annotations(self.instances(rgb, min_score))

    def instances(self, rgb: Picture, min_score: float | None = None) -> Instances:
        """The same as arrays."""
        rgb = as_photo(rgb)
        resized = images.resize_for_model(rgb, self.card.long_side_px)
        raw = self._detector(self._style(resized))
        return self.task.postprocess(raw, images.size_of(resized), images.size_of(rgb), min_score)


def styles_of(card: Card, folder: Path, device: str) -> tuple[Style, ...]:
    return tuple(
        configure(STYLES, style | {option: folder.absolute() / name for option, name in names.items()})
        .on(device)
        .plugin
        for style, names in zip_longest(card.style, card.style_files, fillvalue=dict[str, Any]())
    )


def load_model(run: Path | str, device: str = "auto") -> Model:
    """The model of a run folder, or of its `model` folder alone."""
    card = read_card(folder := model_folder(run))
    device = checked_device(device)
    styles = StyleStack(styles_of(card, folder, device))
    return Model(card, styles, TRAINERS.load(card.train["type"]).load_on(folder, device))
