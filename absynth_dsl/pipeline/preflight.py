"""What only this machine, or the first scenes, can tell. A run checks it before the long work."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from absynth_dsl.dataset.annotations import Dataset
from absynth_dsl.dataset.store import SceneFolder
from absynth_dsl.errors import AbsynthError
from absynth_dsl.job import Job
from absynth_dsl.pipeline.conflicts import MIXED_VIEWS
from absynth_dsl.pipeline.tasks import SplitTasks, Tasks
from absynth_dsl.pipeline.workers import Work, run_all
from absynth_dsl.spec.scene import Spec


def check_blender(pending: Iterable[Tasks], root: Path) -> None:
    renders = [tasks.split.render for tasks in pending if isinstance(tasks, SplitTasks)]
    if devices := sorted({render.device for render in renders if render.engine == "kubric"}):
        work = Work("starting", partial(_start_blender, devices), timeout_seconds=600, names=["Blender"])
        with closing(run_all(work, [0], 1, root / "logs")) as running:
            next(running)


def _start_blender(devices: Sequence[str], _: int) -> None:
    from absynth_dsl.engines import kubric

    for device in devices:
        kubric.start(device)


def check_labels(dataset: Dataset, split: str, scenes: Sequence[int]) -> None:
    """Scenes that have parts must show some."""
    if any(dataset.annotations(view) for view in dataset.views(split, scenes)):
        return
    jobs = (SceneFolder(dataset.root, split, index).path / "job.json" for index in scenes)
    if any(Job.model_validate_json(job.read_bytes()).labelled for job in jobs):
        raise AbsynthError(
            f"no view of {len(scenes)} scenes of the split {split} has a label: the parts are out of sight, hidden or "
            "too small. Check `camera.placement`, whose lengths are millimetres, and `labels`; "
            "`absynth preview` shows the views"
        )


def check_first_scenes(spec: Spec, dataset: Dataset, split: str, scenes: Sequence[int]) -> None:
    check_labels(dataset, split, scenes)
    views, goal = list(dataset.views(split, scenes)), spec.scene.train and spec.scene.train.plugin.goal()
    if "bop" in spec.scene.export and any(np.linalg.det(view.camera.camera_from_world.rotation) < 0 for view in views):
        raise AbsynthError("a mirrored image has no pose in BOP; give the flip `bake: false`, or do not export `bop`")
    if split == "train" and goal and goal.task == "classify" and not goal.crops:
        single = [len({own.class_id for own in dataset.annotations(view.unmoved)}) == 1 for view in views]
        if np.mean(single) < 0.2:  # half are needed, and so few scenes may stray from that
            raise AbsynthError(MIXED_VIEWS)
