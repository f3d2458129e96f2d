"""A stand-in for a GPU: tensors that say they are on `meta`, compute on the CPU, and refuse to meet one that is there.
It shows where tensors are. Its numbers are not to be trusted."""

from contextlib import contextmanager
from unittest.mock import patch

import torch
from torch.utils._python_dispatch import TorchDispatchMode, return_and_correct_aliasing
from torch.utils._pytree import tree_leaves, tree_map

DEVICE = torch.device("meta")
MAY_MIX = "copy_", "index", "index_put", "index_put_", "_index_put_impl_"


class Elsewhere(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        layout = {"strides": values.stride(), "storage_offset": values.storage_offset(), "dtype": values.dtype}
        tensor = torch.Tensor._make_wrapper_subclass(cls, values.shape, device=DEVICE, **layout)
        tensor.held = values
        return tensor

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, operator, types, args=(), kwargs=None):
        return _computed(operator, args, kwargs or {})


def _computed(operator, args, kwargs):
    tensors = [own for own in tree_leaves((args, kwargs)) if isinstance(own, torch.Tensor)]
    is_there = any(isinstance(own, Elsewhere) for own in tensors)
    name = operator.overloadpacket.__name__
    if is_there and any(own.ndim and not isinstance(own, Elsewhere) for own in tensors):
        assert name == "copy_" or (name in MAY_MIX and isinstance(args[0], Elsewhere)), f"{name} on two devices"
    if kwargs.get("device") is not None:
        is_there, kwargs = kwargs["device"] == DEVICE, kwargs | {"device": torch.device("cpu")}
    elif name == "copy_":
        is_there = isinstance(args[0], Elsewhere)
    held, options = tree_map(lambda own: own.held if isinstance(own, Elsewhere) else own, (args, kwargs))
    result = operator(*held, **options)
    if not is_there:
        return result
    result = tree_map(lambda own: Elsewhere(own) if isinstance(own, torch.Tensor) else own, result)
    return return_and_correct_aliasing(operator, args, kwargs, result) if tensors else result


class _Mode(TorchDispatchMode):
    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        return _computed(operator, args, kwargs or {})


@contextmanager
def other_device():
    """For this thread. Constants are made outside the dispatcher, so they go by way of the CPU."""
    constant, autocast, fused = torch.tensor, torch.autocast, torch.optim.AdamW.__init__

    def tensor(data, device=None, **options):
        return constant(data, **options).to(device or "cpu")

    with (
        patch("torch.tensor", tensor),
        patch.object(Elsewhere, "new_tensor", lambda own, data: tensor(data, DEVICE, dtype=own.dtype)),
        patch("torch.autocast", lambda *_, **__: autocast("cpu", enabled=False)),
        patch("torch.optim.AdamW.__init__", lambda *given, **options: fused(*given, **options | {"fused": False})),
        _Mode(),
    ):
        yield DEVICE
