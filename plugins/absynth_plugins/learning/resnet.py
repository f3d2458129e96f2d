"""timm's ResNets, whose weights fit torchvision's networks."""

from safetensors.torch import load_file
from torch import Tensor

from absynth_plugins.learning.hub import hub_file


def resnet_weights(name: str, recipe: str | None = None) -> dict[str, Tensor]:
    """Less the last layer."""
    weights = load_file(hub_file(f"timm/{name}{recipe or '.a1_in1k'}"))
    return {key: value for key, value in weights.items() if not key.startswith("fc.")}
