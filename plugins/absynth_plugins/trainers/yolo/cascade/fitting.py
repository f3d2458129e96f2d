"""Fitting a cascade's head, and a segmenter's masks, to stored samples."""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn import functional

from absynth_plugins.nn import hardware
from absynth_plugins.nn.optimizer import make_optimizers, set_rates, trapezoid
from absynth_plugins.nn.schedule import Budget, Schedule
from absynth_plugins.trainers.yolo.cascade.graphs import Trained
from absynth_plugins.trainers.yolo.cascade.head import WIDTH, Head, boxes_of
from absynth_plugins.trainers.yolo.cascade.samples import Samples
from absynth_plugins.trainers.yolo.cascade.sizes import log_lengths
from absynth_plugins.trainers.yolo.detection import ood

BATCH, PASSES, LEAST_STEPS, LR = 512, 24, 100, 0.002
MASK_BATCH, MASK_PASSES, MASK_LR, MASK_TIME = 32, 3, 0.0003, 0.3
DROPOUT, NOISE = 0.4, 1
SHRINKAGE = 0.5  # of the mean variance within a class, added in every direction
NO_PART, PART = 0.35, 0.65  # overlaps, between which the target of the score rises


def fit(trained: Trained, samples: Samples, seconds: float, report: Callable[[int, int], None], fresh: bool) -> None:
    samples = {name: own.to(trained.head.mean.device) for name, own in samples.items()}
    if "masks" in samples:

        def mask_loss(rows: Tensor) -> Tensor:
            crops = samples["crops"][rows].permute(0, 3, 1, 2) / 255
            logits = trained.refiner.mask(samples["tokens"][rows].float(), crops).float()
            return functional.binary_cross_entropy_with_logits(logits, samples["masks"][rows] / 255)

        budget = Budget(MASK_PASSES * len(samples["masks"]), seconds * MASK_TIME)
        _descend(trained.refiner.mask, mask_loss, len(samples["masks"]), MASK_BATCH, MASK_LR, budget, lambda *_: None)
        seconds *= 1 - MASK_TIME
    fit_head(trained.head, samples, seconds, report, fresh)


def fit_head(
    head: Head, samples: Samples, seconds: float, report: Callable[[int, int], None], fresh: bool = True
) -> None:
    """One that is not `fresh` keeps the standardisation that its weights were learned for."""
    if fresh:
        some = samples["descriptors"][:20_000, :WIDTH].float()
        head.mean.copy_(some.mean(0))
        head.deviation.copy_(some.std(0, correction=0) + 0.01)
    _fit_gaussians(head, samples)
    if head.sizes:
        rows = (samples["overlaps"] > PART).nonzero()[:30_000, 0]
        descriptors, classes, windows = (samples[name][rows].cpu() for name in ("descriptors", "classes", "windows"))
        lengths = log_lengths(boxes_of(descriptors.float())[1], windows)
        head.sizes.fit(descriptors[:, :WIDTH].float(), classes, lengths, SHRINKAGE)

    def loss(rows: Tensor) -> Tensor:
        descriptors, overlaps = samples["descriptors"][rows].float(), samples["overlaps"][rows]
        inputs = head.standardised(descriptors)
        inputs = functional.dropout(inputs + NOISE * torch.randn_like(inputs), DROPOUT)
        boxes, part, classes = head.logits(inputs, descriptors)
        there = ((overlaps - NO_PART) / (PART - NO_PART)).clamp(0, 1)
        naming = functional.cross_entropy(classes, samples["classes"][rows], reduction="none", label_smoothing=0.02)
        misfit = (boxes - samples["boxes"][rows]).abs().mean(1)
        return functional.binary_cross_entropy_with_logits(part[:, 0], there) + (there * (naming + 10 * misfit)).mean()

    count = len(samples["classes"])
    _descend(head, loss, count, BATCH, LR, Budget(max(PASSES * count, LEAST_STEPS * BATCH), seconds), report)


def _fit_gaussians(head: Head, samples: Samples) -> None:
    """One for all parts, against what is out of distribution; and one for each class, for linear discriminant analysis,
    which overfits less than the perceptron. Both need many samples."""
    rows = (samples["overlaps"] > PART).nonzero()[:, 0]
    moments = torch.zeros(WIDTH + 1, WIDTH + 1, dtype=torch.double)
    sums = torch.zeros(head.classes.out_features, WIDTH + 1, dtype=torch.double)
    for some in rows.split(4096):
        vectors = functional.pad(samples["descriptors"][some, :WIDTH].cpu().double(), (0, 1), value=1)
        moments += vectors.T @ vectors
        sums.index_add_(0, samples["classes"][some].cpu(), vectors)
    if not (inliers := ood.Inliers.fit(moments, len(rows))):
        return
    head.inlier_mean.copy_(inliers.mean)
    head.whitening.copy_(inliers.whitening)
    means = sums[:, :-1] / sums[:, -1:].clamp(min=1)
    within = (moments[:-1, :-1] - means.T @ sums[:, :-1]) / len(rows)
    weights = torch.linalg.solve(within + SHRINKAGE * within.diagonal().mean() * torch.eye(WIDTH), means.T).T
    head.discriminant.weight.copy_(weights)
    head.discriminant.bias.copy_(-(weights * means).sum(1) / 2)


def _descend(
    network: nn.Module,
    loss_of: Callable[[Tensor], Tensor],
    count: int,
    batch: int,
    lr: float,
    budget: Budget,
    report: Callable[[int, int], None],
) -> None:
    device = next(network.parameters()).device
    optimizers = make_optimizers(network, lr, "")
    schedule = Schedule(budget, batch, report)
    while schedule.done < 1:
        set_rates(optimizers, trapezoid(schedule.done))
        with hardware.autocast(device):
            loss = loss_of(torch.randint(count, (min(batch, count),), device=device))
        network.zero_grad()
        loss.backward()
        for optimizer in optimizers:
            optimizer.step()
        schedule.advance(loss.item())
