"""What a split's labels are like, and advice where something is off."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from absynth_dsl.core import Array
from absynth_dsl.dataset.dataset import Dataset

SIZES_PX = 12, 24, 48, 96, 192, 384
VISIBILITIES = 0.25, 0.5, 0.75, 0.95
SIZE_NAMES = [f"<{size}" for size in SIZES_PX] + ["more"]
VISIBILITY_NAMES = [f"<{fraction:.0%}" for fraction in VISIBILITIES] + ["whole"]


@dataclass
class Statistics:
    """Counts of labels: by class, by the length of their boxes and by their visible fraction."""

    images: int
    classes: Array
    sizes: Array
    visibilities: Array
    tiny: int  # which are left out for that alone
    most: int  # in one image

    @classmethod
    def of(cls, dataset: Dataset, split: str) -> "Statistics":
        images = 0
        classes: list[int] = []
        sizes: list[int] = []
        fractions: list[float] = []
        rule = dataset.rule
        tiny = 0
        most = 0
        for view in dataset.views(split):
            images += 1
            tiny += sum(rule.is_tiny(label) and rule.is_visible(label) for label in view.labels)
            found = dataset.instances(view)
            most = max(most, len(found.classes))
            classes += found.classes.tolist()
            sizes += [max(label.box_amodal[2:]) for label in found.labels]
            fractions += [label.visible_fraction for label in found.labels]
        by_class = np.bincount(np.array(classes, int), minlength=len(dataset.class_map.names))
        return cls(images, by_class, _histogram(sizes, SIZES_PX), _histogram(fractions, VISIBILITIES), tiny, most)

    def advice(self, split: str, classes: Mapping[str, Sequence[str]]) -> Iterator[str]:
        total = max(1, self.classes.sum())
        counts = {name: count for (name, parts), count in zip(classes.items(), self.classes, strict=True) if parts}
        if missing := [name for name, count in counts.items() if not count]:
            yield f"The split {split} has no label of {', '.join(missing)}. Add scenes, or move the camera."
        elif split == "train" and counts and min(counts.values()) * 20 < max(counts.values()):
            rare = min(counts, key=counts.__getitem__)
            common = max(counts, key=counts.__getitem__)
            yield f"{common} has over 20 times as many training labels as {rare}. Give {rare} a greater `weight`."
        if (small := self.sizes[:2].sum() / total) > 0.25:
            yield f"{small:.0%} of the parts in {split} are under {SIZES_PX[1]} pixels long. Move the camera closer."
        if (hidden := self.visibilities[:2].sum() / total) > 0.6:
            yield f"{hidden:.0%} of the parts in {split} are mostly hidden. Lower `layout.count`, or widen the view."


def _histogram(values: Sequence[float], edges: Sequence[float]) -> Array:
    return np.bincount(np.digitize(values, edges), minlength=len(edges) + 1)
