"""The number format and the kernels that a device is fastest with."""

import torch

from absynth_plugins.nn import internals


def has_bfloat16(on: torch.device) -> bool:
    """In hardware: emulated, it is ten times slower than float32."""
    if on.type == "cuda":
        return torch.cuda.get_device_capability(on)[0] >= 8
    return on.type == "cpu" and internals.cpu_has_bfloat16()


def has_onednn(on: torch.device) -> bool:
    """Its kernels for x86, in int8 too."""
    return on.type == "cpu" and internals.cpu_has_avx2() and torch.backends.mkldnn.is_available()


def autocast(on: torch.device) -> torch.autocast:
    return torch.autocast(on.type, torch.bfloat16, enabled=has_bfloat16(on))


def describe(on: torch.device) -> str:
    name = {"cpu": f"{torch.get_num_threads()} threads", "mps": "Apple GPU"}.get(on.type) or torch.cuda.get_device_name(
        on
    )
    return f"{on} ({name}, {'bfloat16' if has_bfloat16(on) else 'float32'})"
