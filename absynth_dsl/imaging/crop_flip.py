"""Cropping, flipping and resizing a view, with every pass, label and the camera."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from absynth_dsl.core import PIXEL_PASSES, Array, Camera, Frame, Image, Label, Pose, Record, Rect
from absynth_dsl.imaging import images, masks
from absynth_dsl.imaging.crops import cut


class CropFlip(Record):
    """The `window` is cut out, brought to `size`, and mirrored. Without resizing, the labels stay exact."""

    window: Rect
    size: tuple[int, int]
    mirror: tuple[bool, bool] = (False, False)  # left to right, and top to bottom

    @property
    def _signs(self) -> Array:
        return np.where([*self.mirror, False], -1, 1)

    @property
    def _factors(self) -> Array:
        return np.divide(self.size, self.window[2:])

    def image(self, image: Image) -> Image:
        return self._mirrored(images.resize(cut(image, self.window), *self.size))

    def exact(self, pixels: Array) -> Array:
        return self._mirrored(images.resize_exactly(cut(pixels, self.window), *self.size))

    def _mirrored(self, pixels: Array) -> Array:
        return np.ascontiguousarray(pixels[:: self._signs[1], :: self._signs[0]])

    def frame(self, frame: Frame) -> Frame:
        passes: dict[str, Any] = {}
        for name, stored in PIXEL_PASSES.items():
            if name != "rgb" and (pixels := getattr(frame, name)) is not None:
                pixels = self.exact(pixels)
                if stored.in_pixels:
                    steps = (self._signs[:2] * self._factors).astype(np.float32)
                    pixels = pixels * (steps if pixels.ndim == 3 else steps[0])
                passes[name] = np.where(self._signs < 0, 65535 - pixels, pixels) if stored.directional else pixels
        labels = tuple(self.labels(frame.labels, *frame.instance.shape))
        return replace(frame, rgb=self.image(frame.rgb), labels=labels, jpeg=None, **passes)

    def labels(self, labels: Sequence[Label], height: int, width: int) -> Iterator[Label]:
        for label in labels:
            x, y, w, h = visible = self._box(label.box_visible)
            if x >= self.size[0] or y >= self.size[1] or x + w <= 0 or y + h <= 0:
                continue
            mask = self.exact(masks.decode(label.mask_rle, height, width))
            if not (pixels := int(np.count_nonzero(mask))):
                continue
            rle = masks.encode(mask)
            whole = label.amodal_rle
            is_cut = min(x, y, self.size[0] - x - w, self.size[1] - y - h) < 0
            moved = {
                "box_visible": masks.box_of(rle) if is_cut else visible,
                "box_amodal": self._box(label.box_amodal),
                "pixels_visible": pixels,
                "pixels_amodal": max(pixels, round(label.pixels_amodal * self._factors.prod())),
                "mask_rle": rle["counts"],
                "amodal_rle": whole and masks.encode(self.exact(masks.decode(whole, height, width)))["counts"],
                "camera_from_part": label.camera_from_part and self._pose(label.camera_from_part),
            }
            yield label.model_copy(update=moved)

    def camera(self, camera: Camera) -> Camera:
        cx, cy = self._points(np.array([camera.cx, camera.cy]) + 0.5) - 0.5
        fx, fy = self._factors * [camera.fx, camera.fy]
        signs = [1, 1, self._signs[1], self._signs[0], 1, 1, 1, 1]  # p1 and p2 are odd in y and in x
        moved = {"width": self.size[0], "height": self.size[1], "fx": fx, "fy": fy, "cx": cx, "cy": cy}
        moved["distortion"] = tuple(float(k * sign) for k, sign in zip(camera.distortion, signs, strict=False))
        moved["baseline_mm"] = camera.baseline_mm and camera.baseline_mm * int(self._signs[0])
        return camera.model_copy(update=moved | {"camera_from_world": self._pose(camera.camera_from_world)})

    def _points(self, points: Array) -> Array:
        points = (points - self.window[:2]) * self._factors
        return np.where(self.mirror, np.subtract(self.size, points), points)

    def _box(self, box: Rect) -> Rect:
        low, high = np.sort(self._points(np.array([box[:2], np.add(box[:2], box[2:])])), axis=0).round().astype(int)
        x, y = low.tolist()
        width, height = (high - low).clip(1).tolist()
        return x, y, width, height

    def _pose(self, pose: Pose) -> Pose:
        """One mirror makes the rotation a reflection, which still puts the part onto its mask."""
        rotation, translation = self._signs[:, None] * pose.rotation, self._signs * pose.translation_mm
        return Pose(rotation=rotation.tolist(), translation_mm=translation.tolist())
