"""A model on photographs, video files and cameras."""

import re
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

from absynth_dsl.core import Annotation, Image, Rect
from absynth_dsl.errors import AbsynthError
from absynth_dsl.imaging import codecs, images, video
from absynth_dsl.imaging.photos import named_photos, read_photo
from absynth_dsl.kinds.registry import TRACKERS
from absynth_dsl.model import results
from absynth_dsl.model.annotated import annotated
from absynth_dsl.model.model import Model, load_model
from absynth_dsl.model.results import Result
from absynth_dsl.model.tracking import LEAST_SCORE, Tracking, checked_line
from absynth_dsl.pose.inputs import CameraFile, DepthFiles
from absynth_dsl.progress import Progress
from absynth_dsl.system import files
from absynth_dsl.system.defaults import MIN_SCORE

Source = Path | str | int
DEFAULT_TRACKER = "bytetrack"


@dataclass
class Predictions:
    detections: dict[Path, list[Annotation]] = field(default_factory=dict)  # of each photograph that could be read
    frames: list[Result] = field(default_factory=list)  # of videos; unless they went to a file, so that memory is flat
    unreadable: list[str] = field(default_factory=list)  # a message for each source that failed, in whole or in part
    has_boxes: bool = True
    images: int = 0  # photographs and frames
    count: int = 0  # of their detections
    counts: dict[str, dict[str, int]] = field(default_factory=dict)  # with `track`: by video, of what crossed the line

    def as_json(self) -> list[dict[str, Any]]:
        photos = (Result(str(path), found, self.has_boxes) for path, found in self.detections.items())
        return [row for result in (*photos, *self.frames) for row in result.rows()]


def predict(
    run: Path | str,
    photos: Sequence[Source] | Source,
    *,
    min_score: float | None = None,
    out: Path | str | None = None,
    json_file: Path | str | None = None,
    jsonl_file: Path | str | None = None,
    roi: Rect | None = None,
    size: int | None = None,
    camera: CameraFile | None = None,
    depth: Path | str | None = None,
    depth_scale: float = 1,
    track: bool | str = False,
    line: Sequence[float] | None = None,
    stop: Event | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> Predictions:
    """Detect in photographs, video files, folders of them, and cameras, until they end or `stop` is set. Annotated
    copies go to `out`, and never replace a file. `camera` is a calibration, for poses; `depth` a picture, or a folder
    of them with the photographs' stems, whose unit is `depth_scale` millimetres. With `track`, which may name a
    tracker, parts keep an id through each video or folder of frames, and are counted as they cross the `line`."""
    progress = progress or Progress()
    names = list(map(str, [photos] if isinstance(photos, Source) else photos))
    cameras = [name for name in names if video.is_camera(name)]
    if len(cameras) > 1:
        raise AbsynthError("a camera has no end, so name only one; start a `predict` for each")
    named = [Path(name) for name in names if name not in cameras]
    paths = named_photos(named, progress.note, video.SUFFIXES) if named or not cameras else []
    outputs = [Path(own) if own else None for own in (json_file, jsonl_file)]
    _check_outputs([path for path in outputs if path], paths)
    stills = [path for path in paths if path.suffix.lower() not in video.SUFFIXES]
    if depth and (cameras or len(stills) < len(paths)):
        raise AbsynthError("depth pictures pair with photographs, and not with the frames of a video or a camera")
    if track or line is not None:  # frame_10 comes after frame_9
        stills.sort(key=lambda path: (path.parent, [own.zfill(20) for own in re.split(r"(\d+)", path.name)]))
    depths = (DepthFiles(Path(depth), stills), depth_scale) if depth else None
    model = load_model(run, device, size=size, camera=camera)
    model.check_inputs(camera is not None, depths is not None)
    if model.pose_model and not camera:
        progress.note("No poses, since the camera's calibration is not known; give its file as --camera.")
    tracking = _tracking(model, track, line, min_score)
    with results.writing(*outputs) as write:
        work = _Work(model, min_score, roi, Path(out) if out else None, write, stop or Event(), progress, tracking)
        work.photos(stills, depths)
        for path in paths:
            if path.suffix.lower() in video.SUFFIXES:
                work.video(str(path), path.stem, video.read_video(path), keep=not any(outputs))
        for live in cameras:
            stem = re.sub(r"\W+", "_", f"camera_{(name := video.without_password(live))}")[:100]
            work.video(name, stem, video.read_camera(live), keep=not any(outputs))
    return work.predictions


def _tracking(
    model: Model, track: bool | str, line: Sequence[float] | None, min_score: float | None
) -> Callable[[], Tracking] | None:
    """What starts it for a video."""
    if not track and line is None:
        return None
    if not model.task.has_boxes:
        raise AbsynthError("a classifier gives no boxes, so there is nothing to track")
    from absynth_dsl.spec.load import load_plugins

    [tracker] = load_plugins(TRACKERS, [track if isinstance(track, str) else DEFAULT_TRACKER])
    least = MIN_SCORE if min_score is None else min_score
    return partial(Tracking, tracker, model.classes, least, None if line is None else checked_line(line))


def _check_outputs(outputs: Sequence[Path], sources: Sequence[Path]) -> None:
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise AbsynthError("--json and --jsonl name the same file")
    for path in outputs:
        if path.is_dir() or (path.exists() and any(own.exists() and own.samefile(path) for own in sources)):
            raise AbsynthError(f"{path} is a folder or one of the sources, so the detections cannot go there")


@dataclass
class _Work:
    model: Model
    min_score: float | None
    roi: Rect | None
    out: Path | None
    write: Callable[[Result], None]
    stop: Event
    progress: Progress
    start_tracking: Callable[[], Tracking] | None

    def __post_init__(self) -> None:
        self.predictions = Predictions(has_boxes=self.model.task.has_boxes)
        self._followed: tuple[str, Tracking] | None = None

    def photos(self, paths: Sequence[Path], depths: tuple[DepthFiles, float] | None) -> None:
        if not paths:
            return
        with self.progress.stage("Predicting", len(paths)) as stage:
            for path in paths:
                if self.stop.is_set():
                    return
                try:
                    picture, result = self._detect(read_photo(path), str(path), depths=depths)
                except AbsynthError as error:
                    self.predictions.unreadable.append(str(error))
                else:
                    self.predictions.detections[path] = list(result.detections)
                    if self.out:
                        files.write(files.unused(self.out / f"{path.stem}.jpg"), codecs.encode(picture(), ".jpg"))
                stage.advance()

    def video(self, name: str, stem: str, frames: video.Frames, keep: bool) -> None:
        if self.stop.is_set():
            return
        writing = video.writing(files.unused(self.out / f"{stem}.mp4")) if self.out else nullcontext()
        with closing(frames), writing as add, self.progress.stage(name, None, "frames") as stage:
            try:
                for frame in frames:
                    picture, result = self._detect(frame.rgb, name, frame.index, round(frame.seconds, 4))
                    self.predictions.frames += [result] * keep
                    if add:
                        add(picture(), frame.seconds)
                    stage.advance()
                    if self.stop.is_set():
                        return
            except AbsynthError as error:
                self.predictions.unreadable.append(str(error))

    def _detect(
        self, rgb: Image, source: str, *when: Any, depths: tuple[DepthFiles, float] | None = None
    ) -> tuple[Callable[[], Image], Result]:
        """With what draws it."""
        model, tracking = self.model, self._tracking_of(source if when else str(Path(source).parent))
        try:
            seen = model.observe(rgb, None, *((depths[0](Path(source)), depths[1]) if depths else ()))
            found = model.instances(
                rgb, min(LEAST_SCORE, self.min_score or 1) if tracking else self.min_score, self.roi
            )
            found = model.posed(tracking(found, images.size_of(rgb)) if tracking else found, seen)
        except AbsynthError as error:
            raise AbsynthError(f"{source}: {error}") from error
        result = Result(source, model.index.annotations(found), model.task.has_boxes, *when)
        if tracking and self._followed:
            result = replace(result, counts=tracking.counts())
            self.predictions.counts[self._followed[0]] = tracking.counts()
        self.write(result)
        self.predictions.images += 1
        self.predictions.count += len(result.detections)
        return partial(annotated, model, rgb, found, seen, tracking), result

    def _tracking_of(self, sequence: str) -> Tracking | None:
        if self.start_tracking and (not self._followed or self._followed[0] != sequence):
            self._followed = sequence, self.start_tracking()
        return self._followed[1] if self._followed else None
