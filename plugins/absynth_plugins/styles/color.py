"""The `color` style."""

from typing import Any, Literal

from absynth_dsl.plugin import Image, Lines, Style, option

WEIGHTS = {"brightness": (0.299, 0.587, 0.114), "red": (1, 0, 0), "green": (0, 1, 0), "blue": (0, 0, 1)}


class Color(Style):
    """No drawing, but a channel of the picture itself, to stack beside lines."""

    METHOD = 1

    channel: Literal["brightness", "red", "green", "blue"] = option("brightness", "Which.")

    def __call__(self, rgb: Image) -> Lines:
        import cv2
        import numpy as np

        return cv2.transform(rgb, np.array([WEIGHTS[self.channel]], np.float32))

    def torch_form(self) -> Any:
        import torch

        mixing = torch.nn.utils.skip_init(torch.nn.Conv2d, 3, 1, 1, bias=False).requires_grad_(False)
        mixing.weight.copy_(torch.tensor(WEIGHTS[self.channel]).reshape(1, 3, 1, 1))
        return mixing
