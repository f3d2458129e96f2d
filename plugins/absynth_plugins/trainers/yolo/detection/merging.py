"""From the candidates of each scale to one set of detections: NMS, box voting, and the mean confidence."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import batched_nms, box_iou

from absynth_dsl.plugin import Instances
from absynth_plugins.trainers.yolo.detection.settings import Settings

LIKELY = 0.1
NMS_IOU = 0.6  # boxes of one class with a greater IoU are one object
USUAL = 1.5  # deviations of length, within which all scales count alike; trusting one alone adds false positives


class Merged(NamedTuple):
    detections: Instances
    votes: Tensor  # (detections, candidates): the weight of each candidate in each detection
    scale_of: Tensor  # (candidates,)
    scale_weights: Tensor  # (detections, scales)


def best(scores: Tensor, counts: tuple[int, int]) -> Tensor:
    """Indices into sorted scores: the first so many, and up to the second count those that are likely."""
    scores = scores[: counts[1]]
    return ((torch.ones_like(scores).cumsum(0) <= counts[0]) | (scores >= LIKELY)).nonzero()[:, 0]


def merge(by_scale: Sequence[Instances], settings: Settings, counts: tuple[int, int]) -> Merged:
    boxes, scores, classes = (
        torch.cat([getattr(own, name) for own in by_scale]) for name in ("boxes", "scores", "classes")
    )
    scale_of = torch.cat([torch.full_like(own.classes, number) for number, own in enumerate(by_scale)])
    kept = batched_nms(boxes, scores, classes, NMS_IOU)
    kept = kept[best(scores[kept], counts)]

    alike = (box_iou(boxes[kept], boxes) > NMS_IOU) & (classes[kept][:, None] == classes)
    support = (alike & (alike.long().cumsum(0) == 1)) * scores  # each votes once, or it would lift a duplicate too
    trust = _trust(boxes[kept], classes[kept], settings)
    votes = support**2 * trust[:, scale_of]
    votes = votes / votes.sum(1, keepdim=True).clamp(min=1e-30)
    merged = votes @ boxes

    # A true part is found at every scale at which it fits into a training crop, so its confidence is their mean.
    at_scale = torch.stack([(support * (scale_of == number)).amax(1) for number in range(len(by_scale))], 1)
    scales = torch.tensor(settings.scales)
    weights = trust * ((_lengths(merged) * scales <= settings.crop) | (scales == min(settings.scales)))
    weights = weights / weights.sum(1, keepdim=True)
    return Merged(Instances(merged, classes[kept], scores=(at_scale * weights).sum(1)), votes, scale_of, weights)


def _trust(boxes: Tensor, classes: Tensor, settings: Settings) -> Tensor:
    """(boxes, scales): a network knows a part best at the lengths that it had in training."""
    mean, deviation = torch.tensor(settings.log_lengths or [[0, math.inf]] * settings.classes)[classes].T
    seen = (_lengths(boxes) * torch.tensor(settings.scales)).clamp(min=1).log()
    z_scores = ((seen - mean[:, None]) / deviation[:, None]).abs().clamp(min=USUAL)
    return (-0.5 * z_scores**2).softmax(1) + 1e-6


def _lengths(boxes: Tensor) -> Tensor:
    return (boxes[:, 2:] - boxes[:, :2]).amax(1, keepdim=True)
