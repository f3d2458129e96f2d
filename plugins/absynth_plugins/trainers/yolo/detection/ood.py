"""Out-of-distribution rescoring, by the Mahalanobis distance of a box's frozen features (Lee et al., 2018).

The head has seen no real clutter, so what it says of a book or a face is chance. The frozen features have.
"""

from dataclasses import dataclass
from pathlib import Path

import torch
from safetensors.torch import load_file, save
from torch import Tensor
from torch.nn import functional
from torchvision.ops import box_convert

from absynth_dsl.plugin import files
from absynth_plugins.nn import resampling
from absynth_plugins.nn.internals import size_of

FILE = "novelty.safetensors"
LEAST_BOXES = 2000  # with fewer, any new view would look strange
SHRINKAGE = 0.1  # of the mean variance, added in every direction
USUAL, STEEPNESS = 1.25, 6  # renders lie at a distance of 1, photographs of the parts up to 1.4, and most else past 1.6
LEAST_ODDS = 0.2  # so that a sure detection outlasts any sim-to-real gap


def middles(features: Tensor, boxes: Tensor) -> Tensor:
    """(N, C): the mean of (C, H, W) features over the middle half of each box. Its edges are in cells."""
    centres, halves = (boxes[:, :2] + boxes[:, 2:]) / 2, (boxes[:, 2:] - boxes[:, :2]).clamp(min=0.1) / 4
    height, width = size_of(features[None]).unbind()
    rows = resampling.box_weights(centres[:, 1:], halves[:, 1:], resampling.count(height).to(boxes.device))
    columns = resampling.box_weights(centres[:, :1], halves[:, :1], resampling.count(width).to(boxes.device))
    return (rows[:, :, None] * columns[:, None]).flatten(1) @ features.flatten(1).T


def moments_of(features: Tensor, targets: dict[str, Tensor]) -> Tensor:
    """Of a batch's boxes: the sum of [x, 1]^T [x, 1], which holds their count, their mean and their covariance."""
    boxes = box_convert(targets["bboxes"], "cxcywh", "xyxy") * features.shape[3]
    own = [middles(crop, boxes[targets["batch_idx"] == n].to(crop.device)) for n, crop in enumerate(features)]
    vectors = torch.cat(own).to("cpu" if features.is_mps else features.device)  # Apple's GPUs have no doubles
    vectors = functional.pad(vectors.double(), (0, 1), value=1)
    return vectors.T @ vectors


@dataclass(frozen=True)
class Inliers:
    """The distribution of the features in the training boxes."""

    mean: Tensor
    whitening: Tensor

    @classmethod
    def fit(cls, moments: Tensor, distinct: float) -> "Inliers | None":
        """`distinct` is how many of the boxes are no repeats."""
        if distinct < LEAST_BOXES:
            return None
        moments = moments.cpu() / moments[-1, -1].item()
        mean = moments[-1, :-1]
        variances, directions = torch.linalg.eigh(moments[:-1, :-1] - mean.outer(mean))
        shrunk = variances + SHRINKAGE * variances.mean()
        seen = (variances / shrunk).sum()  # the mean squared distance of those boxes; new ones lie a little further
        whitening = directions * ((1 - seen / distinct).clamp(min=0.5) / seen / shrunk).sqrt()
        return cls(mean.float(), whitening.float().contiguous())

    def save(self, folder: Path) -> None:
        files.write(folder / FILE, save(vars(self)))

    @classmethod
    def load(cls, folder: Path) -> "Inliers | None":
        return cls(**load_file(folder / FILE)) if (folder / FILE).exists() else None

    def distances(self, features: Tensor, boxes: Tensor) -> Tensor:
        """(N, 1)"""
        whitened = (middles(features, boxes.to(features.device)).cpu() - self.mean[None]) @ self.whitening
        return (whitened * whitened).sum(1, keepdim=True).sqrt()


def rescored(scores: Tensor, distances: Tensor) -> Tensor:
    kept = scores * ((distances / USUAL).clamp(min=1) ** -STEEPNESS).clamp(min=LEAST_ODDS)
    return kept / (kept + 1 - scores)
