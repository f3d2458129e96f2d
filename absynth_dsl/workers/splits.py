"""What a worker does for one scene."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.core import PIXEL_PASSES, Camera, Frame, Job, Pass, Streams
from absynth_dsl.core.devices import names_gpu
from absynth_dsl.dataset import imported
from absynth_dsl.dataset.formats.records import LabelledImage
from absynth_dsl.dataset.store import SceneFolder, Styled
from absynth_dsl.dataset.styling import Styling
from absynth_dsl.imaging.photos import find_photos
from absynth_dsl.kinds import OnDevice
from absynth_dsl.spec.scene import Spec, Split
from absynth_dsl.system import files
from absynth_dsl.tasks.passes import frame_with
from absynth_dsl.workers.pool import BASE_MEMORY, Work, team_size

MAX_BLENDERS = 4  # Cycles spreads each render over all cores by itself
MAX_ON_GPU = 8  # workers, each of which holds a context in its memory
MEMORY_A_PIXEL, TORCH_MEMORY, BLENDER_MEMORY = 150, 400e6, 700e6  # bytes
PHOTOS_A_SCENE = 8


@dataclass(frozen=True)
class SplitSource(ABC):
    """Of one split, whose scenes are rendered or read."""

    name: str
    seed: int
    styling: Styling
    root: Path
    passes: tuple[Pass, ...]  # which are stored
    keep_drawings: bool  # before their augmentations, which spares training the style

    @property
    @abstractmethod
    def scenes(self) -> int: ...

    @property
    @abstractmethod
    def pixels(self) -> int:
        """Of a view."""

    @abstractmethod
    def views(self, index: int) -> int: ...

    @abstractmethod
    def frames(self, index: int) -> tuple[Job | None, Iterator[tuple[Camera, Frame]]]: ...

    @property
    def meshes(self) -> MeshStore:
        return MeshStore.of_run(self.root)

    def work[Result](self, function: Callable[[int], Result]) -> Work[Result]:
        return Work(self.name, function, 900 + self.views(0) * (10 + 60 * self.pixels / 1e6))

    @property
    def memory(self) -> float:
        """About what a worker needs, in bytes."""
        networks = any(isinstance(style, OnDevice) for style in self.styling.style.styles)
        return BASE_MEMORY + MEMORY_A_PIXEL * self.pixels + (TORCH_MEMORY + MEMORY_A_PIXEL * self.pixels) * networks

    @property
    def styles_on_gpu(self) -> bool:
        return any(isinstance(style, OnDevice) and names_gpu(style.device) for style in self.styling.style.styles)

    def workers(self, wanted: int | None) -> int:
        team = team_size(wanted, self.memory)
        return min(team, MAX_ON_GPU) if self.styles_on_gpu and not wanted else team

    def first_frame(self, index: int) -> Frame:
        return next(self.frames(index)[1])[1]

    def generate(self, frames_key: str, images_key: str, index: int) -> None:
        """Makes the scene's frames unless they are there, and styles each view as it comes."""
        folder = SceneFolder(self.root, self.name, index)
        styling = self.styling.baked()
        if folder.has_frames(frames_key, self.passes):
            frames: Iterator[Frame] = (frame_with(view.unmoved, styling.passes, self.meshes) for view in folder.views())
        else:
            frames = folder.write_frames(*self.frames(index), frames_key, self.passes)
        streams = Streams(self.seed, self.name, index)
        keep = self.keep_drawings and styling.style.styles

        def styled(view: int, frame: Frame) -> Styled:
            sample = styling(frame, streams("augment", view), drawing := styling.style(frame.rgb))
            return Styled(sample.image, sample.crop_flips, drawing if keep and styling.augmentations else None)

        folder.write_images((styled(*numbered) if styling else None for numbered in enumerate(frames)), images_key)


def prepare(spec: Spec, name: str, root: Path) -> SplitSource:
    return (RenderedSplit if name in spec.splits else ImportedSplit).prepare(spec, name, root)


def _shared(spec: Spec, name: str, root: Path, seed: int) -> dict[str, Any]:
    styling = spec.styling(name)
    split = spec.splits.get(name)
    exported = (own for export in spec.scene.export for own in export.plugin.passes)
    wanted = {*(split.render.passes if split else ()), *exported} - {"semantic"}
    wanted |= {"sensor_depth"} if split and split.camera.effects.depth_noise else set()
    wanted |= {"right", "disparity"} if split and split.camera.stereo else set()
    found_again = PIXEL_PASSES if split and split.render.engine == "fast" else ()  # by `frame_with`
    required = (name for name, stored in PIXEL_PASSES.items() if stored.required)
    stored = {*required, *wanted, *styling.passes.difference(found_again)}
    passes = tuple(name for name in get_args(Pass) if name in stored)
    shared = {"name": name, "seed": seed, "styling": styling, "root": root.absolute(), "passes": passes}
    return shared | {"keep_drawings": spec.scene.train is not None}


@dataclass(frozen=True)
class RenderedSplit(SplitSource):
    """The compiler and the engines are imported by the workers alone."""

    split: Split
    photos: tuple[Path, ...]

    @classmethod
    def prepare(cls, spec: Spec, name: str, root: Path) -> "RenderedSplit":
        """Puts the split's meshes into the run folder."""
        split = spec.splits[name]
        photos = find_photos([split.background.images]) if split.background.images else []
        prepared = cls(**_shared(spec, name, root, split.seed), split=split, photos=tuple(photos))
        for model in (model for source in split.sources() for model in source.meshes):
            if files.size(path := prepared.meshes.path(model.mesh_name)) != files.size(model.mesh_path):
                files.link(model.mesh_path, path)
        return prepared

    @property
    def scenes(self) -> int:
        return self.split.scenes

    @property
    def pixels(self) -> int:
        return math.prod(self.split.camera.resolution)

    def views(self, index: int) -> int:
        return self.split.views

    def work[Result](self, function: Callable[[int], Result]) -> Work[Result]:
        work = super().work(function)
        render = self.split.render
        if render.engine == "fast":
            return work
        return Work(self.name, function, 900 + (work.timeout_seconds - 900) * render.samples, tasks_per_worker=25)

    @property
    def memory(self) -> float:
        return super().memory + BLENDER_MEMORY * (self.split.render.engine == "kubric")

    def workers(self, wanted: int | None) -> int:
        team = super().workers(wanted)
        return min(team, MAX_BLENDERS) if self.split.render.engine == "kubric" else team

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

    def frames(self, index: int) -> tuple[Job, Iterator[tuple[Camera, Frame]]]:
        from absynth_dsl import engines

        job = self.job(index)
        return job, zip(
            job.cameras, engines.render(job, self.meshes, {*self.passes, *self.styling.passes}), strict=True
        )


@dataclass(frozen=True)
class ImportedSplit(SplitSource):
    """A few of a dataset's pictures stand for a scene."""

    photos: tuple[LabelledImage, ...]
    long_side_px: int
    erase_ignored: bool = False  # so that no trainer takes them for background

    @classmethod
    def prepare(cls, spec: Spec, name: str, root: Path) -> "ImportedSplit":
        return cls.of(spec, name, root, spec.imported[name].labelled.photos, spec.imported[name].long_side_px)

    @classmethod
    def of(cls, spec: Spec, name: str, root: Path, photos: tuple[LabelledImage, ...], side_px: int) -> "ImportedSplit":
        return cls(**_shared(spec, name, root, spec.scene.seed), photos=photos, long_side_px=side_px)

    @property
    def scenes(self) -> int:
        return math.ceil(len(self.photos) / PHOTOS_A_SCENE)

    @property
    def pixels(self) -> int:
        return self.long_side_px**2

    def _own(self, index: int) -> tuple[LabelledImage, ...]:
        return self.photos[index * PHOTOS_A_SCENE : (index + 1) * PHOTOS_A_SCENE]

    def views(self, index: int) -> int:
        return len(self._own(index))

    def frames(self, index: int) -> tuple[None, Iterator[tuple[Camera, Frame]]]:
        frames = (
            imported.as_frame(photo, self.long_side_px, self.passes, self.erase_ignored) for photo in self._own(index)
        )
        return None, ((imported.unknown_camera(frame), frame) for frame in frames)
