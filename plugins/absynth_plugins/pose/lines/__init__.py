"""The `lines` pose estimator. Its work is imported only when it runs."""

from collections.abc import Sequence
from pathlib import Path

from absynth_dsl.plugin import Array, Locator, PoseEstimator, Shape, host, option


class Lines(PoseEstimator):
    """Matches the CAD file's contours and creases to the photograph's lines, and to its depth. It needs no training."""

    METHOD = 1

    prior: bool = option(True, "Favour the orientations that the training views have.")
    hypotheses: int = option(
        120, "How many views are refined in each box. More find more, and take longer.", ge=1, le=5000
    )

    def prepare(self, shapes: Sequence[Shape], rotations: Sequence[Array], folder: Path) -> None:
        with host.restored():
            from absynth_plugins.pose.lines import evidence, templates

        evidence.write_graph(folder)
        for index, (shape, seen) in enumerate(zip(shapes, rotations, strict=True)):
            templates.Templates.of(shape, seen[: None if self.prior else 0]).write(folder / f"{index}.npz")

    def load(self, shapes: Sequence[Shape], folder: Path, amodal: bool) -> Locator:
        from absynth_plugins.pose.lines.locator import LineLocator

        return LineLocator(shapes, folder, amodal, self.hypotheses)
