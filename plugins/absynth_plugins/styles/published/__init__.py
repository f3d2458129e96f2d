"""The learned styles that Penk et al. used, from their authors' checkpoints."""

from pathlib import Path
from typing import Any, ClassVar

from absynth_dsl.plugin import AbsynthError, option
from absynth_plugins.nn.hub import hub_file
from absynth_plugins.styles.learned import Learned

INFORMATIVE_DRAWINGS = "github.com/carolineec/informative-drawings"


class _Published(Learned):
    network: ClassVar[str]  # a name in `networks`
    source: ClassVar[str]
    on_hub: ClassVar[tuple[str, str] | None] = None

    weights: Path | None = option(None, "The checkpoint; left out, it comes from Hugging Face if that has it.")

    def default_weights(self) -> Path:
        remedy = f"Download the checkpoint from {self.source} and give its path as `weights`, or use `geometric`."
        try:
            if self.on_hub is None:
                raise AbsynthError("this style's checkpoint is not on Hugging Face.")
            return hub_file(*self.on_hub)
        except AbsynthError as error:
            raise AbsynthError(f"{error} {remedy}") from error

    def check_offline(self) -> None:
        if self.weights or self.on_hub is None:
            self.torch_form()

    def torch_form(self) -> Any:
        weights = self.files()["weights"]
        from absynth_plugins.styles.published.networks import load

        return load(self.network, weights)


class Anime(_Published):
    """Informative Drawings, in the style of anime."""

    METHOD = 1
    network = "generator"
    source = f"{INFORMATIVE_DRAWINGS} (anime_style)"
    on_hub = "ali-vilab/VACE-Annotators", "scribble/anime_style/netG_A_latest.pth"


class OpenSketch(_Published):
    """Informative Drawings, in the style of designers' sketches. It needs `weights`."""

    METHOD = 1
    network = "generator"
    source = f"{INFORMATIVE_DRAWINGS} (opensketch_style)"


class Contour(_Published):
    """Informative Drawings, in the style of contour drawings. It needs `weights`."""

    METHOD = 1
    network = "generator"
    source = f"{INFORMATIVE_DRAWINGS} (contour_style)"


class Hed(_Published):
    """Holistically-nested edge detection, as ControlNet retrained it."""

    METHOD = 1
    network, source = "hed", "huggingface.co/lllyasviel/Annotators (ControlNetHED.pth)"
    on_hub = "lllyasviel/Annotators", "ControlNetHED.pth"


class Brad(_Published):
    """The edge network of BrAD. It needs `weights`."""

    METHOD = 1
    network, source = "brad", "github.com/leokarlin/BrAD"
