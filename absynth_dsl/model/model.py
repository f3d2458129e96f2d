"""A run's model, from photograph to detections."""

from collections.abc import Callable
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from absynth_dsl.assets.calibration import Calibration
from absynth_dsl.core import Annotation, Array, Image, Instances, Rect, boxes
from absynth_dsl.core.devices import checked_device
from absynth_dsl.errors import AbsynthError
from absynth_dsl.imaging import crops, images
from absynth_dsl.imaging.observation import Observation
from absynth_dsl.imaging.photos import Picture, as_photo
from absynth_dsl.imaging.pyramid import Pyramid, finest_scale
from absynth_dsl.kinds import Detector, Style, StyleStack
from absynth_dsl.kinds.registry import STYLES, TRAINERS, configure
from absynth_dsl.model.card import Card, model_folder, read_card
from absynth_dsl.model.search import search
from absynth_dsl.pose import store as pose_files
from absynth_dsl.pose.inputs import CameraFile, Depth, as_calibration, observed

if TYPE_CHECKING:
    from absynth_dsl.pose.estimation import PoseModel


class Model:
    """Call it with an RGB or grey array of any size and depth, a Pillow image or a path."""

    def __init__(
        self,
        card: Card,
        style: StyleStack,
        detector: Detector,
        size: int | None = None,
        pose_model: "Callable[[], PoseModel] | None" = None,
        camera: Calibration | None = None,
    ) -> None:
        self.card = card
        self.index = card.class_index()
        self.task = card.as_task()
        self.classes = self.index.names
        self.pose_model = pose_model and cache(pose_model)  # loaded on first use
        self.camera = camera
        self._has_parts = np.array([bool(parts) for parts in card.classes.values()])
        self._style, self._detector, self._size = style, detector, max(1, size or np.inf)

    def __call__(
        self,
        rgb: Picture,
        min_score: float | None = None,
        roi: Rect | None = None,
        *,
        camera: CameraFile | None = None,
        depth: Depth | None = None,
        depth_scale: float = 1,
    ) -> list[Annotation]:
        """The detections, best first. Without `min_score`: those of the default score, or a classifier's best guess.
        `roi` is the x, y, width and height of all that is to be looked at. With a `camera`, here or in `load_model`,
        each has a pose, which `depth` refines."""
        seen = self.observe(rgb := as_photo(rgb), camera, depth, depth_scale)
        return self.index.annotations(self.posed(self.instances(rgb, min_score, roi), seen))

    def observe(
        self, rgb: Image, camera: CameraFile | None = None, depth: Depth | None = None, depth_scale: float = 1
    ) -> Observation | None:
        """None without a camera."""
        calibration = self.camera if camera is None else as_calibration(camera)
        self.check_inputs(calibration is not None, depth is not None)
        return observed(rgb, calibration, depth, depth_scale) if calibration else None

    def check_inputs(self, camera: bool, depth: bool) -> None:
        if (camera or depth) and not self.pose_model:
            raise AbsynthError(
                "this model gives no poses; add `pose: {type: lines}` to its scene and run it, which trains nothing"
            )
        if depth and not camera:
            raise AbsynthError("depth needs the camera's calibration; give its file as --camera")

    def posed(self, found: Instances, seen: Observation | None) -> Instances:
        return self.pose_model()(found, seen) if seen and self.pose_model else found

    def instances(
        self, rgb: Picture, min_score: float | None = None, roi: Rect | None = None, *, zoom: float = 1
    ) -> Instances:
        """The detections as arrays, without poses. `zoom` is a factor on the size that a detector sees them at."""
        size = images.size_of(rgb := as_photo(rgb))
        window = _within(roi, size)
        region, long_side = crops.cut(rgb, window), self.card.long_side_px
        if self.task.has_boxes:
            finest = min(finest_scale(long_side), self._size / size.max())
            pyramid = Pyramid(region, zoom * long_side / size.max(), finest, self._style, int(size.max()))
            found = search(self._detector, pyramid, long_side, len(self.classes))
        else:
            pyramid = Pyramid(region, long_side / max(window[2:]), style=self._style)
            found = self._detector(pyramid.at(pyramid.base)).moved((0, 0), pyramid.to_photo(pyramid.base))
        found = found.select(self._has_parts[found.classes])
        return self.task.postprocess(found.moved(window[:2]), boxes.from_xywh(window)[0], size, min_score)


def _within(roi: Rect | None, size: Array) -> Rect:
    if roi is None:
        return 0, 0, int(size[0]), int(size[1])
    if np.shape(roi) != (4,) or not np.isfinite(roi).all():
        raise AbsynthError("a region of interest is four numbers: x, y, width and height")
    edges = boxes.from_xywh(np.round(roi)).clip(0, np.tile(size, 2))
    x, y, width, height = map(int, boxes.to_xywh(edges)[0])
    if min(width, height) < 1:
        raise AbsynthError(f"the region of interest {tuple(roi)} holds no pixel of a {size[0]}x{size[1]} picture")
    return x, y, width, height


def styles_of(card: Card, folder: Path, device: str) -> tuple[Style, ...]:
    return tuple(
        configure(STYLES, style | {option: folder.absolute() / name for option, name in names.items()})
        .on(device)
        .plugin
        for style, names in zip_longest(card.style, card.style_files, fillvalue=dict[str, Any]())
    )


def load_model(
    run: Path | str, device: str = "auto", *, size: int | None = None, camera: CameraFile | None = None
) -> Model:
    """The model of a run folder, or of its `model` folder alone. A picture is searched at no greater length than
    `size`, which is quicker and misses small parts. `camera` is a calibration file, for poses."""
    card = read_card(folder := model_folder(run))
    device = checked_device(device)
    calibration = None if camera is None else as_calibration(camera)

    def pose_model() -> "PoseModel":
        from absynth_dsl.pose.estimation import PoseModel  # it needs Numba, which detection does not

        return PoseModel(folder / pose_files.FOLDER, card.class_index(), card.boxes == "amodal", device)

    styles = StyleStack(styles_of(card, folder, device))
    detector = TRAINERS.load(card.train["type"]).load_on(folder, device)
    has_poses = (folder / pose_files.FOLDER / pose_files.FILE).exists()
    model = Model(card, styles, detector, size, pose_model if has_poses else None, calibration)
    model.check_inputs(calibration is not None, depth=False)
    if calibration and model.pose_model:
        model.pose_model()
    return model
