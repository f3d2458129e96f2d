"""A contact sheet of a scene, without running it."""

import tempfile
from dataclasses import replace
from functools import partial
from pathlib import Path

from absynth_dsl.core import Frame, Image, Streams
from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.dataset.dataset import Dataset
from absynth_dsl.imaging import drawing
from absynth_dsl.imaging.drawing import Figure
from absynth_dsl.progress import Progress
from absynth_dsl.spec.scene import Spec
from absynth_dsl.system import files
from absynth_dsl.workers.pool import run_all
from absynth_dsl.workers.splits import RenderedSplit, SplitSource, prepare


def contact_sheet(spec: Spec, scenes: int, progress: Progress) -> Image:
    """The first view of each split's first scenes, just as a run makes it. Kubric is slow, so it gets one scene."""
    rows = []
    classes = ClassIndex(spec.stated_classes(), spec.class_by_part())
    with tempfile.TemporaryDirectory(prefix="absynth-") as scratch:
        for name in spec.split_names:
            source = prepare(spec, name, Path(scratch))
            title = "a dataset"
            count = min(source.scenes, scenes)
            if isinstance(source, RenderedSplit):
                render = source.split.render
                if not source.split.video:  # whose layout follows from its length
                    source = replace(source, split=source.split.model_copy(update={"views": 1}))
                count = 1 if render.engine == "kubric" else count
                title = f"{render.engine}, {render.shading}"
            with progress.stage(f"Rendering {name}", count) as stage:
                logs = files.cache_folder() / "logs"
                staged = {}
                for index, made in run_all(
                    source.work(partial(_stages, source)), range(count), source.workers(None), logs
                ):
                    staged[index] = made
                    stage.advance()
            for index, (frame, pictures) in sorted(staged.items()):
                found = Dataset(Path(scratch), {}, classes, spec.scene.labels, {}).instances(frame)
                labels = Figure("labels", frame.rgb, found, classes.captions(found)).drawn()
                rows.append([(f"{name} {index}: {title}", pictures.pop("rgb")), *pictures.items(), ("labels", labels)])
    return drawing.contact_sheet(rows)


def _stages(source: SplitSource, index: int) -> tuple[Frame, dict[str, Image]]:
    """The frame as the augmentations leave it, and the picture at each stage."""
    frame = source.first_frame(index)
    styling = source.styling
    sample = styling(frame, Streams(source.seed, source.name, index)("augment"), drawn := styling.style(frame.rgb))
    pictures = {"rgb": frame.rgb} | ({"style": drawn} if styling.style.styles else {})
    return sample.frame, pictures | ({"augmented": sample.image} if styling.augmentations else {})
