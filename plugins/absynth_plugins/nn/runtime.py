"""ONNX Runtime, with its telemetry turned off. It needs no torch, which takes seconds to import."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from absynth_dsl.plugin import Array, host, machine

with host.restored(ORT_DISABLE_TELEMETRY="1"):  # it reads that once, as it starts
    import onnxruntime

Graph = Callable[..., list[Array]]
"""From a graph's inputs to its outputs, each in their order."""


def quantisation() -> Any:
    with host.restored():
        from onnxruntime import quantization

    return quantization


def _options() -> Any:
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4  # errors are raised too
    return options


def load_graph(path: Path, threads: int | None = None) -> Graph:
    options = _options()
    options.intra_op_num_threads = threads or min(machine.cores(), 8)
    options.add_session_config_entry("session.force_spinning_stop", "1")  # the next graph needs the cores
    try:
        session = onnxruntime.InferenceSession(path.read_bytes(), options, ["CPUExecutionProvider"])
    except Exception as error:  # its errors share no other base
        raise ValueError(f"{path.name}: {error}") from error
    names = [own.name for own in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=False)))


def fold_constants(graph: bytes, path: Path) -> None:
    """Into a file of standard operators."""
    options = _options()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(graph, options, ["CPUExecutionProvider"], disabled_optimizers=["MatMulAddFusion"])
