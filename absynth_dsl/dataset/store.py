"""A scene's folder: its job, the passes and labels of each view, and the styled images."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from pathlib import Path

from pydantic import ValidationError

from absynth_dsl import files, images
from absynth_dsl.arrays import Image
from absynth_dsl.frame import Frame, Label
from absynth_dsl.job import PIXEL_PASSES, Camera, Job, Pass, Record
from absynth_dsl.motion import Motion


class Contents(Record):
    """`scene.json`, which is written last. The keys say what the files were made from."""

    frames_key: str = ""
    passes: tuple[Pass, ...] = ()
    frame_sizes: dict[str, int] = {}  # noqa: RUF012
    images_key: str = ""
    image_sizes: dict[str, int] = {}  # noqa: RUF012
    motions: dict[int, tuple[Motion, ...]] = {}  # by view: the flips and crops in its image  # noqa: RUF012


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
    motions: tuple[Motion, ...] = ()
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
    moved_from: "tuple[View, Motion] | None" = None

    def moved(self, motion: Motion) -> "View":
        labels = tuple(motion.labels(self.labels, self.height, self.width))
        return replace(self, camera=motion.camera(self.camera), labels=labels, moved_from=(self, motion))

    @property
    def unmoved(self) -> "View":
        return self.moved_from[0].unmoved if self.moved_from else self

    @property
    def job_file(self) -> Path:
        return self.pass_files["rgb"].with_name("job.json")

    def rgb(self) -> Image:
        if self.moved_from:
            return self.moved_from[1].image(self.moved_from[0].rgb())
        return images.decode(self.pass_files["rgb"].read_bytes())

    @property
    def width(self) -> int:
        return self.camera.width

    @property
    def height(self) -> int:
        return self.camera.height

    def frame(self, passes: Collection[Pass] | None = None) -> Frame:
        """With `rgb`, `instance` and those passes, or all that are stored."""
        if self.moved_from:
            return self.moved_from[1].frame(self.moved_from[0].frame(passes))
        wanted = self.pass_files if passes is None else {"rgb", "instance", *passes}
        loaded = {name: images.decode(path.read_bytes()) for name, path in self.pass_files.items() if name in wanted}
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
        return contents.frames_key == key and set(passes) <= set(contents.passes) and self._whole(contents.frame_sizes)

    def has_images(self, key: str) -> bool:
        contents = self.contents()
        return contents.images_key == key and self._whole(contents.image_sizes)

    def _whole(self, sizes: dict[str, int]) -> bool:
        return all(files.size(self.path / name) == size for name, size in sizes.items())

    def write_frames(
        self, job: Job | None, frames: Iterable[tuple[Camera, Frame]], key: str, passes: Collection[Pass]
    ) -> Iterator[Frame]:
        """Stores the frames as they are iterated over, so that a scene of many views is never all in memory."""
        old = self.contents()
        self._forget([*old.frame_sizes, *old.image_sizes], Contents())
        sizes, views = dict([self._write("job.json", job.model_dump_json().encode())] if job else []), []
        for number, (camera, frame) in enumerate(frames):
            names = {}
            for name in (name for name in PIXEL_PASSES if name in passes):
                jpeg = frame.jpeg if name == "rgb" else None
                suffix = ".jpg" if jpeg else ".tiff" if name == "depth" else ".png"
                names[name] = f"{number:04d}.{name}{suffix}"
                sizes.update([self._write(names[name], jpeg or images.encode(getattr(frame, name), suffix))])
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
        sizes, motions = dict[str, int](), dict[int, tuple[Motion, ...]]()
        for number, styled in enumerate(pictures):
            if styled:
                kept = {"image": styled.image} | ({} if styled.drawing is None else {"drawing": styled.drawing})
                sizes.update(self._write(f"{number:04d}.{name}.png", images.encode(kept[name])) for name in kept)
                motions |= {number: styled.motions} if styled.motions else {}
        self._record(self.contents().model_copy(update={"images_key": key, "image_sizes": sizes, "motions": motions}))

    def receive(self, made: Mapping[str, bytes]) -> None:
        """Takes in the files of this scene that another machine made."""
        old, new = self.contents(), Contents.model_validate_json(made["scene.json"])
        self._forget([*old.frame_sizes, *old.image_sizes], Contents())
        sizes = dict(self._write(Path(name).name, made[name]) for name in (*new.frame_sizes, *new.image_sizes))
        self._record(new.model_copy(update={"frame_sizes": {name: sizes[name] for name in new.frame_sizes}}))

    def views(self) -> Iterator[View]:
        path, contents = self.path, self.contents()
        for number, view in enumerate(SceneLabels.model_validate_json((path / "labels.json").read_bytes()).views):
            names = (f"{number:04d}.{kind}.png" for kind in ("image", "drawing"))
            image, drawing = (path / name if name in contents.image_sizes else None for name in names)
            passes = {name: path / file for name, file in view.files.items()}
            name, image = f"{self.index:06d}_{number:04d}", image or passes["rgb"]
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
