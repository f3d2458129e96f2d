"""Every call of torch that is not its public API. They are to be checked when its pinned version changes."""

from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor


def size_of(images: Tensor) -> Tensor:
    """Height and width, on the CPU. As a tensor, they stay free in an ONNX graph."""
    return torch._shape_as_tensor(images)[2:].float()


def cpu_has_bfloat16() -> bool:
    return torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def cpu_has_avx2() -> bool:
    return torch.cpu._is_avx2_supported()


def onednn_linear(inputs: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    return torch.ops.mkldnn._linear_pointwise(inputs, weight, bias, "none", [], "")


def pack_int8(weight: Tensor, scales: Tensor) -> tuple[Any, ...]:
    return torch.ops.onednn.qlinear_prepack(weight, None), scales, torch.zeros(len(weight), dtype=torch.long)


def int8_linear(levels: Tensor, packed: tuple[Any, ...]) -> Tensor:
    """`levels` are bytes with zero at 128."""
    return torch.ops.onednn.qlinear_pointwise(levels, 1.0, 128, *packed, None, 1.0, 0, torch.float32, "none", [], "")


def lerp_each(tensors: list[Tensor], ends: list[Tensor], weight: float) -> None:
    torch._foreach_lerp_(tensors, ends, weight)


def print_options() -> dict[str, Any]:
    """The live ones."""
    return vars(torch._tensor_str.PRINT_OPTS)


def unpickled_tensors(module: Any, prefix: str = "") -> Iterator[tuple[str, Tensor]]:
    """The state dict of an object that has a module's attributes, but none of its methods."""
    for name, tensor in (module._parameters | module._buffers).items():
        if tensor is not None:
            yield prefix + name, tensor.detach()
    for name, child in module._modules.items():
        if child is not None:
            yield from unpickled_tensors(child, f"{prefix}{name}.")
