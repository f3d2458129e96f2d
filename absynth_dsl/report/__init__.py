"""`report.html`: one file with no script and no link, in which whatever a scene names stays text."""

from collections.abc import Mapping, Sequence
from typing import Any

import jinja2
import numpy as np

from absynth_dsl.dataset.dataset import Dataset
from absynth_dsl.imaging import drawing
from absynth_dsl.model.card import Card
from absynth_dsl.model.validation import Validation
from absynth_dsl.report import gallery, statistics
from absynth_dsl.report.clusters import PICTURES
from absynth_dsl.report.pseudo_labels import Taught
from absynth_dsl.spec.scene import Spec


def report(
    spec: Spec,
    dataset: Dataset,
    counts: Mapping[str, statistics.Statistics],
    card: Card | None,
    results: Validation,
    seconds: Mapping[str, float],
    taught: Taught | None,
) -> str:
    clusters = {title: dataset.root / f"clusters/{name}.png" for name, title in PICTURES.items() if spec.scene.cluster}
    task = card.as_task() if card else None
    test = card and card.range_test
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__name__, "."), autoescape=True, trim_blocks=True)
    return pages.get_template("report.html").render(
        spec=spec,
        classes=dataset.class_map.classes,
        counts=counts,
        names=statistics,
        advice=[line for split, count in counts.items() for line in count.advice(split, dataset.class_map.classes)],
        clusters={
            title: gallery.embedded(path.read_bytes(), "png") for title, path in clusters.items() if path.exists()
        },
        card=card,
        task=task,
        curves={name: _curve(card.images_seen, ys) for name, ys in card.curves.items() if ys} if card else {},
        range_test=test and _curve(np.log10(test.rates), test.losses, np.log10([test.first, test.last])),
        results=results,
        worst={
            split: [figure for result in worst for figure in gallery.mistake(dataset, split, task, result)]
            for split, worst in results.worst.items()
            if task
        },
        galleries={
            split: [
                gallery.sample(dataset, view, results.samples.get(split, {}).get(view.name))
                for view in dataset.samples(split)
            ]
            for split in dataset.scenes
        },
        taught=taught,
        pseudo_labels=taught and taught.figures(dataset.classes),
        seconds=seconds,
        color=drawing.class_color,
    )


def _curve(xs: Any, ys: Sequence[float], marks: Any = ()) -> dict[str, Any]:
    """In a box of 300 by 120, whose bottom is zero."""
    top = max(*ys, 1e-9)
    ends = (min(xs), max(xs))
    points = (f"{x:.1f},{120 - 120 * y / top:.1f}" for x, y in zip(np.interp(xs, ends, (0, 300)), ys, strict=False))
    return {"points": " ".join(points), "top": top, "last": ys[-1], "marks": np.interp(marks, ends, (0, 300)).round(1)}
