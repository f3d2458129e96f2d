"""Every stage of a scene, in order."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from absynth_dsl.dataset.dataset import Dataset
from absynth_dsl.pipeline.context import Context
from absynth_dsl.pipeline.folder import locked
from absynth_dsl.pipeline.stage import Stage
from absynth_dsl.pipeline.stages.classes import ClassesStage
from absynth_dsl.pipeline.stages.exports import ExportsStage
from absynth_dsl.pipeline.stages.frames import FramesStage
from absynth_dsl.pipeline.stages.model import ModelBeforeStage, ModelStage, SelfTrainingStage
from absynth_dsl.pipeline.stages.pose import PoseStage
from absynth_dsl.pipeline.stages.pseudo_labels import PseudoLabelsStage
from absynth_dsl.pipeline.stages.report import ReportStage
from absynth_dsl.pipeline.stages.scores import ScoresStage, stored_scores
from absynth_dsl.pose.metrics import PoseScores
from absynth_dsl.tasks.metrics import Accuracy, Scores

STAGES = (
    ClassesStage,
    FramesStage,
    ExportsStage,
    ModelStage,
    ModelBeforeStage,
    PoseStage,
    PseudoLabelsStage,
    SelfTrainingStage,
    ScoresStage,
    ReportStage,
)


@dataclass(frozen=True)
class Run:
    folder: Path
    dataset: Dataset
    scores: dict[str, Scores | Accuracy]  # of the model, on each split but `train`
    redone: tuple[str, ...]  # the stages that had work to do
    poses: dict[str, PoseScores]  # likewise, if the scene has `pose`
    scores_before: dict[str, Scores | Accuracy]  # of the model before self-training, on the same pictures


def run_stages(run: Context, kinds: Sequence[type[Stage]] = STAGES) -> None:
    with locked(run.root):
        stages = [stage for kind in kinds if (stage := kind(run)).is_wanted()]
        for stage in stages:
            stage.prepare()
        for stage in stages:
            stage.update()


def run_scene(run: Context) -> Run:
    run_stages(run)
    stored = stored_scores(run)
    for line in stored.setbacks():
        run.progress.note(line)
    return Run(run.root, run.dataset, stored.scores, tuple(run.redone), stored.poses, stored.before)
