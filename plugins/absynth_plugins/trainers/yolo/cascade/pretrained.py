"""The weights that we ship, for colour and for line drawings: the whole proposal network, and DINOv2's low-rank
adapters and heads."""

from safetensors.torch import load_file
from torch import Tensor, nn

from absynth_plugins.nn import dinov2, dinov2_files, lora
from absynth_plugins.nn.hub import model_folder
from absynth_plugins.trainers.yolo.cascade.proposer import Proposer
from absynth_plugins.trainers.yolo.cascade.refiner import Refiner
from absynth_plugins.trainers.yolo.model_names import shipped

_DINOV2 = "refiner.backbone."


def adapt_to_drawings(network: nn.Module) -> None:
    """Any DINOv2 in it, which must be the published ViT-S/14."""
    for own in network.modules():
        if isinstance(own, dinov2.VisionTransformer):
            lora.merge(own, load_file(shipped(line_drawings=True)))


class Networks(nn.Module):
    """DINOv2 is as it was published, and all else is new."""

    def __init__(self) -> None:
        super().__init__()
        self.proposer = Proposer()
        self.refiner = Refiner(dinov2_files.load(model_folder(dinov2.REPOSITORY), pooled=False))

    @classmethod
    def pretrained(cls, line_drawings: bool) -> "Networks":
        (networks := cls()).load_own(weights := load_file(shipped(line_drawings)))
        lora.merge(networks.refiner.backbone, weights)
        return networks

    def own_weights(self) -> dict[str, Tensor]:
        """All but DINOv2's."""
        return {name: own for name, own in self.state_dict().items() if not name.startswith(_DINOV2)}

    def load_own(self, weights: dict[str, Tensor]) -> None:
        self.load_state_dict({name: weights[name] for name in self.own_weights()}, strict=False)
