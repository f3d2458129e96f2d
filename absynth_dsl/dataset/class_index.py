"""Between the names of classes and parts, and the indices that `Instances` holds."""

from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from absynth_dsl.core import Annotation, Array, Instances, PartPose, boxes
from absynth_dsl.core.instances import Column
from absynth_dsl.core.names import spellings
from absynth_dsl.dataset.class_map import ClassMap
from absynth_dsl.errors import AbsynthError, some_of, suggestion

LIKELIEST, LEAST_SHARE = 5, 0.01  # of the classes that a detection lists
_NO_POSE = np.full((4, 4), np.nan)


class ClassIndex:
    """`stated` is the class that the scene gave each part, before any clustering or editing."""

    def __init__(self, class_map: ClassMap, stated: Mapping[str, str]) -> None:
        self.map, self.stated = class_map, stated
        self.names = class_map.names
        self.parts = tuple(class_map.class_of)
        self.of_part = {part: (own, index) for index, (part, own) in enumerate(class_map.class_of.items())}
        self._known = {name: class_map.class_of[part] for part, name in stated.items()} | class_map.class_of
        self._known |= {name: index for index, name in enumerate(self.names) if class_map.classes[name]}
        self._matches: dict[tuple[str, str | None], tuple[int, int] | None] = {}

    def match(self, name: str, part: str | None = None) -> tuple[int, int] | None:
        """The class of a dataset's label, and its part or -1. `name` may be that of a class, or else of a part, or
        else a stated class; in any case, and with spaces, hyphens or underscores. Failing that, its `part` counts."""
        if (name, part) not in self._matches:
            meant = name if name in self._known else spellings([name], self._known).get(name, "")
            exact = [self.of_part[own] for own in (part, meant) if own in self.of_part]
            if (named := self._known.get(meant)) is not None:
                exact = [*(pair for pair in exact if pair[0] == named), (named, -1)]
            self._matches[name, part] = exact[0] if exact else None
        return self._matches[name, part]

    def unmatched(self, annotations: Iterable[Annotation]) -> tuple[tuple[str, ...], str | None]:
        """The names that match nothing, and what to say of them. Raises if no label matches."""
        names = [None if self.match(own.class_name, own.part) else own.class_name for own in annotations]
        lost = dict(sorted(Counter(filter(None, names)).items()))
        if lost and None not in names:
            hint = suggestion(min(lost), self._known)
            raise AbsynthError(f"no class of the dataset is known here. For '{min(lost)}', {hint}")
        listed = some_of([f"{name} ({count:,})" for name, count in lost.items()])
        note = f"Left out, as they match no class or part: {sum(lost.values()):,} labels of {listed}"
        return tuple(lost), note if lost else None

    def instances(self, annotations: Iterable[Annotation], predicted: bool = False) -> Instances:
        """Of those that match."""
        rows = [own for own in annotations if self.match(own.class_name, own.part)]
        classes, parts = np.array([self.match(own.class_name, own.part) for own in rows], int).reshape(-1, 2).T
        return Instances(
            boxes.from_xywh([own.bbox for own in rows]),
            classes,
            scores=np.array([own.score for own in rows]) if predicted else None,
            rles=np.fromiter((own.segmentation for own in rows), object),
            parts=parts,
            ignored=np.array([own.ignored for own in rows], bool),
            poses=np.reshape([own.pose.matrix() if own.pose else _NO_POSE for own in rows], (-1, 4, 4)),
        )

    def annotations(self, instances: Instances) -> list[Annotation]:
        def column(values: Column, default: Any) -> list[Any]:
            return [default] * len(instances.classes) if values is None else values.tolist()

        columns = (
            instances.classes.tolist(),
            boxes.to_xywh(instances.boxes).round(2).tolist(),
            column(instances.ignored, False),
            column(instances.rles, None),
            column(instances.parts, -1),
            column(instances.scores, 1.0),
            column(None, None) if instances.class_scores is None else map(self._likeliest, instances.class_scores),
            column(None, None) if instances.fits is None else map(_estimated, instances.poses, instances.fits),
            column(instances.visible_fractions, None),
            column(instances.pick_orders, None),
            column(instances.keypoints, None),
            column(None if instances.oriented_boxes is None else instances.oriented_boxes.round(2), None),
            column(instances.track_ids, None),
        )
        return [
            Annotation(
                self.names[own],
                tuple(box),
                ignored,
                rle,
                self.parts[part] if part >= 0 else None,
                score=score,
                class_scores=shares,
                pose=pose,
                visible_fraction=visible,
                pick_order=order,
                keypoints=points or None,
                obb=corners and tuple(map(tuple, corners)),
                track=track,
            )
            for own, box, ignored, rle, part, score, shares, pose, visible, order, points, corners, track in zip(
                *columns, strict=True
            )
        ]

    def _likeliest(self, probabilities: Array) -> dict[str, float]:
        order = np.argsort(-probabilities, kind="stable")[:LIKELIEST]
        order = order[probabilities[order] >= min(LEAST_SHARE, probabilities[order[0]])]
        shares = probabilities[order].astype(float) + 1e-12
        shares = (shares / shares.sum()).round(4)
        shares[0] = round(1 - shares[1:].sum(), 4)
        return {self.names[index]: share for index, share in zip(order, shares.tolist(), strict=True)}

    def captions(self, instances: Instances) -> list[str]:
        """A label's class; or a prediction's part or class, with its track, its turn to be picked or its confidence."""
        if instances.scores is None:
            return [self.names[index] for index in instances.classes]
        return list(map(_caption, self.annotations(instances)))


def _caption(own: Annotation) -> str:
    name = own.part or own.class_name
    if own.track:
        return f"#{own.track} {name}"
    return f"{own.pick_order}: {name}, fit {own.pose.fit:.2f}" if own.pose else f"{name} {own.score:.2f}"


def _estimated(pose: Array, fit: float) -> PartPose:
    return PartPose.of(pose[:3, :3], pose[:3, 3], float(fit))
