"""Ultralytics' heads on backbones from Hugging Face."""

from typing import Any

import torch
import torchvision
from torch import Tensor, nn
from torch.nn import functional

from absynth_plugins.nn import dinov2, dinov2_files
from absynth_plugins.nn.resnet import resnet_weights
from absynth_plugins.nn.tensors import normalised
from absynth_plugins.trainers.yolo.detection import heads
from absynth_plugins.trainers.yolo.library import C2f, Conv


class Backboned(nn.Module):
    """`backbone` holds the pretrained weights, and `model` the new ones. Images are RGB from 0 to 1."""

    backbone: Any
    model: Any

    def load_pretrained(self) -> None:
        raise NotImplementedError

    def init_criterion(self) -> Any:
        return self.model[-1].criterion(self)


class ResNet18(Backboned):
    """An ImageNet ResNet-18 under a light feature pyramid."""

    def __init__(self, classes: int, head: type[nn.Module], width: int = 96) -> None:
        super().__init__()
        self.backbone = torchvision.models.resnet18()
        del self.backbone.fc
        # The first layers cost a third of the backward pass, and have the least to learn.
        for early in (self.backbone.conv1, self.backbone.bn1, self.backbone.layer1):
            early.requires_grad_(False)
        lateral = nn.ModuleList(Conv(channels, width) for channels in (128, 256, 512))
        merge = nn.ModuleList(C2f(2 * width, width) for _ in range(2))
        self.model = nn.ModuleList([lateral, merge, heads.make(head, classes, dict.fromkeys((8, 16, 32), width))])

    def load_pretrained(self) -> None:
        self.backbone.load_state_dict(resnet_weights("resnet18"))

    def forward(self, images: Tensor) -> Any:
        net = self.backbone
        lateral, merge, head = self.model
        stages = [net.layer2(net.layer1(net.relu(net.maxpool(net.bn1(net.conv1(normalised(images)))))))]
        stages += [middle := net.layer3(stages[0]), net.layer4(middle)]
        levels = [conv(stage) for conv, stage in zip(lateral, stages, strict=True)]
        for level in (1, 0):
            coarser = functional.interpolate(levels[level + 1], scale_factor=2.0)
            levels[level] = merge[level](torch.cat([levels[level], coarser], 1))
        return head(levels, images)


class Dinov2(Backboned):
    """A frozen DINOv2, whose tokens are joined by a few convolutions that see the image's fine detail."""

    reuse = 3  # how many steps a crop serves, since its features cost five times the step
    pyramid = (0.65, 0.9, 1.2)
    DROPOUT, SHIFT = 0.1, 0.2

    def __init__(self, classes: int, head: type[nn.Module], width: int = 256) -> None:
        super().__init__()
        self.backbone = dinov2.VisionTransformer().requires_grad_(False)
        neck = {
            "tokens": Conv(len(dinov2.BLOCKS) * dinov2.WIDTH, width),
            "detail": nn.Sequential(Conv(3, 16, 4, 4, 0), Conv(16, 32, 3, 2), Conv(32, 64, 3, 2)),
            "fine": C2f(width + 64, width, shortcut=True),
            "coarse": nn.Sequential(nn.AvgPool2d(2), C2f(width, 128, shortcut=True)),
        }
        self.model = nn.ModuleList([nn.ModuleDict(neck), heads.make(head, classes, {16: width, 32: 128})])

    def load_pretrained(self) -> None:
        dinov2_files.load_published(self.backbone)

    def frozen(self, images: Tensor) -> Tensor:
        """(B, channels, H / 16, W / 16)"""
        rows, columns = (int(side) // dinov2.STRIDE for side in images.shape[2:])
        tokens = self.backbone.patch_features(images)
        return tokens.reshape(-1, rows, columns, len(dinov2.BLOCKS) * dinov2.WIDTH).permute(0, 3, 1, 2)

    def forward(self, images: Tensor, features: Tensor) -> Any:
        if (
            self.training
        ):  # against the sim-to-real gap: photographs give features that are somewhat off those of renders
            spread = features[..., ::4, ::4].std((0, 2, 3), keepdim=True)
            shift = torch.randn_like(features[..., :1, :1]) * spread * self.SHIFT
            kept = functional.dropout(torch.ones_like(shift), self.DROPOUT)
            features = torch.addcmul(shift * kept, features, kept)
        neck, head = self.model
        fine = neck["fine"](torch.cat([neck["tokens"](features), neck["detail"](normalised(images))], 1))
        return head([fine, neck["coarse"](fine)], images)


BACKBONES: dict[str, type[Backboned]] = {"dinov2": Dinov2, "resnet18": ResNet18}
