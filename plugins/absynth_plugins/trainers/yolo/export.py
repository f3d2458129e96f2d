"""A model as ONNX: one graph from any photograph to detections, or plain graphs for one size."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple, Protocol

import torch
from torch import Tensor, nn

from absynth_dsl.plugin import as_channels, images
from absynth_plugins.nn import resampling, tracing
from absynth_plugins.nn.internals import size_of

PLAIN_OPSET = 17  # the last that OpenCV 4 reads in full
EXAMPLE = Path(__file__).with_name("plain_example.py")


class Inputs(NamedTuple):
    """Images are (1, 3, H, W), from 0 to 1."""

    photo: Tensor
    image: Tensor  # as long as the training views, and styled
    long_side_px: int
    fixed: bool  # whether the graph is for this size alone


class Exportable(Protocol):
    """A trained network of any task."""

    @property
    def outputs(self) -> tuple[str, ...]: ...

    def graph_module(self) -> nn.Module: ...

    def graph_outputs(self, inputs: Inputs) -> tuple[Tensor, ...]: ...

    def plain_outputs(self, inputs: Inputs) -> dict[str, Tensor]:
        """Floats of fixed shapes, with at least two axes."""

    def further_plain_graphs(self) -> dict[str, bytes]: ...


class _Preprocessing(nn.Module):
    """From a photograph to what a network takes, by the rules that `predict` follows with OpenCV's kernels."""

    def __init__(self, long_side_px: int, styles: Sequence[nn.Module], fixed: bool = False) -> None:
        super().__init__()
        self.long_side_px, self.fixed = long_side_px, fixed
        self.styles = nn.ModuleList(styles)

    def forward(self, levels: Tensor) -> Inputs:
        """`levels` are from 0 to 255."""
        resized = images.fitted(size_of(levels).double(), self.long_side_px).float()
        scaled = resampling.resize_fixed(levels, resized) if self.fixed else resampling.resize(levels, resized, resized)
        image = (scaled + images.HALF_UP).floor() / 255
        drawings = [(style(image) * 255 + 0.5).floor() / 255 for style in self.styles]
        return Inputs(
            levels / 255, torch.cat(as_channels(drawings), 1) if drawings else image, self.long_side_px, self.fixed
        )


def export_onnx(network: Exportable, long_side_px: int, styles: Sequence[nn.Module]) -> bytes:
    prepare = _Preprocessing(long_side_px, styles)
    axes = {
        name: {0: "detections"} | ({1: "rows", 2: "columns"} if name == "masks" else {}) for name in network.outputs
    }
    return tracing.traced(
        lambda photo: network.graph_outputs(prepare(photo.permute(2, 0, 1)[None].float())),
        [prepare, network.graph_module()],
        {"image": torch.randint(256, (90, 400, 3), dtype=torch.uint8, generator=torch.Generator())},
        network.outputs,
        {"image": {0: "height", 1: "width"}} | axes,
    )


def export_plain(
    network: Exportable, long_side_px: int, styles: Sequence[nn.Module], size: tuple[int, int]
) -> dict[str, bytes]:
    prepare, module = _Preprocessing(long_side_px, styles, fixed=True).eval(), network.graph_module().eval()
    image = 255 * torch.rand(1, 3, size[1], size[0], generator=torch.Generator())
    with torch.no_grad():
        names = list(network.plain_outputs(prepare(image)))
    graph = tracing.traced(
        lambda levels: tuple(network.plain_outputs(prepare(levels)).values()),
        [prepare, module],
        {"image": image},
        names,
        opset=PLAIN_OPSET,
    )
    graphs = {"image.onnx": graph} | network.further_plain_graphs()
    return {name: tracing.folded(own) for name, own in graphs.items()} | {"detect.py": EXAMPLE.read_bytes()}
