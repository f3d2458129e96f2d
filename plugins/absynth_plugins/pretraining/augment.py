"""Augmentation of whole batches on their device. Images are (B, 3, H, W) from 0 to 1."""

import torch
from torch import Tensor
from torch.nn import functional
from torchvision.ops import roi_align

from absynth_plugins.trainers.yolo.cascade.geometry import GREY


def uniform(like: Tensor, shape: tuple[int, ...], low: float = 0, high: float = 1, chance: float = 1) -> Tensor:
    """Or 0, but for that chance."""
    values, dice = torch.rand(2, *shape, device=like.device)
    return (low + (high - low) * values) * (dice < chance)


def cut(images: Tensor, owners: Tensor, squares: Tensor, side: int, fill: float = GREY / 255) -> Tensor:
    regions = torch.cat([owners[:, None].float(), squares], 1)
    return roi_align(images - fill if fill else images, regions, side, aligned=True) + fill


def windows(photos: Tensor, count: int, side: int, least: float) -> Tensor:
    """Random squares of the photographs, of at least that fraction of their side. Half are mirrored."""
    sides = uniform(photos, (count, 1), least, 1) * photos.shape[2]
    corners = (photos.shape[2] - sides) * uniform(photos, (count, 2))
    owners = torch.randint(len(photos), (count,), device=photos.device)
    crops = cut(photos, owners, torch.cat([corners, corners + sides], 1), side, 0)
    return torch.cat([crops[::2].flip(3), crops[1::2]])


def weathered(images: Tensor, instance: Tensor, photos: Tensor) -> Tensor:
    """Darkens some instances, and lays a mirrored patch of a photograph on some and on the floor: a network that saw
    real texture only where there is no object would take it for the sign of none."""
    count, _, height, width = images.shape
    tables = [uniform(images, (count, 256), 0, 0.75, 0.25), uniform(images, (count, 256), 0, 0.7, 0.2)]
    tables[0][:, 0], tables[1][:, 0] = uniform(images, (count,), 0, 0.6, 0.1), uniform(images, (count,), 0, 1, 0.4)
    maps = torch.stack([table.gather(1, instance.flatten(1).long()) for table in tables], 1)
    darker, strength = functional.avg_pool2d(maps.view(count, 2, height, width), 3, 1, 1).split(1, 1)

    corners = uniform(images, (count, 2), 0, 0.6) * photos.shape[2]
    squares = torch.cat([corners, corners + uniform(images, (count, 1), 0.1, 0.4) * photos.shape[2]], 1)
    patches = cut(photos, torch.randint(len(photos), (count,), device=images.device), squares, 96, 0)
    patches = (patches + 0.05) / (patches.mean((1, 2, 3), keepdim=True) + 0.05)
    warp = torch.randn(count, 2, 3, device=images.device) * uniform(images, (count, 1, 1), 1, 4)
    grid = functional.affine_grid(warp, [count, 3, height, width], align_corners=False)
    texture = functional.grid_sample(patches, grid, padding_mode="reflection", align_corners=False)
    return (images * (1 - darker) * (1 + strength * (texture - 1))).clamp(0, 1)


def _blurred(images: Tensor, side: int) -> Tensor:
    padded = functional.pad(images, [side // 2] * 4, "replicate")
    return functional.conv2d(padded, images.new_full((3, 1, side, side), 1 / side**2), groups=3)


def photographed(images: Tensor) -> Tensor:
    """As another camera would give them."""
    each = len(images), 1, 1, 1
    gains = (uniform(images, each, -0.5, 0.5) + uniform(images, (len(images), 3, 1, 1), -0.12, 0.12)).exp()
    images = (images.clamp(min=1e-4) ** uniform(images, each, -0.4, 0.4).exp() * gains).clamp(max=1)
    images = images.lerp(images.mean(1, keepdim=True), uniform(images, each, -0.5, 1.3, 0.5).clamp(max=1))
    images = images.lerp(images.mean((1, 2, 3), keepdim=True), uniform(images, each, -0.3, 0.45, 0.4))
    blurred = _blurred(images, 3)
    wide = _blurred(blurred, 5)
    images = images.lerp(blurred, uniform(images, each, -1.2, 1, 0.6)).lerp(wide, uniform(images, each, -0.5, 1, 0.2))
    images = images + torch.randn_like(images) * uniform(images, each, 0, 0.03, 0.35)
    return images.clamp(0, 1)
