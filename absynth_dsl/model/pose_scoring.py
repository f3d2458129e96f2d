"""A model's poses on labelled images, by BOP's protocol: a part has as many estimates as it has instances."""

import csv
import io
import time
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.symmetry import Symmetries
from absynth_dsl.core import Array, Instances
from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.dataset.formats.records import DatasetObject
from absynth_dsl.imaging.observation import Observation
from absynth_dsl.pose.metrics import Errors, PoseRecalls, PoseScores

if TYPE_CHECKING:
    from absynth_dsl.pose.estimation import PoseModel

LEAST_SCORE, SPARE = 0.02, 3  # of a detection, for it to get a pose; and how many do, for each instance
FIT_POWER = 0.4  # in ranking estimates, since a detection's score says much the same


@dataclass
class PoseScoring:
    poses: "PoseModel"
    index: ClassIndex
    objects: Mapping[str, DatasetObject] = field(default_factory=dict)  # by part
    with_depth: bool = False
    _hits: defaultdict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    _errors: dict[str, Errors] = field(default_factory=dict)
    _rows: list[list[object]] = field(default_factory=list)
    _all_have_depth: bool = True

    def add(
        self,
        found: Instances,
        truth: Instances,
        seen: Observation,
        true_depth: Array | None,
        ids: tuple[int, int] = (0, 0),
        seconds: float = 0,
    ) -> None:
        """The labels' poses are in the dataset's frame of each part, and NaN where there is none. `seconds` is what the
        detections took."""
        started = time.perf_counter()
        truth = truth.select(~truth.ignored & (truth.parts >= 0) & np.isfinite(truth.poses).all((1, 2)))
        likely = np.flatnonzero(found.scores >= LEAST_SCORE)[: SPARE * len(truth.parts)]
        found = self.poses(found.select(likely), seen)
        seconds += time.perf_counter() - started
        merits = found.scores * found.class_scores.max(1, initial=0) * (1e-4 + found.fits) ** FIT_POWER
        self.with_depth |= seen.depth is not None
        self._all_have_depth &= true_depth is not None
        for part in np.unique(truth.parts).tolist():
            if (name := self.index.parts[part]) not in self.poses.parts:
                continue
            file_from_mesh, theirs_from_mesh = self._frames(name)
            truths = truth.poses[truth.parts == part] @ theirs_from_mesh
            rows = [row for row in np.argsort(-merits, kind="stable") if found.parts[row] == part][: len(truths)]
            estimates = found.poses[rows] @ file_from_mesh
            hits = self._errors_of(name).hits(list(estimates), list(truths), replace(seen, depth=true_depth))
            self._hits[name].update(hits | {"instances": len(truths)})
            number = self.objects[name].id if name in self.objects else list(self.poses.parts).index(name) + 1
            for pose, merit in zip(estimates @ np.linalg.inv(theirs_from_mesh), merits[rows], strict=True):
                rotation, translation = (
                    " ".join(f"{value:.7g}" for value in own.ravel()) for own in (pose[:3, :3], pose[:3, 3])
                )
                self._rows.append([*ids, number, round(merit, 5), rotation, translation, round(seconds, 4)])

    def _frames(self, name: str) -> tuple[Array, Array]:
        """From the mesh's frame to the CAD file's, and to the dataset's."""
        file_from_mesh = np.linalg.inv(self.poses.parts[name].mesh_from_file)
        centre = self.objects[name].centre_mm if name in self.objects else (0, 0, 0)
        return file_from_mesh, file_from_mesh if centre is None else transforms.shift(centre)

    def _errors_of(self, name: str) -> Errors:
        """With the dataset's own symmetries and diameter, where it states them."""
        if name not in self._errors:
            part = self.poses.parts[name]
            symmetries, diameter = part.shape.symmetries, part.diameter_mm
            if name in self.objects and (info := self.objects[name].info):
                stated = Symmetries.from_bop(info)
                symmetries = replace(stated, centre_mm=stated.centre_mm - self._frames(name)[1][:3, 3])
                diameter = info.get("diameter", diameter)
            self._errors[name] = Errors(part.shape.mesh, symmetries, diameter)
        return self._errors[name]

    def scores(self) -> PoseScores | None:
        if not self._hits:
            return None

        def recalls(hits: Counter[str]) -> PoseRecalls:
            keys = ("mssd", "mspd", "vsd")[: 2 + self._all_have_depth]
            return PoseRecalls(instances=hits["instances"], **{key: hits[key] / hits["instances"] for key in keys})

        per_part = {name: recalls(hits) for name, hits in sorted(self._hits.items())}
        return PoseScores(
            with_depth=self.with_depth, per_part=per_part, **dict(recalls(sum(self._hits.values(), Counter())))
        )

    def as_csv(self) -> str:
        """BOP's format of results."""
        csv.writer(table := io.StringIO(), lineterminator="\n").writerows(
            [["scene_id", "im_id", "obj_id", "score", "R", "t", "time"], *self._rows]
        )
        return table.getvalue()
