"""The `canny` style."""

from typing import Any

from absynth_dsl.plugin import Image, Lines, Style, option


class Canny(Style):
    """Edges by Canny's method, from the strongest colour channel: dark lines on white."""

    METHOD = 1

    low: float = option(30, "Gradient below which no line is drawn.", ge=0)
    high: float = option(90, "Gradient above which a line always starts.", ge=0)
    blur: float = option(0.8, "Gaussian sigma in pixels, against noise.", ge=0, le=20)

    @property
    def _blur_side(self) -> int:
        return 2 * round(1.5 * self.blur) + 1

    def torch_form(self) -> Any:
        from absynth_plugins.styles.canny.torch_form import CannyForm

        return CannyForm(self.low, self.high, self.blur, self._blur_side)

    def __call__(self, rgb: Image) -> Lines:
        import cv2

        from absynth_dsl.plugin import images
        from absynth_plugins.styles.canny.gradient import strongest

        if self.blur:
            rgb = cv2.GaussianBlur(rgb, (self._blur_side,) * 2, self.blur)
        bordered = cv2.copyMakeBorder(images.as_rgb(rgb), 1, 1, 1, 1, cv2.BORDER_REPLICATE)
        return ~cv2.Canny(*strongest(bordered), self.low, self.high)
