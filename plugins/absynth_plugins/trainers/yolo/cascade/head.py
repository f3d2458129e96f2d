"""What a cascade learns of the user's parts from each crop's descriptor: whether it shows one, which, and its box."""

import torch
from torch import Tensor, nn

from absynth_plugins.trainers.yolo.cascade.refiner import LAYOUT, POOLED, Refined
from absynth_plugins.trainers.yolo.cascade.sizes import Sizes, log_lengths

WIDTH, HIDDEN = POOLED + LAYOUT, 512
DISCRIMINANT = 0.4  # its weight in the classes' logits, beside the perceptron's
# A score's logit gains with the logarithms of the proposal's score and of the best class's, and loses with that of the
# Mahalanobis distance: renders lie at 1, photographs of the parts up to 1.2, and most else past 1.3.
OFFSET, PROPOSED, NAMED = 2.8, 0.3, 1.5
USUAL, STEEPNESS, MOST_LOST = 1.04, 35, 12


def descriptor(refined: Refined, extents: Tensor) -> Tensor:
    """(N, WIDTH + 12): the features, and three boxes: the visible, the amodal and the proposed one."""
    columns = refined.pooled, refined.layout, refined.boxes, -extents / 2, extents / 2
    return torch.cat([own.float() for own in columns], 1)


def boxes_of(descriptors: Tensor) -> tuple[Tensor, ...]:
    return descriptors[:, WIDTH : WIDTH + 12].split(4, 1)


class Head(nn.Module):
    mean: Tensor
    deviation: Tensor
    inlier_mean: Tensor
    whitening: Tensor

    def __init__(self, classes: int, true_size: bool = False) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(1, WIDTH))
        self.register_buffer("deviation", torch.ones(1, WIDTH))
        self.register_buffer("inlier_mean", torch.zeros(1, WIDTH))
        self.register_buffer("whitening", torch.zeros(WIDTH, WIDTH))
        self.discriminant = nn.Linear(WIDTH, classes).requires_grad_(False)
        self.hidden = nn.Sequential(nn.Linear(WIDTH, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, HIDDEN), nn.ReLU())
        self.classes, self.part, self.shift = (nn.Linear(HIDDEN, count) for count in (classes, 1, 4))
        for parameter in *self.shift.parameters(), *self.discriminant.parameters():
            nn.init.zeros_(parameter)
        self.blend = nn.Parameter(torch.zeros(3))
        self.sizes = Sizes(WIDTH, classes) if true_size else None

    def standardised(self, descriptors: Tensor) -> Tensor:
        return (descriptors[:, :WIDTH] - self.mean) / self.deviation

    def logits(self, inputs: Tensor, descriptors: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """The box, and the logits of a part and of each class."""
        hidden = self.hidden(inputs)
        weights = (10 * self.blend).softmax(0)
        box = 0.03 * self.shift(hidden).float()
        for weight, own in zip(weights, boxes_of(descriptors), strict=True):
            box = box + weight * own
        return box, self.part(hidden).float(), self.classes(hidden).float()

    def forward(self, descriptors: Tensor, proposals: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """`proposals` (N, 2) has each one's score, and its window's side as a fraction of the picture's length."""
        proposed, windows = proposals.split(1, 1)
        box, part, classes = self.logits(self.standardised(descriptors), descriptors)
        features = descriptors[:, :WIDTH]
        classes = (1 - DISCRIMINANT) * classes + DISCRIMINANT * self.discriminant(features)
        if self.sizes:
            classes = classes + self.sizes(features, log_lengths(boxes_of(descriptors)[1], windows))
        classes = classes.softmax(1)
        whitened = (features - self.inlier_mean) @ self.whitening
        squared = (whitened * whitened).sum(1, keepdim=True)
        lost = (STEEPNESS / 2 * (squared / USUAL**2).clamp(min=1).log()).clamp(max=MOST_LOST)
        gained = PROPOSED * proposed.clamp(min=1e-3).log() + NAMED * classes.amax(1, keepdim=True).log()
        return box, (part + gained - lost + OFFSET).sigmoid(), classes
