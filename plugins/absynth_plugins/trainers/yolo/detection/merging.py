"""From the candidates of each scale to one detection for each object: class-agnostic NMS, box voting, and the mean
score. `Limits` says whether shapes may depend on the picture, which in a plain graph they may not."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor
from torchvision.ops import nms

from absynth_dsl.plugin import Instances
from absynth_plugins.trainers.yolo.detection.settings import Settings

LIKELY = 0.1
NMS_IOU = 0.6  # boxes with a greater IoU are one object
NMS_ROUNDS = 8  # of Cluster-NMS, which is exact for chains of overlapping boxes up to that length
USUAL = 1.5  # deviations of length, within which all scales count alike; trusting one alone adds false positives


class Limits(NamedTuple):
    """The best so many are taken, and up to `most` those that are likely. With no `most`, shapes are fixed."""

    least: int
    most: int | None = None

    def best(self, scores: Tensor) -> Tensor:
        """Their indices, best first."""
        if self.most is None:  # OpenCV cannot take all
            return scores[None].topk(min(self.least, int(scores.shape[0]) - 1)).indices.reshape(-1)
        scores, order = (own[: self.most] for own in scores.sort(descending=True))
        return order[((torch.ones_like(scores).cumsum(0) <= self.least) | (scores >= LIKELY)).nonzero()[:, 0]]


class Merged(NamedTuple):
    detections: Instances  # with no `classes` yet, and (detections, 1) scores
    votes: Tensor  # (detections, candidates): the weight of each candidate in each detection
    scale_weights: Tensor  # (detections, scales)


def merge(by_scale: Sequence[Instances], settings: Settings, limits: Limits) -> Merged:
    """The candidates' `scores` are (N, 1)."""
    boxes, scores, shares = (
        torch.cat([getattr(own, name) for own in by_scale]) for name in ("boxes", "scores", "class_scores")
    )
    ones = torch.eye(len(by_scale))
    of_scale = torch.cat([torch.ones_like(own.scores) * ones[n : n + 1] for n, own in enumerate(by_scale)]).T
    kept = _cluster_nms(boxes, scores, limits) if limits.most is None else _greedy_nms(boxes, scores[:, 0], limits)

    alike = _overlap(boxes[kept], boxes)
    claims = alike.cumsum(0) if limits.most else torch.ones(len(kept), len(kept)).tril() @ alike  # TensorRT would loop
    support = alike * (claims < 1.5).float() * scores.T  # each votes once, or it would lift a duplicate too
    trust = _trust(boxes[kept], shares[kept], settings)
    votes = support * support * (trust @ of_scale)
    votes = votes / votes.sum(1, keepdim=True).clamp(min=1e-30)
    merged = votes @ boxes

    # A true part is found at every scale at which it fits into a training crop, so its score is their mean.
    at_scale = torch.cat([(support * of_scale[n : n + 1]).amax(1, keepdim=True) for n in range(len(by_scale))], 1)
    scales = torch.tensor([[scale * (scale > min(settings.scales)) for scale in settings.scales]])
    weights = trust * (_lengths(merged) * scales < settings.crop).float()
    weights = weights / weights.sum(1, keepdim=True)
    mean = (at_scale.clamp(max=1) * weights).sum(1, keepdim=True)
    return Merged(Instances(merged, None, scores=mean, class_scores=votes @ shares), votes, weights)


def _greedy_nms(boxes: Tensor, scores: Tensor, limits: Limits) -> Tensor:
    kept = nms(boxes, scores, NMS_IOU)
    return kept[limits.best(scores[kept])]


def _cluster_nms(boxes: Tensor, scores: Tensor, limits: Limits) -> Tensor:
    """That of Zheng et al. (2020). Suppressed boxes fill the last rows, where they get no votes."""
    order = torch.arange(int(scores.shape[0])).float()[:, None]
    earlier = (order < order.T).float()  # which wins a tie
    better = (scores > scores.T).float()
    suppresses = _overlap(boxes, boxes) * (better + earlier * (1 - better - better.T))
    kept = torch.ones(1, int(scores.shape[0]))
    for _ in range(NMS_ROUNDS):
        kept = (kept @ suppresses < 0.5).float()
    return limits.best((kept * scores.T).reshape(-1))


def _overlap(some: Tensor, others: Tensor) -> Tensor:
    """(some, others): 1 where their IoU is above `NMS_IOU`."""
    (left, top, right, bottom), (x0, y0, x1, y1) = some.split(1, 1), others.T.split(1, 0)
    shared = (right.minimum(x1) - left.maximum(x0)).relu() * (bottom.minimum(y1) - top.maximum(y0)).relu()
    return (shared * (1 + 1 / NMS_IOU) > (right - left) * (bottom - top) + (x1 - x0) * (y1 - y0)).float()


def _trust(boxes: Tensor, class_scores: Tensor, settings: Settings) -> Tensor:
    """(boxes, scales): a network knows a part best at the lengths that it had in training."""
    known = torch.tensor(settings.log_lengths or [[0, 1e3]] * settings.classes)
    mean, deviation = (class_scores @ known).split(1, 1)
    seen = (_lengths(boxes) * torch.tensor([settings.scales], dtype=torch.float32)).clamp(min=1).log()
    z_scores = ((seen - mean) / deviation.clamp(min=1e-3)).abs().clamp(min=USUAL)
    return (-0.5 * z_scores * z_scores).softmax(1) + 1e-6


def _lengths(boxes: Tensor) -> Tensor:
    return (boxes[:, 2:] - boxes[:, :2]).amax(1, keepdim=True)
