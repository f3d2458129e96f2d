"""Ultralytics' `Detect` head on backbones from Hugging Face."""

from typing import Any

import torch
import torchvision
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from absynth_dsl.plugin import AbsynthError
from absynth_plugins.yolo import dinov2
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


class Head(Detect):
    legacy = False  # Ultralytics sets this on its own class, to suit whichever model file it read last


class Backboned(nn.Module):
    """`backbone` holds the pretrained weights, and `model` the new ones. Images are RGB from 0 to 1."""

    backbone: Any
    model: Any

    def load_pretrained(self) -> None:
        raise NotImplementedError

    def init_criterion(self) -> Any:
        return v8DetectionLoss(self)

    @staticmethod
    def normalised(images: Tensor) -> Tensor:
        mean, deviation = images.new_tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
        return (images - mean) / deviation

    @staticmethod
    def head(classes: int, width_by_stride: dict[int, int]) -> nn.Module:
        head = Head(classes, ch=list(width_by_stride.values()))
        head.stride = torch.tensor(list(width_by_stride), dtype=torch.float32)
        head.bias_init()
        # Boxes would start 15 cells wide, overlap a small part too little to be matched with it, and never learn it.
        for branch in head.cv2:
            branch[-1].bias.data = -0.5 * torch.arange(float(head.reg_max)).repeat(4)
        return head


class ResNet18(Backboned):
    """An ImageNet ResNet-18 under a light feature pyramid."""

    def __init__(self, classes: int, width: int = 96) -> None:
        super().__init__()
        self.backbone = torchvision.models.resnet18()
        del self.backbone.fc
        # The first layers cost a third of the backward pass, and have the least to learn.
        for early in (self.backbone.conv1, self.backbone.bn1, self.backbone.layer1):
            early.requires_grad_(False)
        lateral = nn.ModuleList(Conv(channels, width) for channels in (128, 256, 512))
        merge = nn.ModuleList(C2f(2 * width, width) for _ in range(2))
        self.model = nn.ModuleList([lateral, merge, self.head(classes, dict.fromkeys((8, 16, 32), width))])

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


class Dinov2(Backboned):
    """A frozen DINOv2, whose tokens are joined by a few convolutions that see the image's fine detail."""

    reuse = 3  # how many steps a crop serves, since its features cost five times the step
    pyramid = (0.65, 0.9, 1.2)
    STRIDE, BLOCKS, DROPOUT, SHIFT = 16, (6, 9, 12), 0.1, 0.2

    def __init__(self, classes: int, width: int = 256) -> None:
        super().__init__()
        self.backbone = dinov2.VisionTransformer().requires_grad_(False)
        neck = {
            "tokens": Conv(len(self.BLOCKS) * dinov2.WIDTH, width),
            "detail": nn.Sequential(Conv(3, 16, 4, 4, 0), Conv(16, 32, 3, 2), Conv(32, 64, 3, 2)),
            "fine": C2f(width + 64, width, shortcut=True),
            "coarse": nn.Sequential(nn.AvgPool2d(2), C2f(width, 128, shortcut=True)),
        }
        self.model = nn.ModuleList([nn.ModuleDict(neck), self.head(classes, {16: width, 32: 128})])

    def load_pretrained(self) -> None:
        self.backbone.load_published(hub_weights(dinov2.REPOSITORY))

    def frozen(self, images: Tensor) -> Tensor:
        """(B, channels, H / 16, W / 16). The images are shrunk so that a patch of 14 pixels spans 16 of theirs."""
        rows, columns = (int(side) // self.STRIDE for side in images.shape[2:])
        shrunk = functional.interpolate(images, (rows * dinov2.PATCH, columns * dinov2.PATCH), mode="bicubic")
        layers = self.backbone(self.normalised(shrunk))
        joined = torch.cat([functional.layer_norm(layers[n - 1][:, 1:], [dinov2.WIDTH]) for n in self.BLOCKS], 2)
        return joined.reshape(-1, rows, columns, len(self.BLOCKS) * dinov2.WIDTH).permute(0, 3, 1, 2)

    def forward(self, images: Tensor, features: Tensor) -> Any:
        if self.training:  # photographs will give features that are somewhat off those of renders
            spread = features[..., ::4, ::4].std((0, 2, 3), keepdim=True)
            features = features + torch.randn_like(features[..., :1, :1]) * spread * self.SHIFT
            features = functional.dropout2d(features, self.DROPOUT)
        neck, head = self.model
        fine = neck["fine"](torch.cat([neck["tokens"](features), neck["detail"](self.normalised(images))], 1))
        return head([fine, neck["coarse"](fine)])


BACKBONES: dict[str, type[Backboned]] = {"dinov2": Dinov2, "resnet18": ResNet18}
