"""What the stages of one run share."""

import json
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path

from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.dataset.class_map import ClassMap
from absynth_dsl.dataset.dataset import Dataset
from absynth_dsl.pipeline import earlier, preflight
from absynth_dsl.pipeline.folder import STATE
from absynth_dsl.pipeline.keys import Key, Keys
from absynth_dsl.progress import Progress
from absynth_dsl.report.statistics import Statistics
from absynth_dsl.spec.scene import Spec
from absynth_dsl.system import files
from absynth_dsl.tasks.metrics import COCO_DETECTIONS
from absynth_dsl.tasks.passes import frame_with
from absynth_dsl.workers.splits import SplitSource, prepare


@dataclass
class Context:
    spec: Spec
    root: Path
    progress: Progress
    workers: int | None = None
    ray: str | None = None
    class_map: ClassMap | None = None  # which the first stage settles
    redone: list[str] = field(default_factory=list)

    @cached_property
    def keys(self) -> Keys:
        return Keys(self.spec, self.root)

    @cached_property
    def sources(self) -> dict[str, SplitSource]:
        return {name: prepare(self.spec, name, self.root) for name in (*self.spec.imported, *self.spec.splits)}

    @cached_property
    def dataset(self) -> Dataset:
        assert self.class_map
        meshes = {part: MeshStore.of_run(self.root).path(own.mesh_name) for part, own in self.spec.parts().items()}
        sizes = {name: self.sources[name].scenes for name in self.spec.split_names}
        classes = ClassIndex(self.class_map, self.spec.class_by_part())
        centres = {part: own.centre_mm for part, own in self.spec.parts().items()}
        fps = {name: split.video.fps for name, split in self.spec.splits.items() if split.video}
        stated = self.spec.symmetry_axes(), self.spec.keypoints(), fps
        return Dataset(
            self.root,
            sizes,
            classes,
            self.spec.scene.labels,
            meshes,
            centres,
            *stated,
            partial(frame_with, meshes=MeshStore.of_run(self.root)),
        )

    @cached_property
    def statistics(self) -> dict[str, Statistics]:
        """Raises for a split with no label, and notes the labels that are left out."""
        counts = {split: Statistics.of(self.dataset, split) for split in self.dataset.scenes}
        for split, count in counts.items():
            if split in self.spec.splits and not count.classes.any():
                preflight.check_labels(self.dataset, split, range(self.dataset.scenes[split]))
            if count.tiny:
                self.progress.note(
                    f"Left out of {split}, as they have fewer than {self.dataset.rule.min_pixels} visible pixels "
                    f"(`labels.min_pixels`): {count.tiny:,} labels"
                )
        return counts

    def same_labels(self, *splits: str) -> bool:
        """Whether earlier releases gave those splits the labels that they get now."""
        matched_alike = earlier.matched_alike(self.spec, self.dataset.classes)
        return matched_alike and not any(self.statistics[split].tiny for split in splits)

    @cached_property
    def results_key(self) -> Key:
        """Of the scores and the report."""

        def scored_alike() -> bool:
            uncapped = all(count.most <= COCO_DETECTIONS for count in self.statistics.values())
            return uncapped and self.same_labels(*self.dataset.scenes)

        return self.keys.results(self.dataset.class_map).if_only(scored_alike)

    def seconds(self) -> dict[str, float]:
        """Of each stage, when it last had work to do."""
        path = self.root / STATE / "seconds.json"
        return json.loads(path.read_bytes()) if path.exists() else {}

    def record_time(self, stage: str, seconds: float) -> None:
        self.redone.append(stage)
        files.write(self.root / STATE / "seconds.json", json.dumps(self.seconds() | {stage: seconds}))

    @contextmanager
    def timed(self, stage: str) -> Iterator[None]:
        started = time.monotonic()
        yield
        self.record_time(stage, time.monotonic() - started)
