"""What only this machine, or the first scenes, can tell. A run checks it before the long work."""

import shutil
from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from absynth_dsl.core import PIXEL_PASSES, Job
from absynth_dsl.dataset.dataset import Dataset
from absynth_dsl.dataset.store import SceneFolder
from absynth_dsl.errors import AbsynthError
from absynth_dsl.kinds.exporters import MIRRORED
from absynth_dsl.progress import Progress
from absynth_dsl.spec.scene import Spec
from absynth_dsl.tasks.classify import MIXED_VIEWS
from absynth_dsl.workers.pool import Work, run_all
from absynth_dsl.workers.splits import RenderedSplit, SplitSource


def check_disk(pending: Iterable[tuple[SplitSource, list[int]]], root: Path, progress: Progress) -> None:
    """For those scenes of each split. A styled image counts as one more `rgb`."""
    sizes = np.zeros(2)
    for source, indices in pending:
        views = sum(source.views(index) for index in indices if not SceneFolder(root, source.name, index).path.exists())
        for name in filter(PIXEL_PASSES.__contains__, (*source.passes, *["rgb"] * bool(source.styling))):
            sizes += np.multiply(PIXEL_PASSES[name].bytes_per_pixel, views * source.pixels / 1e9)
    least, usual = sizes
    if least > (free := shutil.disk_usage(root).free / 1e9):
        raise AbsynthError(f"the frames need at least {least:.1f} GB, and {root} has {free:.1f} GB")
    if usual > min(1, free / 2):
        progress.note(f"The new frames will take about {usual:.1f} GB of the {free:.1f} GB that are free.")


def check_blender(pending: Iterable[SplitSource], root: Path) -> None:
    renders = [source.split.render for source in pending if isinstance(source, RenderedSplit)]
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
    if any(dataset.instances(view).classes.size for view in dataset.views(split, scenes)):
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
    views = list(dataset.views(split, scenes))
    for name, title in spec.pose_exports():
        if any(view.camera.mirrored for view in views):
            raise AbsynthError(MIRRORED.format(name=name, title=title))
    if split == "train" and (task := spec.task) and task.needs_one_class:
        usable = [task.can_learn_from(dataset.instances(view.unmoved).classes) for view in views]
        if np.mean(usable) < 0.2:  # half are needed, and so few scenes may stray from that
            raise AbsynthError(MIXED_VIEWS)
