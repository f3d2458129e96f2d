"""`report.html`: one file with no script and no link, in which whatever a scene names stays text."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from absynth_dsl import drawing, images
from absynth_dsl.dataset.annotations import Dataset
from absynth_dsl.dataset.store import View
from absynth_dsl.model import MIN_SCORE
from absynth_dsl.model.card import Card
from absynth_dsl.model.scores import Validation
from absynth_dsl.spec.scene import Spec

SMALL_PX = 24


@dataclass(frozen=True)
class Figure:
    title: str
    source: str
    width: int
    height: int
    boxes: Sequence[drawing.Caption]


def report(spec: Spec, dataset: Dataset, card: Card | None, validation: Validation | None) -> str:
    names = dataset.class_map.names
    counts = {split: np.zeros(len(names), int) for split in dataset.scenes}
    small = dict.fromkeys(dataset.scenes, 0)
    for split in dataset.scenes:
        for annotation in (annotation for view in dataset.views(split) for annotation in dataset.annotations(view)):
            counts[split][annotation.class_id] += 1
            small[split] += max(annotation.label.box_amodal[2:]) < SMALL_PX
    advice = []
    for split, count in counts.items():
        if missing := [name for name, number in zip(names, count, strict=True) if not number]:
            advice.append(f"The split {split} has no label of {', '.join(missing)}. Add scenes, or move the camera.")
        if small[split] > count.sum() / 4:
            share = small[split] / count.sum()
            advice.append(
                f"{share:.0%} of the parts in {split} are under {SMALL_PX} pixels long. Move the camera closer."
            )

    pages = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True, trim_blocks=True)
    return pages.get_template("report.html").render(
        spec=spec,
        classes=dataset.class_map.classes,
        counts=counts,
        advice=advice,
        card=card,
        curves={name: _curve(card.images_seen, values) for name, values in card.curves.items() if values}
        if card
        else {},
        scores=validation.scores if validation else {},
        galleries={
            split: [_figures(dataset, split, view, validation) for view in dataset.samples(split)]
            for split in dataset.scenes
        },
        color=drawing.class_color,
    )


def _figures(dataset: Dataset, split: str, view: View, validation: Validation | None) -> list[Figure]:
    names, rgb = dataset.class_map.names, _embedded(view.pass_files["rgb"])
    labels = [(a.box, a.class_id, names[a.class_id]) for a in dataset.annotations(view)]
    figures = [Figure(f"{view.name}: labels", rgb, view.width, view.height, labels)]
    if view.image != view.pass_files["rgb"]:
        figures.append(Figure("as exported", _embedded(view.image), view.width, view.height, []))
    if validation and split in validation.samples:
        found = [d for d in validation.samples[split][view.name] if d.score >= MIN_SCORE]
        title = f"detections of score {MIN_SCORE} or more"
        figures.append(Figure(title, rgb, view.width, view.height, drawing.captions(found, names)))
    return figures


def _embedded(path: Path) -> str:
    image = images.decode(path.read_bytes())
    jpeg = images.encode(images.resize_long_side(image, min(640, max(image.shape))), ".jpg", 85)
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


def _curve(seen: Sequence[int], values: list[float]) -> dict[str, Any]:
    """In a box of 300 by 120, from zero."""
    top = max(*values, 1e-9)
    points = (f"{300 * x / max(*seen, 1):.1f},{120 - 120 * y / top:.1f}" for x, y in zip(seen, values, strict=False))
    return {"points": " ".join(points), "top": top, "last": values[-1]}
