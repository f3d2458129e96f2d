"""Looking at a scene without running it: its jobs, and a contact sheet."""

import tempfile
from contextlib import closing
from dataclasses import replace
from functools import partial
from pathlib import Path

from absynth_dsl import drawing, files
from absynth_dsl.arrays import Image
from absynth_dsl.dataset.annotations import annotate
from absynth_dsl.dataset.class_map import stated_classes
from absynth_dsl.files import Files
from absynth_dsl.frame import Frame
from absynth_dsl.pipeline.folder import locked
from absynth_dsl.pipeline.keys import Key
from absynth_dsl.pipeline.output import Output
from absynth_dsl.pipeline.tasks import BLENDER_MEMORY, SplitTasks, Tasks, prepare
from absynth_dsl.pipeline.workers import BASE_MEMORY, run_all, team_size
from absynth_dsl.progress import Progress
from absynth_dsl.spec.scene import Spec
from absynth_dsl.streams import Streams


def write_jobs(spec: Spec, root: Path, blend: bool, workers: int | None, progress: Progress) -> None:
    def jobs() -> Files:
        for name, split in spec.splits.items():
            tasks = SplitTasks.prepare(spec, name, root)
            work = tasks.work(partial(tasks.job_files, blend))
            team = team_size(workers, BASE_MEMORY + BLENDER_MEMORY * blend)
            with (
                progress.stage(f"Compiling {name}", split.scenes, "scenes") as stage,
                closing(run_all(work, range(split.scenes), team, root / "logs")) as finished,
            ):
                for index, made in finished:
                    yield from ((f"jobs/{name}/{index:06d}.{suffix}", content) for suffix, content in made.items())
                    stage.advance()

    with locked(root):
        Output(root, "jobs", progress.note).replace(Key(""), jobs())


def contact_sheet(spec: Spec, scenes: int, progress: Progress) -> Image:
    """The first view of each split's first scenes, just as a run makes it. Kubric is slow, so it gets one scene."""
    rows, classes = [], stated_classes(spec)
    class_of = classes.by_any_name(spec.class_by_part(), spec.label_names())
    with tempfile.TemporaryDirectory(prefix="absynth-") as scratch:
        for name in spec.split_names:
            tasks, title = prepare(spec, name, Path(scratch)), "a dataset"
            count = min(tasks.scenes, scenes)
            if isinstance(tasks, SplitTasks):
                tasks, render = replace(tasks, split=tasks.split.model_copy(update={"views": 1})), tasks.split.render
                count, title = 1 if render.engine == "kubric" else count, f"{render.engine}, {render.shading}"
            with progress.stage(f"Rendering {name}", count) as stage:
                logs, staged = files.cache_folder() / "logs", {}
                for index, made in run_all(
                    tasks.work(partial(_stages, tasks)), range(count), tasks.workers(None), logs
                ):
                    staged[index] = made
                    stage.advance()
            for index, (frame, pictures) in sorted(staged.items()):
                found = annotate(frame, class_of, spec.scene.labels)
                labels = drawing.with_boxes(frame.rgb, [(a.box, a.class_id, classes.names[a.class_id]) for a in found])
                rows.append([(f"{name} {index}: {title}", pictures.pop("rgb")), *pictures.items(), ("labels", labels)])
    return drawing.contact_sheet(rows)


def _stages(tasks: Tasks, index: int) -> tuple[Frame, dict[str, Image]]:
    """The frame as the augmentations leave it, and the picture at each stage."""
    frame, styling = tasks.first_frame(index), tasks.styling
    sample = styling(frame, Streams(tasks.seed, tasks.name, index)("augment"), drawn := styling.style(frame.rgb))
    pictures = {"rgb": frame.rgb} | ({"style": drawn} if styling.style.styles else {})
    return sample.frame, pictures | ({"augmented": sample.image} if styling.augmentations else {})
