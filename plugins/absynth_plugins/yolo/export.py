"""One ONNX graph from photograph to detections."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from absynth_dsl.images import HALF_UP
from absynth_plugins.yolo import resampling
from absynth_plugins.yolo.classify import classifier
from absynth_plugins.yolo.detector import YoloDetector


class _Styled(nn.Module):
    """What `absynth_dsl.model.model.Model` does before a network."""

    def __init__(self, long_side_px: int, styles: Sequence[nn.Module]) -> None:
        super().__init__()
        self.long_side_px, self.styles = long_side_px, nn.ModuleList(styles)

    def forward(self, photo: Tensor) -> tuple[Tensor, Tensor]:
        """The image, and the photograph's size."""
        image = photo.permute(2, 0, 1)[None].float()
        size = resampling.size_of(image)
        resized = (size * self.long_side_px / size.max()).round().clamp(min=1)
        image = (resampling.resize(image, resized, resized) + HALF_UP).floor() / 255
        if drawings := [(style(image) * 255).round() / 255 for style in self.styles]:
            darkest = torch.minimum(drawings[0], drawings[-1])
            image = torch.cat([*drawings, darkest, darkest][:3], 1)
        return image, size


class _Detecting(nn.Module):
    def __init__(self, styled: _Styled, detector: YoloDetector) -> None:
        super().__init__()
        detector.network.model[-1].dynamic = True
        self.styled, self.network, self.detector = styled, detector.network, detector
        self.outputs = ["boxes", "scores", "classes", *["masks"] * detector.settings.masks]

    def forward(self, photo: Tensor) -> tuple[Tensor, ...]:
        image, size = self.styled(photo)
        (edges, scores, *rest), resized = self.detector.detect(image), resampling.size_of(image)
        limits = size[[1, 0, 1, 0]]
        boxes = torch.minimum((edges * limits / resized[[1, 0, 1, 0]]).clamp(min=0), limits)
        boxes = torch.cat([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], 1)
        if self.detector.settings.masks:
            rows, columns = (resampling.count(resized[axis]) + 0.5 for axis in (0, 1))
            left, top, right, bottom = edges[:, :, None, None].unbind(1)
            inside = (columns > left) & (columns < right) & (rows[:, None] > top) & (rows[:, None] < bottom)
            rest[1] = (resampling.resize(rest[1][None], resized, resized)[0] > 0) & inside
        order = scores.sort(descending=True).indices
        order = order[(boxes[order, 2:] > 0).all(1)]
        return tuple(output[order] for output in (boxes, scores, *rest))


class _Classifying(nn.Module):
    def __init__(self, styled: _Styled, network: classifier.Classifier) -> None:
        super().__init__()
        self.styled, self.network, self.outputs = styled, network, ["scores", "classes"]

    def forward(self, photo: Tensor) -> tuple[Tensor, ...]:
        side = self.network.settings.side
        square = self.network.squared(self.styled(photo)[0]).reshape(1, 3, side, side)
        return tuple(self.network(square)[0].softmax(0).sort(descending=True))


def export_onnx(folder: Path, long_side_px: int, styles: Sequence[nn.Module]) -> bytes:
    styled, file = _Styled(long_side_px, styles), io.BytesIO()
    whole = (
        _Classifying(styled, classifier.Classifier.load(folder, "cpu"))
        if (folder / classifier.FILE).exists()
        else _Detecting(styled, YoloDetector.load(folder, "cpu"))
    )
    axes = {name: {0: "detections"} | ({1: "rows", 2: "columns"} if name == "masks" else {}) for name in whole.outputs}
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            whole.eval(),
            (torch.randint(256, (90, 400, 3), dtype=torch.uint8, generator=torch.Generator()),),
            file,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=whole.outputs,
            dynamic_axes={"image": {0: "height", 1: "width"}} | axes,
            opset_version=18,
            dynamo=False,  # the newer exporter cannot follow sizes that are computed from tensors
        )
    return file.getvalue()
