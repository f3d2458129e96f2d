"""A scene's folder: its job, the passes and labels of each view, and the styled images."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from pathlib import Path

import numpy as np
from pydantic import ValidationError

from absynth_dsl.core import PIXEL_PASSES, Array, Camera, Frame, Image, Job, Label, Pass, Record
from absynth_dsl.imaging import codecs, masks
from absynth_dsl.imaging.crop_flip import CropFlip
from absynth_dsl.system import files
from absynth_dsl.system.record import StageRecord, Written


class Contents(Record):
    """`scene.json`, which is written last: the records of a scene's frames and of its images, in one file."""

    frames_key: str = ""
    passes: tuple[Pass, ...] = ()
    frame_sizes: dict[str, int] = {}  # noqa: RUF012
    images_key: str = ""
    image_sizes: dict[str, int] = {}  # noqa: RUF012
    motions: dict[int, tuple[CropFlip, ...]] = {}  # by view: the crops and flips in its image  # noqa: RUF012


class ViewLabels(Record):
    camera: Camera
    device: str
    files: dict[Pass, str]
    labels: tuple[Label, ...]
    photo: str | None = None


class SceneLabels(Record):
    views: tuple[ViewLabels, ...]


@dataclass(frozen=True)
class Styled:
    image: Image
    crop_flips: tuple[CropFlip, ...] = ()
    drawing: Image | None = None  # the style alone


@dataclass(frozen=True)
class View:
    """A stored view. `image` is its picture in the dataset: styled and augmented if the scene says so. The camera, the
    labels and `frame()` follow its flips and crops; the files of the passes do not."""

    name: str
    image: Path
    camera: Camera
    device: str
    labels: tuple[Label, ...]
    pass_files: dict[Pass, Path]
    photo: str | None = None
    drawing: Path | None = None
    moved_from: "tuple[View, CropFlip] | None" = None

    def moved(self, crop_flip: CropFlip) -> "View":
        labels = tuple(crop_flip.labels(self.labels, self.height, self.width))
        return replace(self, camera=crop_flip.camera(self.camera), labels=labels, moved_from=(self, crop_flip))

    @property
    def unmoved(self) -> "View":
        return self.moved_from[0].unmoved if self.moved_from else self

    def moved_like(self, pixels: Array) -> Array:
        """A pass of the stored view, after this one's flips and crops."""
        return self.moved_from[1].exact(self.moved_from[0].moved_like(pixels)) if self.moved_from else pixels

    @property
    def number(self) -> int:
        """In its scene."""
        return int(self.name.partition("_")[2])

    @property
    def job_file(self) -> Path:
        return self.pass_files["rgb"].with_name("job.json")

    def rgb(self) -> Image:
        if self.moved_from:
            return self.moved_from[1].image(self.moved_from[0].rgb())
        return codecs.decode(self.pass_files["rgb"].read_bytes())

    @property
    def width(self) -> int:
        return self.camera.width

    @property
    def height(self) -> int:
        return self.camera.height

    @property
    def size(self) -> tuple[int, int]:
        return self.width, self.height

    def mask(self, counts: str) -> Array:
        """(H, W) uint8, 1 on the instance, from a label's run lengths."""
        return np.ascontiguousarray(masks.decode(counts, self.height, self.width))

    def frame(self, passes: Collection[Pass] | None = None) -> Frame:
        """With `rgb`, `instance` and those passes, or all that are stored."""
        if self.moved_from:
            return self.moved_from[1].frame(self.moved_from[0].frame(passes))
        wanted = self.pass_files if passes is None else {"rgb", "instance", *passes}
        stored = ((name, path) for name, path in self.pass_files.items() if name in wanted)
        loaded = {name: codecs.decode_pass(name, path.read_bytes()) for name, path in stored}
        return Frame(labels=self.labels, device=self.device, jpeg=None, photo=self.photo, **loaded)


@dataclass(frozen=True)
class SceneFolder:
    root: Path
    split: str
    index: int

    @cached_property
    def path(self) -> Path:
        return self.root / "frames" / self.split / f"{self.index:06d}"

    def contents(self) -> Contents:
        try:
            return Contents.model_validate_json((self.path / "scene.json").read_bytes())
        except (FileNotFoundError, ValidationError):
            return Contents()

    def has_frames(self, key: str, passes: Collection[Pass]) -> bool:
        contents = self.contents()
        return set(passes) <= set(contents.passes) and self._holds(key, contents.frames_key, contents.frame_sizes)

    def has_images(self, key: str) -> bool:
        contents = self.contents()
        return self._holds(key, contents.images_key, contents.image_sizes)

    def _holds(self, key: str, stored_key: str, sizes: dict[str, int]) -> bool:
        record = StageRecord(stored_key, {name: Written(size) for name, size in sizes.items()})
        return record.key == key and record.changed(self.path) == []

    def write_frames(
        self, job: Job | None, frames: Iterable[tuple[Camera, Frame]], key: str, passes: Collection[Pass]
    ) -> Iterator[Frame]:
        """Stores the frames as they are iterated over, so that a scene of many views is never all in memory."""
        old = self.contents()
        self._forget([*old.frame_sizes, *old.image_sizes], Contents())
        sizes = dict([self._write("job.json", job.model_dump_json().encode())] if job else [])
        views = []
        for number, (camera, frame) in enumerate(frames):
            names = {}
            for name in (name for name in PIXEL_PASSES if name in passes):
                jpeg = frame.jpeg if name == "rgb" else None
                suffix = ".jpg" if jpeg else PIXEL_PASSES[name].suffix
                names[name] = f"{number:04d}.{name}{suffix}"
                sizes.update([self._write(names[name], jpeg or codecs.encode_pass(name, getattr(frame, name)))])
            views.append(
                ViewLabels(camera=camera, device=frame.device, files=names, labels=frame.labels, photo=frame.photo)
            )
            yield frame
        sizes.update([self._write("labels.json", SceneLabels(views=tuple(views)).model_dump_json().encode())])
        self._record(Contents(frames_key=key, passes=tuple(passes), frame_sizes=sizes))

    def write_images(self, pictures: Iterable[Styled | None], key: str) -> None:
        """None stands for a view's `rgb` as it is, which is not stored twice."""
        old = self.contents()
        if old.images_key:
            self._forget(old.image_sizes, old.model_copy(update={"images_key": "", "image_sizes": {}, "motions": {}}))
        sizes: dict[str, int] = {}
        crop_flips: dict[int, tuple[CropFlip, ...]] = {}
        for number, styled in enumerate(pictures):
            if styled:
                kept = {"image": styled.image} | ({} if styled.drawing is None else {"drawing": styled.drawing})
                sizes.update(self._write(f"{number:04d}.{name}.png", codecs.encode(kept[name])) for name in kept)
                crop_flips |= {number: styled.crop_flips} if styled.crop_flips else {}
        self._record(
            self.contents().model_copy(update={"images_key": key, "image_sizes": sizes, "motions": crop_flips})
        )

    def receive(self, made: Mapping[str, bytes]) -> None:
        """Takes in the files of this scene that another machine made."""
        old = self.contents()
        new = Contents.model_validate_json(made["scene.json"])
        self._forget([*old.frame_sizes, *old.image_sizes], Contents())
        sizes = dict(self._write(Path(name).name, made[name]) for name in (*new.frame_sizes, *new.image_sizes))
        self._record(new.model_copy(update={"frame_sizes": {name: sizes[name] for name in new.frame_sizes}}))

    def views(self) -> Iterator[View]:
        path = self.path
        contents = self.contents()
        for number, view in enumerate(SceneLabels.model_validate_json((path / "labels.json").read_bytes()).views):
            names = (f"{number:04d}.{kind}.png" for kind in ("image", "drawing"))
            image, drawing = (path / name if name in contents.image_sizes else None for name in names)
            passes = {name: path / file for name, file in view.files.items()}
            name = f"{self.index:06d}_{number:04d}"
            image = image or passes["rgb"]
            stored = View(name, image, view.camera, view.device, view.labels, passes, view.photo, drawing)
            yield reduce(View.moved, contents.motions.get(number, ()), stored)

    def _write(self, name: str, content: bytes) -> tuple[str, int]:
        """Not by way of a scratch file, since nothing counts until `scene.json` says so."""
        (path := self.path / name).unlink(missing_ok=True)  # an export may be another name for it
        path.write_bytes(content)
        return name, len(content)

    def _record(self, contents: Contents) -> None:
        files.write(self.path / "scene.json", contents.model_dump_json())

    def _forget(self, names: Iterable[str], rest: Contents) -> None:
        self._record(rest)
        for name in names:
            (self.path / Path(name).name).unlink(missing_ok=True)
