"""Ultralytics' `Detect` head on backbones from Hugging Face."""

from typing import Any

import torch
import torchvision
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from absynth_dsl.plugin import AbsynthError
from absynth_plugins.yolo.library import C2f, Conv, Detect, v8DetectionLoss


def hub_weights(repository: str) -> dict[str, Tensor]:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(repository, "model.safetensors")
        return load_file(cached if isinstance(cached, str) else hf_hub_download(repository, "model.safetensors"))
    except Exception as error:
        raise AbsynthError(
            f"the pretrained weights {repository} could not be fetched from Hugging Face ({type(error).__name__}). "
            "Check the connection, or copy the Hugging Face cache (HF_HOME) from a machine that has them."
        ) from error


class Backboned(nn.Module):
    """`backbone` holds the pretrained weights, and `model` the new ones. Images are RGB from 0 to 1."""

    backbone: Any
    model: Any
    lr: float
    backbone_lr_share: float

    def load_pretrained(self) -> None:
        raise NotImplementedError

    def init_criterion(self) -> Any:
        return v8DetectionLoss(self)

    @staticmethod
    def normalised(images: Tensor) -> Tensor:
        mean, deviation = images.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        return (images - mean) / deviation

    @staticmethod
    def head(classes: int, width: int, strides: tuple[int, ...]) -> nn.Module:
        head = Detect(classes, ch=[width] * len(strides))
        head.stride = torch.tensor(strides, dtype=torch.float32)
        head.bias_init()
        return head


class ResNet18(Backboned):
    """An ImageNet ResNet-18 under a light feature pyramid."""

    lr, backbone_lr_share = 3e-3, 0.5

    def __init__(self, classes: int, width: int = 96) -> None:
        super().__init__()
        self.backbone = torchvision.models.resnet18()
        del self.backbone.fc
        # The first layers cost a third of the backward pass, and have the least to learn.
        for early in (self.backbone.conv1, self.backbone.bn1, self.backbone.layer1):
            early.requires_grad_(False)
        lateral = nn.ModuleList(Conv(channels, width) for channels in (128, 256, 512))
        merge = nn.ModuleList(C2f(2 * width, width) for _ in range(2))
        self.model = nn.ModuleList([lateral, merge, self.head(classes, width, (8, 16, 32))])

    def load_pretrained(self) -> None:
        weights = hub_weights("timm/resnet18.a1_in1k")
        self.backbone.load_state_dict({key: value for key, value in weights.items() if not key.startswith("fc.")})

    def forward(self, images: Tensor) -> Any:
        net, (lateral, merge, head) = self.backbone, self.model
        stages = [net.layer2(net.layer1(net.relu(net.maxpool(net.bn1(net.conv1(self.normalised(images)))))))]
        stages += [middle := net.layer3(stages[0]), net.layer4(middle)]
        levels = [conv(stage) for conv, stage in zip(lateral, stages, strict=True)]
        for level in (1, 0):
            coarser = functional.interpolate(levels[level + 1], scale_factor=2.0)
            levels[level] = merge[level](torch.cat([levels[level], coarser], 1))
        return head(levels)


BACKBONES: dict[str, type[Backboned]] = {"resnet18": ResNet18}
