"""The model's scores on each split but `train`."""

from absynth_dsl.model.validation import Validation, score_earlier, score_splits
from absynth_dsl.pipeline.context import Context
from absynth_dsl.pipeline.keys import Key
from absynth_dsl.pipeline.stage import Stage
from absynth_dsl.pipeline.stages.model import BEFORE
from absynth_dsl.system.files import Files

FILE = "scores.json"


class ScoresStage(Stage):
    name = "scores"
    claims = (FILE,)
    follows = ("model",)

    def is_wanted(self) -> bool:
        return self.spec.scene.train is not None

    def key(self) -> Key:
        return self.run.results_key

    def contents(self) -> Files:
        run = self.run
        validation = score_splits(run.dataset, self.spec.device, run.progress)
        if self.spec.unlabelled:
            validation.before.update(score_earlier(run.root / BEFORE, run.dataset, self.spec.device, run.progress))
        return iter([(FILE, [validation.to_json()])])


def stored_scores(run: Context) -> Validation:
    if not run.spec.scene.train:
        return Validation(scores={}, samples={})
    return Validation.model_validate_json((run.root / FILE).read_bytes())
