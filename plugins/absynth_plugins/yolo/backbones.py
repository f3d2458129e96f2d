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
    def head(classes: int, width_by_stride: dict[int, int]) -> nn.Module:
        head = Detect(classes, ch=list(width_by_stride.values()))
        head.stride = torch.tensor(list(width_by_stride), dtype=torch.float32)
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
    """DINOv2's tokens at a stride of 16, joined at a stride of 8 by a few convolutions that see the fine detail."""

    lr, backbone_lr_share = 3e-3, 0.02
    depth, frozen_blocks, taps, reuse = 12, 12, (6, 9, 12), 4
    width, fine_width, detail = 192, 96, True

    def __init__(self, classes: int) -> None:
        super().__init__()
        self.backbone = dinov2.VisionTransformer(self.depth).requires_grad_(False)
        self.backbone.blocks[self.frozen_blocks :].requires_grad_(True)
        width, fine = self.width, self.fine_width
        neck = {
            "tokens": nn.Sequential(Conv(len(self.taps) * dinov2.WIDTH, width), C2f(width, width, shortcut=True)),
            "detail": nn.Sequential(Conv(3, 16, 4, 4, 0), Conv(16, 32, 3, 2)),
            "up": nn.Sequential(nn.Conv2d(width, 4 * 64, 1), nn.PixelShuffle(2)),
            "fine": C2f(64 + 32, fine),
            "coarse": Conv(width, fine, 3, 2),
        }
        self.model = nn.ModuleList([nn.ModuleDict(neck), self.head(classes, {8: fine, 16: width, 32: fine})])

    def load_pretrained(self) -> None:
        self.backbone.load_published(hub_weights(dinov2.REPOSITORY))

    def frozen(self, images: Tensor) -> Tensor:
        """(B, layers, tokens, width): all that the rest needs of the blocks that do not learn."""
        size = [side // 16 * dinov2.PATCH for side in images.shape[2:]]
        tokens = self.backbone.embed(self.normalised(functional.interpolate(images, size, mode="bicubic")))
        kept = []
        for number, block in enumerate(self.backbone.blocks[: self.frozen_blocks], 1):
            tokens = block(tokens)
            if number in self.taps and number < self.frozen_blocks:
                kept.append(tokens)
        return torch.stack([*kept, tokens], 1)

    def features(self, images: Tensor, frozen: Tensor | None = None) -> Tensor:
        """(B, channels, H / 16, W / 16)"""
        *layers, tokens = (self.frozen(images) if frozen is None else frozen).unbind(1)
        layers += [tokens] if self.frozen_blocks in self.taps else []
        for number, block in enumerate(self.backbone.blocks[self.frozen_blocks :], self.frozen_blocks + 1):
            tokens = block(tokens)
            layers += [tokens] if number in self.taps else []
        joined = torch.cat([functional.layer_norm(layer[:, 1:], [dinov2.WIDTH]) for layer in layers], 2)
        return joined.unflatten(1, (images.shape[2] // 16, -1)).permute(0, 3, 1, 2)

    tile, tile_step = 0, 8

    def tiled(self, images):
        T = self.tile
        H, W = images.shape[2] // 16, images.shape[3] // 16
        th, tw = min(T, H), min(T, W)
        ys, xs = (torch.linspace(0, n - t, -(-(n - t) // self.tile_step) + 1).round().int().tolist() for n, t in ((H, th), (W, tw)))
        spots = [(y, x) for y in ys for x in xs]
        f = self.features(torch.cat([images[:, :, 16 * y : 16 * (y + th), 16 * x : 16 * (x + tw)] for y, x in spots]))
        w = (torch.hann_window(th + 2, False)[1:-1, None] * torch.hann_window(tw + 2, False)[1:-1]).to(f.device)
        out, tot = f.new_zeros(1, f.shape[1], H, W), f.new_zeros(H, W)
        for (y, x), g in zip(spots, f):
            out[0, :, y : y + th, x : x + tw] += g * w
            tot[y : y + th, x : x + tw] += w
        return out / tot

    def forward(self, images: Tensor, frozen: Tensor | None = None) -> Any:
        neck, head = self.model
        middle = neck["tokens"](self.tiled(images) if self.tile and not self.training else self.features(images, frozen))
        fine = neck["fine"](torch.cat([neck["up"](middle), neck["detail"](self.normalised(images) * self.detail)], 1))
        return head([fine, middle, neck["coarse"](middle)])


BACKBONES: dict[str, type[Backboned]] = {"dinov2": Dinov2, "resnet18": ResNet18}
