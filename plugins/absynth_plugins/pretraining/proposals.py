"""What the proposal network learns: the boxes of renders, and what a `dinov2` detector sees in photographs. That
teacher learns from the same renders as it goes."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torchvision.ops import box_convert, box_iou

from absynth_plugins.nn import dinov2, hardware
from absynth_plugins.pretraining.augment import cut, uniform, windows
from absynth_plugins.pretraining.drawings import for_both
from absynth_plugins.pretraining.recipe import Recipe
from absynth_plugins.pretraining.supply import Views
from absynth_plugins.trainers.yolo import networks
from absynth_plugins.trainers.yolo.cascade.proposer import WIDTHS, Proposer
from absynth_plugins.trainers.yolo.detection.losses import criterion_of, in_float32
from absynth_plugins.trainers.yolo.library import v8DetectionLoss

ZOOM = 0.45, 1.75
LEAST_VISIBLE = 0.2
TEACHER_READY = 0.25  # of the schedule
PSEUDO_SCORE = 0.25


class ProposalLosses(nn.Module):
    def __init__(self, proposer: Proposer, device: torch.device, recipe: Recipe) -> None:
        super().__init__()
        self.recipe = recipe
        self.teacher: Any = networks.pretrained("dinov2", 1)[0].to(device)
        self.projection = nn.Conv2d(WIDTHS[1] + WIDTHS[2], len(dinov2.BLOCKS) * dinov2.WIDTH, 1)
        self._criteria = criterion_of(proposer, v8DetectionLoss), criterion_of(self.teacher)

    def forward(
        self, proposer: Proposer, images: Tensor, views: Views, photos: Tensor, done: float
    ) -> dict[str, Tensor]:
        rendered, boxes, labelled = _rendered_crops(images, views, side := self.recipe.side)
        real = _real_crops(photos, self.recipe.photos, side)
        shown, crops = (
            own.contiguous(memory_format=torch.channels_last) for own in for_both(torch.cat([rendered, real]))
        )
        taught = slice(len(rendered) - self.recipe.taught, len(rendered))
        with hardware.autocast(crops.device):
            with torch.no_grad():
                features = self.teacher.frozen(crops[taught.start :])
                guesses = self.teacher.eval()(crops[-len(real) :], features[-len(real) :])[0]
            by_teacher = self.teacher.train()(crops[taught], features[: -len(real)])
            by_student = proposer(shown)
            _, fine, coarse = (level[taught.start :] for level in by_student["feats"])
            imitation = self.projection(torch.cat([fine, functional.interpolate(coarse, scale_factor=2.0)], 1))
        losses = {
            "teacher": self._criteria[1](in_float32(by_teacher), _targets(boxes[taught], labelled[taught], side))[0]
        }
        losses["teacher"] = losses["teacher"].sum() / len(boxes[taught])
        if done > TEACHER_READY:
            pseudo_boxes, sure = _pseudo_labels(guesses.float(), boxes.shape[1], side)
            boxes, labelled = torch.cat([boxes, pseudo_boxes]), torch.cat([labelled, sure])
        by_student |= {name: by_student[name][: len(boxes)] for name in ("boxes", "scores")}
        losses["proposals"] = self._criteria[0](by_student, _targets(boxes, labelled, side))[0].sum() / len(boxes)
        centred = features.float() - features.float().mean((0, 2, 3), keepdim=True)
        losses["imitation"] = 4 * (1 - functional.cosine_similarity(imitation.float(), centred)).mean()
        return losses


def _rendered_crops(images: Tensor, views: Views, side: int) -> tuple[Tensor, Tensor, Tensor]:
    """One of each view, with its (views, instances, 4) boxes and which of them are labels. Some are transposed."""
    count = len(images)
    size = images.new_tensor(images.shape[:1:-1])
    sides = side / (ZOOM[0] * (ZOOM[1] / ZOOM[0]) ** uniform(images, (count, 1)))
    corners = (size - sides) * uniform(images, (count, 2), 0.1, 0.9)
    crops = cut(images, torch.arange(count, device=images.device), torch.cat([corners, corners + sides], 1), side)
    whole = (views["boxes"][:, :, 0] - corners.repeat(1, 2)[:, None]) * (side / sides)[:, None]
    boxes = whole.clamp(0, side)
    sizes = boxes[..., 2:] - boxes[..., :2]
    inside = sizes.prod(2) / (whole[..., 2:] - whole[..., :2]).prod(2).clamp(min=1)
    turned = slice(None, None, 5)
    crops[turned], boxes[turned] = crops[turned].mT.clone(), boxes[turned][..., [1, 0, 3, 2]]
    return crops, boxes, (views["visible"] * inside >= LEAST_VISIBLE) & (sizes.amin(2) >= 2)


def _real_crops(photos: Tensor, count: int, side: int) -> Tensor:
    """Half are mosaics of four, so that real things are seen small too."""
    quarters = windows(photos, 4 * (count // 2), side // 2, 0.4).unflatten(0, (2, 2, -1)).permute(2, 3, 0, 4, 1, 5)
    return torch.cat(
        [quarters.reshape(-1, photos.shape[1], side, side), windows(photos, count - count // 2, side, 0.6)]
    )


def _pseudo_labels(guesses: Tensor, most: int, side: int) -> tuple[Tensor, Tensor]:
    """By Fast NMS (Bolya et al., 2019)."""
    scores, order = guesses[:, 4].topk(most)
    boxes = box_convert(guesses[:, :4].mT.gather(1, order[..., None].expand(-1, -1, 4)), "cxcywh", "xyxy").clamp(
        0, side
    )
    return boxes, (scores > PSEUDO_SCORE) & (box_iou(boxes, boxes).triu(1).amax(1) < 0.5)


def _targets(boxes: Tensor, labelled: Tensor, side: int) -> dict[str, Tensor]:
    owners, rows = labelled.nonzero(as_tuple=True)
    edges = box_convert(boxes[owners, rows], "xyxy", "cxcywh") / side
    return {"batch_idx": owners.float(), "cls": 0 * owners.float(), "bboxes": edges}
