"""The `sobel` style."""

from typing import Any

from absynth_dsl.plugin import Image, Lines, Style, option


class Sobel(Style):
    """The size of the gradient in the strongest colour channel: soft dark lines on white."""

    METHOD = 1

    black: float = option(40, "The slope, in grey levels a pixel, that is drawn black.", gt=0)

    def __call__(self, rgb: Image) -> Lines:
        import cv2

        x, y = (cv2.Sobel(rgb, cv2.CV_32F, *order, borderType=cv2.BORDER_REPLICATE) for order in ((1, 0), (0, 1)))
        red, green, blue = cv2.split(cv2.magnitude(x, y))
        return ~cv2.convertScaleAbs(cv2.max(red, cv2.max(green, blue)), alpha=255 / 8 / self.black)

    def torch_form(self) -> Any:
        import torch
        from torch.nn import functional

        black = self.black
        along_x = torch.outer(torch.tensor([1.0, 2, 1]), torch.tensor([-1.0, 0, 1]))

        class Form(torch.nn.Module):
            def forward(self, rgb: torch.Tensor) -> torch.Tensor:
                channels = functional.pad(rgb, (1, 1, 1, 1), "replicate").transpose(0, 1)
                slopes = functional.conv2d(channels, torch.stack([along_x, along_x.T])[:, None])
                return 1 - ((slopes**2).sum(1, keepdim=True).amax(0, keepdim=True).sqrt() * 255 / 8 / black).clamp(
                    max=1
                )

        return Form()
