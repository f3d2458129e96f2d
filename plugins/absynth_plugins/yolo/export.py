"""One ONNX graph from photograph to detections."""

import io
import warnings
from collections.abc import Sequence
from pathlib import Path

import torch
from torch import Tensor, nn

from absynth_plugins.yolo import resampling
from absynth_plugins.yolo.detector import YoloDetector


class _Whole(nn.Module):
    """What `absynth_dsl.model.model.Model` does around a detector."""

    def __init__(self, detector: YoloDetector, long_side_px: int, styles: Sequence[nn.Module]) -> None:
        super().__init__()
        self.network, self.styles = detector.network, nn.ModuleList(styles)
        self.detector, self.long_side_px = detector, long_side_px

    def forward(self, photo: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        image = photo.permute(2, 0, 1)[None].float()
        size = resampling.size_of(image)
        resized = (size * self.long_side_px / size.max()).round().clamp(min=1)
        image = resampling.resize(image, resized, resized).round() / 255
        if drawings := [(style(image) * 255).round() / 255 for style in self.styles]:
            darkest = torch.minimum(drawings[0], drawings[-1])
            image = torch.cat([*drawings, darkest, darkest][:3], 1)
        boxes, scores, classes = self.detector.detect(image)
        limits = size[[1, 0, 1, 0]]
        boxes = torch.minimum((boxes * limits / resized[[1, 0, 1, 0]]).clamp(min=0), limits)
        boxes = torch.cat([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]], 1)
        order = scores.sort(descending=True).indices
        order = order[(boxes[order, 2:] > 0).all(1)]
        return boxes[order], scores[order], classes[order]


def export_onnx(folder: Path, long_side_px: int, styles: Sequence[nn.Module]) -> bytes:
    detector, file = YoloDetector.load(folder, "cpu"), io.BytesIO()
    detector.network.model[-1].dynamic = True
    outputs = ["boxes", "scores", "classes"]
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            _Whole(detector, long_side_px, styles).eval(),
            (torch.randint(256, (90, 400, 3), dtype=torch.uint8),),
            file,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=outputs,
            dynamic_axes={"image": {0: "height", 1: "width"}} | {name: {0: "detections"} for name in outputs},
            opset_version=18,
            dynamo=False,  # the newer exporter cannot follow sizes that are computed from tensors
        )
    return file.getvalue()
