"""A scene's folder: its job, the passes and labels of each view, and the styled images."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from pydantic import ValidationError

from absynth_dsl import files, images
from absynth_dsl.arrays import Image
from absynth_dsl.frame import Frame, Label
from absynth_dsl.job import PIXEL_PASSES, Camera, Job, Pass, Record


class Contents(Record):
    """`scene.json`, which is written last. The keys say what the files were made from."""

    frames_key: str = ""
    passes: tuple[Pass, ...] = ()
    frame_sizes: dict[str, int] = {}  # noqa: RUF012
    images_key: str = ""
    image_sizes: dict[str, int] = {}  # noqa: RUF012


class ViewLabels(Record):
    camera: Camera
    device: str
    files: dict[Pass, str]
    labels: tuple[Label, ...]


class SceneLabels(Record):
    views: tuple[ViewLabels, ...]


@dataclass(frozen=True)
class View:
    """A stored view. `image` is its picture in the dataset: styled and augmented if the scene says so."""

    name: str
    image: Path
    camera: Camera
    device: str
    labels: tuple[Label, ...]
    pass_files: dict[Pass, Path]

    @property
    def width(self) -> int:
        return self.camera.width

    @property
    def height(self) -> int:
        return self.camera.height

    def frame(self, passes: Collection[Pass] | None = None) -> Frame:
        """With `rgb`, `instance` and those passes, or all that are stored."""
        wanted = self.pass_files if passes is None else {"rgb", "instance", *passes}
        loaded = {name: images.decode(path.read_bytes()) for name, path in self.pass_files.items() if name in wanted}
        return Frame(labels=self.labels, device=self.device, jpeg=None, **loaded)


@dataclass(frozen=True)
class SceneFolder:
    root: Path
    split: str
    index: int

    @property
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

    def write_frames(self, job: Job, frames: Iterable[Frame], key: str, passes: Collection[Pass]) -> Iterator[Frame]:
        """Stores the frames as they are iterated over, so that a scene of many views is never all in memory."""
        old = self.contents()
        self._forget([*old.frame_sizes, *old.image_sizes], Contents())
        sizes, views = dict([self._write("job.json", job.model_dump_json().encode())]), []
        for number, frame in enumerate(frames):
            names = {}
            for name in (name for name in PIXEL_PASSES if name in passes):
                jpeg = frame.jpeg if name == "rgb" else None
                suffix = ".jpg" if jpeg else ".tiff" if name == "depth" else ".png"
                names[name] = f"{number:04d}.{name}{suffix}"
                sizes.update([self._write(names[name], jpeg or images.encode(getattr(frame, name), suffix))])
            views.append(ViewLabels(camera=job.cameras[number], device=frame.device, files=names, labels=frame.labels))
            yield frame
        sizes.update([self._write("labels.json", SceneLabels(views=tuple(views)).model_dump_json().encode())])
        self._record(Contents(frames_key=key, passes=tuple(passes), frame_sizes=sizes))

    def write_images(self, pictures: Iterable[Image | None], key: str) -> None:
        """None stands for a view's `rgb` as it is, which is not stored twice."""
        old = self.contents()
        if old.images_key:
            self._forget(old.image_sizes, old.model_copy(update={"images_key": "", "image_sizes": {}}))
        numbered = ((number, picture) for number, picture in enumerate(pictures) if picture is not None)
        sizes = dict(self._write(f"{number:04d}.image.png", images.encode(picture)) for number, picture in numbered)
        self._record(self.contents().model_copy(update={"images_key": key, "image_sizes": sizes}))

    def views(self) -> Iterator[View]:
        path, styled = self.path, self.contents().image_sizes
        for number, view in enumerate(SceneLabels.model_validate_json((path / "labels.json").read_bytes()).views):
            image = name if (name := f"{number:04d}.image.png") in styled else view.files["rgb"]
            pass_files = {name: path / file for name, file in view.files.items()}
            yield View(
                f"{self.index:06d}_{number:04d}", path / image, view.camera, view.device, view.labels, pass_files
            )

    def _write(self, name: str, content: bytes) -> tuple[str, int]:
        files.write(self.path / name, content)
        return name, len(content)

    def _record(self, contents: Contents) -> None:
        files.write(self.path / "scene.json", contents.model_dump_json())

    def _forget(self, names: Iterable[str], rest: Contents) -> None:
        self._record(rest)
        for name in names:
            (self.path / Path(name).name).unlink(missing_ok=True)
