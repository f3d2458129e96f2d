"""What a worker does for one scene."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from absynth_dsl import files, images
from absynth_dsl.dataset.exports import PASSES_READ
from absynth_dsl.dataset.store import SceneFolder
from absynth_dsl.dataset.styling import Styling
from absynth_dsl.frame import Frame
from absynth_dsl.geometry.store import MeshStore
from absynth_dsl.job import Job, Pass
from absynth_dsl.pipeline.workers import Result, Work
from absynth_dsl.spec.scene import Spec, Split
from absynth_dsl.streams import Streams

MAX_BLENDERS = 4  # Cycles spreads each render over all cores by itself


@dataclass(frozen=True)
class SplitTasks:
    """The compiler and the engines are imported by the workers alone."""

    name: str
    split: Split
    styling: Styling
    root: Path
    photos: tuple[Path, ...]
    passes: tuple[Pass, ...]  # which are stored

    @classmethod
    def prepare(cls, spec: Spec, name: str, root: Path) -> "SplitTasks":
        """Puts the split's meshes into the run folder."""
        split = spec.splits[name]
        styling = Styling.of(spec, name)
        photos = images.find_photos([split.background.images]) if split.background.images else []
        exported = (name for export in spec.scene.export for name in PASSES_READ.get(export, ()))
        passes = {"rgb", "instance", *split.render.passes, *styling.passes, *exported} - {"semantic"}
        stored = tuple(name for name in get_args(Pass) if name in passes)
        tasks = cls(name, split, styling, root.absolute(), tuple(photos), stored)
        for model in (model for source in split.sources() for model in source.models):
            if files.size(path := tasks.meshes.path(model.mesh_name)) != files.size(model.mesh_path):
                files.link(model.mesh_path, path)
        return tasks

    @property
    def meshes(self) -> MeshStore:
        return MeshStore(self.root / "meshes")

    def work(self, function: Callable[[int], Result]) -> Work[Result]:
        render, (width, height) = self.split.render, self.split.camera.resolution
        samples = render.samples if render.engine == "kubric" else 1
        seconds = 900 + self.split.views * (10 + 60 * samples * width * height / 1e6)
        return Work(self.name, function, seconds, tasks_per_worker=25 if render.engine == "kubric" else None)

    def workers(self, wanted: int) -> int:
        return min(wanted, MAX_BLENDERS) if self.split.render.engine == "kubric" else wanted

    def job(self, index: int) -> Job:
        from absynth_dsl.compiler import compile_job

        return compile_job(self.name, self.split, index, self.meshes, self.photos)

    def job_files(self, blend: bool, index: int) -> dict[str, bytes]:
        """By suffix."""
        job = self.job(index)
        if not blend:
            return {"json": job.model_dump_json().encode()}
        from absynth_dsl.engines import kubric

        return {"json": job.model_dump_json().encode(), "blend": kubric.blend_file(job, self.meshes)}

    def render(self, job: Job) -> Iterator[Frame]:
        from absynth_dsl import engines

        return engines.render(job, self.meshes, self.passes)

    def first_frame(self, index: int) -> Frame:
        return next(self.render(self.job(index)))

    def generate(self, frames_key: str, images_key: str, index: int) -> None:
        """Renders the scene unless its frames are there, and styles each view as it comes."""
        folder, styling = SceneFolder(self.root, self.name, index), self.styling.baked()
        if folder.has_frames(frames_key, self.passes):
            frames: Iterator[Frame] = (view.frame(styling.passes) for view in folder.views())
        else:
            job = self.job(index)
            frames = folder.write_frames(job, self.render(job), frames_key, self.passes)
        streams = Streams(self.split.seed, self.name, index)
        styled = (styling(frame, streams("augment", view)) if styling else None for view, frame in enumerate(frames))
        folder.write_images(styled, images_key)
