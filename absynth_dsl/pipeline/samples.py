"""Looking at a scene without running it: its jobs, and a contact sheet."""

import tempfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from absynth_dsl import drawing, files
from absynth_dsl.arrays import Image
from absynth_dsl.dataset.annotations import Dataset
from absynth_dsl.files import Files
from absynth_dsl.frame import Frame
from absynth_dsl.pipeline.classes import stated_classes
from absynth_dsl.pipeline.folder import Output, locked
from absynth_dsl.pipeline.tasks import SplitTasks
from absynth_dsl.pipeline.workers import run_all
from absynth_dsl.progress import Progress
from absynth_dsl.spec.scene import Spec
from absynth_dsl.streams import Streams


def write_jobs(spec: Spec, root: Path, blend: bool, workers: int, progress: Progress) -> None:
    def jobs() -> Files:
        for name, split in spec.splits.items():
            tasks = SplitTasks.prepare(spec, name, root)
            work = tasks.work(partial(tasks.job_files, blend))
            with (
                progress.stage(f"Compiling {name}", split.scenes, "scenes") as stage,
                closing(run_all(work, range(split.scenes), workers, root / "logs")) as finished,
            ):
                for index, made in finished:
                    yield from ((f"jobs/{name}/{index:06d}.{suffix}", content) for suffix, content in made.items())
                    stage.advance()

    with locked(root):
        Output(root, "jobs").replace("", jobs())


def contact_sheet(spec: Spec, scenes: int, workers: int, progress: Progress) -> Image:
    """The first view of each split's first scenes, just as a run makes it. Kubric is slow, so it gets one scene."""
    rows = []
    with tempfile.TemporaryDirectory(prefix="absynth-") as scratch:
        dataset = Dataset(Path(scratch), {}, stated_classes(spec), spec.scene.labels, {})
        for name, split in spec.splits.items():
            tasks = SplitTasks.prepare(spec, name, dataset.root)
            tasks = replace(tasks, split=split.model_copy(update={"views": 1}))
            count = min(split.scenes, 1 if split.render.engine == "kubric" else scenes)
            frames = {}
            with progress.stage(f"Rendering {name}", count) as stage:
                logs = files.cache_folder() / "logs"
                for index, frame in run_all(tasks.work(tasks.first_frame), range(count), workers, logs):
                    frames[index] = frame
                    stage.advance()
            rows += [list(_stages(tasks, index, frames[index], dataset)) for index in range(count)]
    return drawing.contact_sheet(rows)


def _stages(tasks: SplitTasks, index: int, frame: Frame, dataset: Dataset) -> Iterator[tuple[str, Image]]:
    styling = tasks.styling
    yield f"{tasks.name} {index}: {tasks.split.render.engine}, {tasks.split.render.shading}", frame.rgb
    if styling.style.styles:
        yield "style", styling.style(frame.rgb)
    if styling.augmentations:
        yield "augmented", styling(frame, Streams(tasks.split.seed, tasks.name, index)("augment"))
    captions = [(a.box, a.class_id, dataset.class_map.names[a.class_id]) for a in dataset.annotations(frame)]
    yield "labels", drawing.with_boxes(frame.rgb, captions)
