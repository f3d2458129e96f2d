"""What a classifier has before its last layer: from images to one vector each."""

import json
from pathlib import Path
from typing import Any

import torch
import torchvision
from torch import Tensor, nn

from absynth_plugins.nn import dinov2, dinov2_files
from absynth_plugins.nn.hub import model_folder
from absynth_plugins.nn.resnet import load_transformer, quiet, resnet_weights
from absynth_plugins.nn.tensors import normalised
from absynth_plugins.trainers.yolo.model_names import RESNET, is_repository

Architecture = str | dict[str, Any]
"""`dinov2`, a ResNet's name, `transformers`, or the contents of an Ultralytics model file."""


class Dinov2(nn.Module):
    """Of each of three blocks, the mean patch of the middle, of a wider field and of the whole image."""

    def __init__(self) -> None:
        super().__init__()
        self.network = dinov2.VisionTransformer()

    def forward(self, images: Tensor) -> Tensor:
        cells = int(images.shape[2]) // dinov2.STRIDE
        bump = torch.sin((torch.arange(cells, device=images.device) + 0.5) * torch.pi / cells)
        fields = torch.stack([torch.outer(bump, bump).flatten() ** power for power in (12, 2, 0)])
        return (fields / fields.sum(1, keepdim=True) @ self.network.patch_features(images)).flatten(1)


class ResNet(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.network = torchvision.models.get_model(name)
        self.network.fc = nn.Identity()

    def forward(self, images: Tensor) -> Tensor:
        return self.network(normalised(images))


class FromHub(nn.Module):
    """A ResNet or a DINOv2 in Hugging Face's format, in which it is saved too."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        is_resnet = json.loads((folder / "config.json").read_bytes()).get("model_type") == "resnet"
        self.network = load_transformer(folder) if is_resnet else dinov2_files.load(folder)

    def forward(self, images: Tensor) -> Tensor:
        if isinstance(self.network, dinov2.VisionTransformer):
            return self.network.embedding(dinov2.shrunk(images))
        return self.network(normalised(images)).pooler_output.flatten(1)

    def save(self, folder: Path) -> None:
        if isinstance(self.network, dinov2.VisionTransformer):
            return dinov2_files.write(self.network, folder)
        with quiet():
            return self.network.save_pretrained(folder)


def _without_last_layer(stock: Any) -> nn.Module:
    *layers, head = stock.model
    return nn.Sequential(*layers, head.conv, head.pool, nn.Flatten())


def build(architecture: Architecture, folder: Path) -> nn.Module:
    """Without the network. Only `transformers` has its weights, from the model's `folder`."""
    if isinstance(architecture, dict):
        from absynth_plugins.trainers.yolo import networks

        return _without_last_layer(networks.build(architecture, 1, "classify"))
    if architecture == "transformers":
        return FromHub(folder / "backbone")
    return Dinov2() if architecture == "dinov2" else ResNet(architecture)


def pretrained(model: str) -> tuple[nn.Module, Architecture]:
    if model in ("dinov2", dinov2.REPOSITORY):
        dinov2_files.load_published((body := Dinov2()).network)
        return body, "dinov2"
    if name := RESNET.fullmatch(model):
        (resnet := ResNet(name[1])).network.load_state_dict(resnet_weights(name[1], name[2]))
        return resnet, name[1]
    if is_repository(model):
        return FromHub(model_folder(model)), "transformers"
    from absynth_plugins.trainers.yolo import networks

    stock, architecture = networks.pretrained(model, 1, "classify")
    return _without_last_layer(stock), architecture
