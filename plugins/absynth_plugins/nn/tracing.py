"""From a function of tensors to an ONNX graph, in float32 or in int8."""

import io
import logging
import tempfile
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import onnx
import torch
from torch import Tensor, nn

from absynth_dsl.plugin import Array
from absynth_plugins.nn import runtime

Axes = Mapping[str, Mapping[int, str]]
"""Of each input and output, the axes whose length is free."""


class _Traced(nn.Module):
    def __init__(self, function: Callable[..., Any], modules: Sequence[nn.Module]) -> None:
        super().__init__()
        self.weights, self.function = nn.ModuleList(modules), [function]

    def forward(self, *inputs: Tensor) -> Any:
        return self.function[0](*inputs)


def traced(
    function: Callable[..., Any],
    modules: Sequence[nn.Module],
    inputs: Mapping[str, Tensor],
    outputs: Sequence[str],
    axes: Axes | None = None,
    opset: int = 18,
) -> bytes:
    """`modules` hold the weights that the function uses."""
    file: Any = io.BytesIO()
    with warnings.catch_warnings(action="ignore"), torch.no_grad():
        torch.onnx.export(
            _Traced(function, modules).eval(),
            tuple(inputs.values()),
            file,
            input_names=list(inputs),
            output_names=list(outputs),
            dynamic_axes=axes,
            opset_version=opset,
            dynamo=False,  # the newer exporter cannot follow sizes that are computed from tensors
        )
    return file.getvalue()


@contextmanager
def _rewriting() -> Iterator[Path]:
    """The quantiser gives advice through the root logger, and would give that a handler if it had none."""

    def is_not_advice(record: logging.LogRecord) -> bool:
        return "onnxruntime" not in record.pathname

    logging.root.addHandler(silent := logging.NullHandler())
    logging.root.addFilter(is_not_advice)
    try:
        with tempfile.TemporaryDirectory(prefix="absynth-") as scratch, warnings.catch_warnings(action="ignore"):
            yield Path(scratch, "graph.onnx")
    finally:
        logging.root.removeHandler(silent)
        logging.root.removeFilter(is_not_advice)


def folded(graph: bytes) -> bytes:
    """With all computed that does not depend on the inputs' values."""
    with _rewriting() as path:
        runtime.fold_constants(graph, path)
        model = onnx.load(path)
    standard = [own for own in model.opset_import if not own.domain]
    del model.opset_import[:]
    model.opset_import.extend(standard)
    return model.SerializeToString()


# Weights keep to 7 bits: AVX2 adds pairs of products in 16 bits, which larger ones would overflow.
_WEIGHTS = {"per_channel": True, "reduce_range": True}


def with_int8_products(graph: bytes, scope: str) -> bytes:
    """Dynamic quantisation of the linear layers whose names hold `scope`."""
    model = onnx.load_from_string(graph)
    names = [node.name for node in model.graph.node if node.op_type == "MatMul" and scope in node.name]
    with _rewriting() as path:
        runtime.quantisation().quantize_dynamic(model, path, ["MatMul"], nodes_to_quantize=names, **_WEIGHTS)
        return path.read_bytes()


def with_int8_convolutions(graph: bytes, samples: Sequence[Array], is_exact: Callable[[str], bool]) -> bytes:
    """Static quantisation, with the ranges that the samples give. Nodes are left as they are by their names."""
    tools = runtime.quantisation()
    model = onnx.load_from_string(graph)
    feeds = ({model.graph.input[0].name: sample} for sample in samples)
    reader = type("Samples", (tools.CalibrationDataReader,), {"get_next": lambda _: next(feeds, None)})()
    kinds = "Conv", "Relu", "Add", "Resize"
    names = [node.name for node in model.graph.node if node.op_type in kinds and not is_exact(node.name)]
    with _rewriting() as path:
        onnx.save(model, source := path.with_stem("exact"))
        settings = {"activation_type": tools.QuantType.QUInt8, "extra_options": {"CalibMovingAverage": True}}
        tools.quantize_static(source, path, reader, nodes_to_quantize=names, **settings, **_WEIGHTS)
        return path.read_bytes()
