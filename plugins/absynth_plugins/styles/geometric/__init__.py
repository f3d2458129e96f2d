"""The `geometric` style."""

from pathlib import Path
from typing import Any

from absynth_dsl.plugin import option
from absynth_plugins.styles.learned import Learned


class Geometric(Learned):
    """Silhouettes, creases and suggestive contours, without shadows, highlights, texture or noise."""

    METHOD = 1

    weights: Path | None = option(None, "Your own, from `python -m absynth_plugins.geometric.train`; left out, ours.")

    def default_weights(self) -> Path:
        return Path(__file__).with_name("weights.safetensors")

    def torch_form(self) -> Any:
        from absynth_plugins.styles.geometric.network import load

        return load(self.files()["weights"])
