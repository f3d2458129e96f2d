"""Platt scaling: from a network's score to the probability that a part is there."""

from collections.abc import Callable

import numpy as np
import torch
from scipy.optimize import minimize
from torch import Tensor
from torchvision.ops import box_iou

from absynth_dsl.plugin import Array, Image, Instances, Training

MOST_VIEWS, ENOUGH_LABELS = 24, 250
LEAST_SCORE, MATCH_IOU = 0.02, 0.5
PRIOR = 2  # the weight that holds it near no change, where there are few detections


def logit(scores: Tensor) -> Tensor:
    scores = scores.clamp(1e-7, 1 - 1e-3)
    return (scores / (1 - scores)).log()


def fit(predict: Callable[[Image], Instances], training: Training) -> tuple[float, float]:
    """The slope and the offset of the logit, from freshly augmented training views."""
    rng = np.random.default_rng([training.seed, 2])
    logits, right, labels = [torch.empty(0)], [torch.empty(0)], 0
    for index in rng.permutation(len(training.examples))[: min(MOST_VIEWS, len(training.examples) // 10)]:
        drawn = training.examples[index].in_epoch(0).sample(rng)
        found = predict(drawn.image)
        found = found.select(np.argsort(-found.scores)[: np.count_nonzero(found.scores >= LEAST_SCORE)])
        near = box_iou(torch.from_numpy(found.boxes), torch.from_numpy(drawn.boxes).float()) >= MATCH_IOU
        right.append((near & (near.cumsum(0) == 1)).any(1).float())
        logits.append(logit(torch.from_numpy(found.scores)))
        if (labels := labels + len(drawn.boxes)) >= ENOUGH_LABELS:
            break
    x, y = torch.cat(logits).double().numpy(), torch.cat(right).double().numpy()

    def loss(line: Array) -> float:
        z = line[0] * x + line[1]
        return float((np.logaddexp(0, z) - y * z).sum() + PRIOR * ((line - [1, 0]) ** 2).sum() / 2)

    slope, offset = minimize(loss, [1, 0], bounds=[(0.5, 3), (-4, 4)]).x.tolist()
    return slope, offset
