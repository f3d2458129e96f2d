"""Detection, segmentation and classification. Each task owns its examples, post-processing, metrics and figures."""

from absynth_dsl.kinds import Goal
from absynth_dsl.tasks.base import Task
from absynth_dsl.tasks.classify import ClassifyCrops, ClassifyImages
from absynth_dsl.tasks.detect import Detect
from absynth_dsl.tasks.segment import Segment


def task_of(goal: Goal) -> Task:
    classify = ClassifyCrops if goal.crops else ClassifyImages
    return {"detect": Detect, "segment": Segment, "classify": classify}[goal.task](goal)
