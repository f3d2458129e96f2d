"""The `lines` pose estimator. Its work is imported only when it runs."""

from collections.abc import Sequence
from pathlib import Path

from absynth_dsl.plugin import Locator, PoseEstimator, Seen, Shape, host, option


class Lines(PoseEstimator):
    """Matches the CAD file's contours and creases to the photograph's lines, and to its depth. It needs no training."""

    METHOD = 1

    prior: bool = option(
        True, "Favour the orientations of the training views, and a common floor if parts rest on one."
    )
    hypotheses: int = option(
        120, "How many views are refined in each box. More find more, and take longer.", ge=1, le=5000
    )

    def prepare(self, shapes: Sequence[Shape], seen: Sequence[Seen], folder: Path) -> None:
        with host.restored():
            from absynth_plugins.pose.lines import evidence, templates

        evidence.write_graph(folder)
        for index, (shape, own) in enumerate(zip(shapes, seen, strict=True)):
            templates.Templates.of(shape, own if self.prior else Seen()).write(folder / f"{index}.npz")

    def load(self, shapes: Sequence[Shape], folder: Path, amodal: bool) -> Locator:
        from absynth_plugins.pose.lines.locator import LineLocator

        return LineLocator(shapes, folder, amodal, self.hypotheses)
