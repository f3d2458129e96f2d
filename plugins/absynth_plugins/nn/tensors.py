"""Between images and tensors, which are (B, channels, H, W) from 0 to 1."""

import copy
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from absynth_dsl.plugin import Image, Lines


def as_batch(pictures: Sequence[Image], device: torch.device | str = "cpu") -> Tensor:
    return torch.from_numpy(np.stack(pictures)).to(device).permute(0, 3, 1, 2) / 255


def normalised(images: Tensor) -> Tensor:
    """As networks that were trained on ImageNet expect them."""
    mean, deviation = images.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    return (images - mean) / deviation


def padded(images: Tensor) -> Tensor:
    """To a multiple of 16 pixels, by repeating the right and the lower edge."""
    height, width = images.shape[2:]
    return functional.pad(images, (0, 15 - (width + 15) % 16, 0, 15 - (height + 15) % 16), "replicate")


def draw(torch_form: nn.Module, rgb: Image, device: torch.device) -> Lines:
    network = torch_form if device.type == "cpu" else _copy_on(torch_form, device)
    with torch.inference_mode():
        return (network(as_batch([rgb], device))[0, 0] * 255).round().byte().contiguous().cpu().numpy()


@lru_cache(maxsize=8)
def _copy_on(network: nn.Module, device: torch.device) -> nn.Module:
    """The original is shared, and the ONNX export needs it on the CPU."""
    return copy.deepcopy(network).to(device)
