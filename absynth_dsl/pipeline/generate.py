"""The frames and images of every split."""

import shutil
from contextlib import closing
from functools import partial
from pathlib import Path

from absynth_dsl.dataset.store import SceneFolder
from absynth_dsl.errors import AbsynthError
from absynth_dsl.pipeline.keys import Keys
from absynth_dsl.pipeline.tasks import SplitTasks
from absynth_dsl.pipeline.workers import run_all
from absynth_dsl.progress import Progress
from absynth_dsl.spec.scene import Spec

LEAST_BYTES_A_PIXEL = {"rgb": 0.1, "instance": 0.01, "depth": 1, "normal": 0.3, "uv": 0.3}


def generate(spec: Spec, keys: Keys, root: Path, workers: int, progress: Progress) -> bool:
    """Whether there was anything to do."""
    plan, least_bytes = [], 0.0
    for name, split in spec.splits.items():
        tasks, (width, height) = SplitTasks.prepare(spec, name, root), split.camera.resolution
        folders = [SceneFolder(root, name, index) for index in range(split.scenes)]
        unrendered = {folder.index for folder in folders if not folder.has_frames(keys.frames[name], tasks.passes)}
        stale = [f.index for f in folders if f.index in unrendered or not f.has_images(keys.images[name])]
        if stale:
            plan.append((tasks, stale, "Rendering" if unrendered else "Styling"))
        new_pixels = sum(not folders[index].path.exists() for index in unrendered) * split.views * width * height
        least_bytes += new_pixels * sum(LEAST_BYTES_A_PIXEL.get(name, 0) for name in tasks.passes)
    if least_bytes > (free := shutil.disk_usage(root).free):
        raise AbsynthError(f"the frames need at least {least_bytes / 1e9:.1f} GB, and {root} has {free / 1e9:.1f} GB")

    for tasks, stale, verb in plan:
        work = tasks.work(partial(tasks.generate, keys.frames[tasks.name], keys.images[tasks.name]))
        with (
            progress.stage(f"{verb} {tasks.name}", len(stale) * tasks.split.views) as stage,
            closing(run_all(work, stale, tasks.workers(workers), root / "logs")) as finished,
        ):
            for _ in finished:
                stage.advance(tasks.split.views)
    return bool(plan)
