"""The teacher's labels of `real.unlabelled`."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from absynth_dsl.assets.calibration import Calibration
from absynth_dsl.errors import AbsynthError
from absynth_dsl.imaging import video
from absynth_dsl.imaging.distinct import Selection
from absynth_dsl.imaging.photos import named_photos
from absynth_dsl.kinds.registry import POSE_ESTIMATORS, configure
from absynth_dsl.model.card import model_folder
from absynth_dsl.model.model import Model, load_model
from absynth_dsl.model.teacher import Teacher
from absynth_dsl.pipeline import pseudo_labels
from absynth_dsl.pipeline.keys import Key
from absynth_dsl.pipeline.stage import Stage
from absynth_dsl.pipeline.stages.model import BEFORE, MODEL
from absynth_dsl.pose import store
from absynth_dsl.spec.camera import DEFAULT_FOV
from absynth_dsl.system.files import Files

DEFAULT_ESTIMATOR = "lines"


class PseudoLabelsStage(Stage):
    name = pseudo_labels.FOLDER
    follows = (BEFORE,)

    def is_wanted(self) -> bool:
        return self.spec.unlabelled is not None

    def prepare(self) -> None:
        teacher = self.spec.scene.real and self.spec.scene.real.teacher
        if teacher and model_folder(teacher).resolve() == (self.run.root / MODEL).resolve():
            raise AbsynthError("`real.teacher` is this run, whose model would change; leave it out, or give --out")

    def key(self) -> Key:
        return self.run.keys.pseudo_labels(self.run.dataset.class_map)

    def contents(self) -> Files:
        run, real = self.run, self.spec.scene.real
        assert real and real.unlabelled
        with run.progress.stage("Reading unlabelled", None) as stage:
            paths = named_photos([real.unlabelled], run.progress.note, video.SUFFIXES)
            selection = Selection.of(paths, real.most_unlabelled, False, stage.advance)
        if not selection.chosen:
            raise AbsynthError("\n".join(["`real.unlabelled` has no picture that can be read", *selection.unreadable]))
        for line in selection.unreadable:
            run.progress.note(f"Passed over: {line}")
        with self._teacher(load_model(real.teacher or run.root / BEFORE, self.spec.device)) as teacher:
            yield from pseudo_labels.labelled_files(teacher, selection, run.dataset.classes, run.progress)

    @contextmanager
    def _teacher(self, model: Model) -> Iterator[Teacher]:
        """It checks poses wherever it has the shapes of all its parts."""
        run = self.run
        if model.pose_model or not model.task.has_boxes or not set(model.index.parts) <= run.dataset.meshes.keys():
            yield Teacher(model, model.pose_model() if model.pose_model else None, self._lens())
            return
        from absynth_dsl.pose.estimation import PoseModel

        with tempfile.TemporaryDirectory(prefix="absynth-") as scratch:
            folder = run.root / "model" / store.FOLDER if self.spec.scene.pose else Path(scratch)
            if not self.spec.scene.pose:
                run.progress.note(f"Preparing the poses of {len(run.dataset.meshes)} parts, to check labels by")
                store.write(configure(POSE_ESTIMATORS, DEFAULT_ESTIMATOR), run.dataset, folder)
            yield Teacher(model, PoseModel(folder, model.index, model.card.boxes == "amodal", "auto"), self._lens())

    def _lens(self) -> Calibration | None:
        from absynth_dsl.compiler.cameras import pinhole

        if not (split := self.spec.splits.get("train")) or (camera := split.camera).orthographic:
            return None
        fov = float(np.mean(camera.fov.likely)) if camera.fov else DEFAULT_FOV
        return Calibration(camera.resolution, pinhole(camera, fov), camera.coefficients)
