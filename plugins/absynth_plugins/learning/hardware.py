"""The number format and the threads that a device is fastest with."""

from collections.abc import Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager

import torch


def has_bfloat16(on: torch.device) -> bool:
    """In hardware: emulated, it is ten times slower than float32."""
    if on.type == "cuda":
        return torch.cuda.get_device_capability(on)[0] >= 8
    return on.type == "cpu" and torch.cpu._is_avx512_bf16_supported() and torch.ops.mkldnn._is_mkldnn_bf16_supported()


def has_onednn(on: torch.device) -> bool:
    """Its kernels for x86, in integers too."""
    return on.type == "cpu" and torch.cpu._is_avx2_supported() and torch.backends.mkldnn.is_available()


def autocast(on: torch.device) -> torch.autocast:
    return torch.autocast(on.type, torch.bfloat16, enabled=has_bfloat16(on))


def describe(on: torch.device) -> str:
    name = (
        torch.cuda.get_device_name(on)
        if on.type == "cuda"
        else "Apple GPU"
        if on.type == "mps"
        else f"{torch.get_num_threads()} threads"
    )
    return f"{on} ({name}, {'bfloat16' if has_bfloat16(on) else 'float32'})"


@contextmanager
def helpers(busy: bool) -> Iterator[Executor]:
    """Threads that each compute on one core, which is far more efficient than sharing every small operation. If they
    will be `busy`, the caller keeps half of its cores."""
    cores = torch.get_num_threads()
    threads = ThreadPoolExecutor(min(16, cores), initializer=_keep_to_one_core)
    torch.set_num_threads(max(1, cores // 2) if busy else cores)
    try:
        yield threads
    finally:
        threads.shutdown(cancel_futures=True)
        torch.set_num_threads(cores)


def _keep_to_one_core() -> None:
    torch.get_num_threads()  # a thread's first use of torch resets its count
    torch.set_num_threads(1)
