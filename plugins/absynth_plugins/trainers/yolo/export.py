"""One ONNX graph from photograph to detections."""

import io
import warnings
from collections.abc import Sequence
from typing import ClassVar, Protocol

import torch
from torch import Tensor, nn

from absynth_dsl.plugin import Image, Instances, as_channels, images
from absynth_plugins.nn import resampling
from absynth_plugins.nn.internals import size_of


class Exportable(Protocol):
    """A trained network of any task."""

    outputs: ClassVar[tuple[str, ...]]

    def predict(self, image: Image) -> Instances: ...

    def graph_module(self) -> nn.Module: ...

    def graph_outputs(self, image: Tensor, photo_size: Tensor) -> tuple[Tensor, ...]: ...


class _Preprocessing(nn.Module):
    """From a photograph to what a network takes, by the rules that `predict` follows with OpenCV's kernels."""

    def __init__(self, long_side_px: int, styles: Sequence[nn.Module]) -> None:
        super().__init__()
        self.long_side_px = long_side_px
        self.styles = nn.ModuleList(styles)

    def forward(self, photo: Tensor) -> tuple[Tensor, Tensor]:
        """The image, and the photograph's size."""
        image = photo.permute(2, 0, 1)[None].float()
        size = size_of(image)
        resized = images.fitted(size.double(), self.long_side_px).float()
        image = (resampling.resize(image, resized, resized) + images.HALF_UP).floor() / 255
        drawings = [(style(image) * 255).round() / 255 for style in self.styles]
        return torch.cat(as_channels(drawings), 1) if drawings else image, size


class _Graph(nn.Module):
    def __init__(self, preprocessing: _Preprocessing, network: Exportable) -> None:
        super().__init__()
        self.preprocessing = preprocessing
        self.weights = network.graph_module()
        self._outputs = network.graph_outputs

    def forward(self, photo: Tensor) -> tuple[Tensor, ...]:
        return self._outputs(*self.preprocessing(photo))


def export_onnx(network: Exportable, long_side_px: int, styles: Sequence[nn.Module]) -> bytes:
    whole = _Graph(_Preprocessing(long_side_px, styles), network)
    file = io.BytesIO()
    axes = {
        name: {0: "detections"} | ({1: "rows", 2: "columns"} if name == "masks" else {}) for name in network.outputs
    }
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            whole.eval(),
            (torch.randint(256, (90, 400, 3), dtype=torch.uint8, generator=torch.Generator()),),
            file,  # type: ignore[arg-type]
            input_names=["image"],
            output_names=list(network.outputs),
            dynamic_axes={"image": {0: "height", 1: "width"}} | axes,
            opset_version=18,
            dynamo=False,  # the newer exporter cannot follow sizes that are computed from tensors
        )
    return file.getvalue()
