"""What a classifier has before its last layer: from images to one vector each."""

from pathlib import Path
from typing import Any

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional

from absynth_dsl.plugin import AbsynthError
from absynth_plugins.learning import dinov2
from absynth_plugins.learning.pretrained import load_transformer, model_folder
from absynth_plugins.learning.resnet import resnet_weights
from absynth_plugins.learning.tensors import normalised
from absynth_plugins.yolo.model_names import RESNET, is_repository

Architecture = str | dict[str, Any]
"""`dinov2`, a ResNet's name, `transformers`, or the contents of an Ultralytics model file."""


class Dinov2(nn.Module):
    """Of each of three blocks, the mean patch of the middle, of a wider field and of the whole image."""

    def __init__(self) -> None:
        super().__init__()
        self.network = dinov2.VisionTransformer()

    def forward(self, images: Tensor) -> Tensor:
        layers, cells = self.network.of_images(images), int(images.shape[2]) // dinov2.STRIDE
        bump = torch.sin((torch.arange(cells, device=images.device) + 0.5) * torch.pi / cells)
        fields = torch.stack([torch.outer(bump, bump).flatten() ** power for power in (12, 2, 0)])
        return (fields / fields.sum(1, keepdim=True) @ layers[:, 1:]).flatten(1)


class ResNet(nn.Module):
    def __init__(self, name: str) -> None:
        super().__init__()
        self.network = torchvision.models.get_model(name)
        self.network.fc = nn.Identity()

    def forward(self, images: Tensor) -> Tensor:
        return self.network(normalised(images))


class Transformers(nn.Module):
    """It is saved in that library's own format, which its later releases will read."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self.network = load_transformer(folder)
        if self.network.config.model_type not in ("resnet", "dinov2", "dinov2_with_registers"):
            raise AbsynthError(f"`train.model` is a {self.network.config.model_type}, not a ResNet or a DINOv2")

    def forward(self, images: Tensor) -> Tensor:
        if self.network.config.model_type != "resnet":
            images = functional.interpolate(
                images, int(images.shape[2]) // dinov2.STRIDE * dinov2.PATCH, mode="bicubic"
            )
        return self.network(normalised(images)).pooler_output.flatten(1)


def _without_last_layer(stock: Any) -> nn.Module:
    *layers, head = stock.model
    return nn.Sequential(*layers, head.conv, head.pool, nn.Flatten())


def build(architecture: Architecture, folder: Path) -> nn.Module:
    """Without the network. Only `transformers` has its weights, from the model's `folder`."""
    if isinstance(architecture, dict):
        from absynth_plugins.yolo import networks

        return _without_last_layer(networks.build(architecture, 1, "classify"))
    if architecture == "transformers":
        return Transformers(folder / "backbone")
    return Dinov2() if architecture == "dinov2" else ResNet(architecture)


def pretrained(model: str) -> tuple[nn.Module, Architecture]:
    if model in ("dinov2", dinov2.REPOSITORY):
        (body := Dinov2()).network.load_published()
        return body, "dinov2"
    if name := RESNET.fullmatch(model):
        (resnet := ResNet(name[1])).network.load_state_dict(resnet_weights(name[1], name[2]))
        return resnet, name[1]
    if is_repository(model):
        return Transformers(model_folder(model)), "transformers"
    from absynth_plugins.yolo import networks

    stock, architecture = networks.pretrained(model, 1, "classify")
    return _without_last_layer(stock), architecture
