"""The weights that we ship: the whole proposal network, and the heads on DINOv2."""

from pathlib import Path

from safetensors.torch import load_file, save
from torch import nn

from absynth_dsl.plugin import files
from absynth_plugins.nn import dinov2, dinov2_files
from absynth_plugins.nn.hub import model_folder
from absynth_plugins.trainers.yolo.cascade.proposer import Proposer
from absynth_plugins.trainers.yolo.cascade.refiner import Refiner

SHIPPED = Path(__file__).with_name("weights.safetensors")
_DINOV2 = "refiner.backbone."


class Networks(nn.Module):
    def __init__(self, weights: Path | None = SHIPPED) -> None:
        """With no weights, as pretraining begins."""
        super().__init__()
        self.proposer = Proposer()
        self.refiner = Refiner(dinov2_files.load(model_folder(dinov2.REPOSITORY), pooled=False))
        if weights:
            published = {name: own for name, own in self.state_dict().items() if name.startswith(_DINOV2)}
            self.load_state_dict(published | load_file(weights))
        else:
            self.proposer.backbone.load_pretrained()

    def write(self, path: Path) -> None:
        state = {name: own.cpu() for name, own in self.state_dict().items() if not name.startswith(_DINOV2)}
        files.write(path, save({name: (t.half() if t.ndim > 1 else t).contiguous() for name, t in state.items()}))
