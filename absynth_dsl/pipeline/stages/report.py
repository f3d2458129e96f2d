"""The report, and the scene as it was resolved."""

import yaml

from absynth_dsl.model.card import read_card
from absynth_dsl.pipeline.keys import Key
from absynth_dsl.pipeline.pseudo_labels import PseudoLabels
from absynth_dsl.pipeline.stage import Stage
from absynth_dsl.pipeline.stages.scores import stored_scores
from absynth_dsl.report import report
from absynth_dsl.report.pseudo_labels import Taught
from absynth_dsl.system.files import Files


class ReportStage(Stage):
    name = "report"
    claims = "report.html", "spec.yaml"

    def key(self) -> Key:
        return self.run.results_key

    def is_current(self) -> bool:
        return not self.run.redone and super().is_current()

    def contents(self) -> Files:
        run, scene = self.run, self.spec.scene
        card = read_card(run.root / "model") if scene.train else None
        html = report(self.spec, run.dataset, run.statistics, card, stored_scores(run), run.seconds(), self._taught())
        resolved = yaml.safe_dump(scene.model_dump(mode="json", by_alias=True, exclude_none=True), sort_keys=False)
        return zip(self.claims, [[html], [resolved]], strict=True)

    def _taught(self) -> Taught | None:
        if not self.spec.unlabelled:
            return None
        labels = PseudoLabels(self.run.root)
        return Taught(labels.photos, labels.counts(sure=True), labels.counts(sure=False), labels.why_unused())
