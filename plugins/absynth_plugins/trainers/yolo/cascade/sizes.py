"""What a part's size in the picture says of its class, where the lens and the distance are those of the renders. A crop
hides that size, since all are brought to one."""

import torch
from torch import Tensor, nn

DEGREES = 5  # of freedom of Student's t
MOST_EVIDENCE = 3.5  # in nats, so that a clear shape overrules a picture that was cropped
LEAST_DEVIATION = 0.03


def log_lengths(boxes: Tensor, windows: Tensor) -> Tensor:
    """(N, 1): of (N, 4) boxes in their windows, whose (N, 1) sides are fractions of the picture's length."""
    return ((boxes[:, 2:] - boxes[:, :2]).amax(1, keepdim=True).clamp(min=0.05) * windows).log()


class Sizes(nn.Module):
    """A linear model of the log length: each class has a mean, and the features tell what the pose adds to it."""

    deviation: Tensor

    def __init__(self, width: int, classes: int) -> None:
        super().__init__()
        self.expected = nn.Linear(width, classes).requires_grad_(False)
        for parameter in self.expected.parameters():
            nn.init.zeros_(parameter)
        self.register_buffer("deviation", torch.ones(1, classes))

    def fit(self, features: Tensor, classes: Tensor, lengths: Tensor, ridge: float) -> None:
        members = nn.functional.one_hot(classes, self.expected.out_features).to(features)
        counts = members.sum(0)[:, None].clamp(min=1)
        both = torch.cat([features, lengths], 1)
        means = members.T @ both / counts
        x, y = (both - means[classes]).split(features.shape[1], 1)
        gram = x.T @ x
        weights = torch.linalg.solve(gram + (ridge * gram.diagonal().mean() + 1e-6) * torch.eye(len(gram)), x.T @ y)
        self.expected.weight.copy_(weights.T.expand_as(self.expected.weight))
        self.expected.bias.copy_(means[:, -1] - means[:, :-1] @ weights[:, 0])
        self.deviation.copy_((members.T @ (y - x @ weights).square() / counts).sqrt().T.clamp(min=LEAST_DEVIATION))

    def forward(self, features: Tensor, lengths: Tensor) -> Tensor:
        """(N, classes), to add to the logits."""
        errors = (lengths - self.expected(features)) / self.deviation
        return -((DEGREES + 1) / 2 * (1 + errors * errors / DEGREES).log()).clamp(max=MOST_EVIDENCE)
