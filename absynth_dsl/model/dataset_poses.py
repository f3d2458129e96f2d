"""The cameras, depths and poses of a labelled dataset, for `evaluate`."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from absynth_dsl.assets.calibration import Calibration, read_calibration
from absynth_dsl.core import Image
from absynth_dsl.dataset.formats.records import LabelledImage, LabelledImages
from absynth_dsl.errors import AbsynthError
from absynth_dsl.model.model import Model
from absynth_dsl.model.pose_scoring import PoseScoring
from absynth_dsl.pose.inputs import DepthFiles, observed
from absynth_dsl.tasks.base import ImageResult


@dataclass(frozen=True)
class DatasetPoses:
    scoring: PoseScoring
    camera: Calibration | None  # in place of each picture's own
    depths: tuple[DepthFiles, float] | None  # likewise
    use_depth: bool

    @classmethod
    def of(
        cls,
        model: Model,
        labelled: LabelledImages,
        path: Path,
        depth: Path | str | bool,
        scale: float,
        note: Callable[[str], None],
    ) -> "DatasetPoses | None":
        """None if there is nothing to score."""
        given = not isinstance(depth, bool)
        model.check_inputs(given, given)
        if not model.pose_model:
            return None
        if not labelled.objects:
            note("Poses are not scored, since no label has one.")
            return None
        camera = model.camera
        if not camera and not all(photo.camera for photo in labelled.photos):
            if not (file := (path if path.is_dir() else path.parent) / "camera.json").exists():
                note("Poses are not scored, since the dataset has no calibration; give its file as --camera.")
                return None
            camera = read_calibration(file)
        matches = {name: model.index.match(name) for name in labelled.objects}
        objects = {
            model.index.parts[own[1]]: labelled.objects[name] for name, own in matches.items() if own and own[1] >= 0
        }
        depths = (DepthFiles(Path(str(depth)), [photo.path for photo in labelled.photos]), scale) if given else None
        return cls(PoseScoring(model.pose_model(), model.index, objects), camera, depths, bool(depth))

    def add(self, photo: LabelledImage, rgb: Image, result: ImageResult, seconds: float) -> None:
        camera = self.camera or photo.camera
        assert camera
        if not np.isfinite(result.ground_truth.poses).any():
            return
        try:
            depth = (self.depths[0](photo.path), self.depths[1]) if self.depths else photo.depth
            seen = exact = observed(rgb, camera, *depth or ())
            if not self.use_depth:
                seen = replace(exact, depth=None)
            elif photo.depth and photo.sensor_depth and not self.depths:
                seen = observed(rgb, camera, photo.sensor_depth, photo.depth[1])
            self.scoring.add(result.predictions, result.ground_truth, seen, exact.depth, photo.ids, seconds)
        except AbsynthError as error:
            raise AbsynthError(f"{photo.path}: {error}") from error
