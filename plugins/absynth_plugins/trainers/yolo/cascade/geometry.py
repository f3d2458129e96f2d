"""Between an image's pixels and those of a crop. It takes arrays and tensors alike."""

from typing import Any

import numpy as np

SIDE = 112  # of a crop, in pixels
CONTEXT = 1.25  # the side of a crop's window over the longer side of its box
GREY = 114  # beyond the image's edge


def windows(boxes: Any) -> tuple[Any, Any]:
    """The square around each box, in whole pixels; and the box's width and height as fractions of its side."""
    sizes = boxes[:, 2:] - boxes[:, :2]
    longer = sizes[:, :1].clip(min=sizes[:, 1:])
    side = (CONTEXT * longer).round().clip(min=4)
    corners = ((boxes[:, :2] + boxes[:, 2:] - side) / 2).round()
    return _beside(corners, corners + side), sizes / side


def _beside(left: Any, right: Any) -> Any:
    if isinstance(left, np.ndarray):
        return np.hstack([left, right])
    import torch

    return torch.cat([left, right], 1)


def sides(squares: Any) -> Any:
    return squares[:, 2:3] - squares[:, :1]


def in_window(boxes: Any, squares: Any) -> Any:
    """From -0.5 to 0.5 across the window."""
    return (boxes - squares[:, [0, 1, 0, 1]]) / sides(squares) - 0.5


def in_image(boxes: Any, squares: Any) -> Any:
    return (boxes + 0.5) * sides(squares) + squares[:, [0, 1, 0, 1]]
