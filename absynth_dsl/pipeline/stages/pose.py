"""What the pose estimator keeps in `model/`. It is made without training, and outdates no model."""

import shutil

from absynth_dsl.pipeline.keys import Key
from absynth_dsl.pipeline.stage import Stage
from absynth_dsl.pose.store import FILE, FOLDER, write
from absynth_dsl.system.files import Files


class PoseStage(Stage):
    name = "pose"
    work = "posing"

    def is_wanted(self) -> bool:
        return self.spec.scene.train is not None

    def prepare(self) -> None:
        if self.spec.scene.pose:
            self.output.refuse_others(f"model/{FOLDER}/{FILE}")
            self.spec.scene.pose.plugin.check()

    def key(self) -> Key:
        return self.run.keys.pose()

    def update(self) -> None:
        if self.spec.scene.pose:
            super().update()
        else:
            self.output.clear()

    def contents(self) -> Files:
        assert self.spec.scene.pose
        shutil.rmtree(work := self.work_folder(), ignore_errors=True)
        self.run.progress.note(f"Preparing the poses of {len(self.run.dataset.meshes)} parts")
        write(self.spec.scene.pose, self.run.dataset, work)
        made = (path for path in sorted(work.rglob("*")) if path.is_file())
        return ((f"model/{FOLDER}/{path.relative_to(work).as_posix()}", path) for path in made)
