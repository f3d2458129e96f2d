"""Which device a choice means. A GPU counts only once it has run a kernel: torch also lists those that it was not
built for, such as a V100 or a GTX 10xx."""

import logging
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

import torch

from absynth_dsl.plugin import AbsynthError, devices

CPU = torch.device("cpu")


@cache
def choose(wanted: str) -> torch.device:
    """In a worker, `auto` is the CPU: there is a worker for each core, and each would hold a context on the GPU."""
    if devices.names_gpu(wanted):
        if problem := _problem(device := torch.device(wanted)):
            raise AbsynthError(f"the device {wanted} cannot be used: {problem}; set `device` to auto or cpu")
        return device
    for device in _gpus() if wanted == "auto" and devices.IN_WORKER not in os.environ else ():
        if not (problem := _problem(device)):
            return device
        logging.getLogger("absynth").warning("Passing over the GPU %s: %s", device, problem)
    return CPU


def _gpus() -> list[torch.device]:
    apple = [torch.device("mps")] if torch.mps.is_available() else []
    return [*(torch.device("cuda", index) for index in range(_cuda_count())), *apple]


def _cuda_count() -> int:
    """Also of those whose driver is too old, so that they are passed over with a word."""
    with warnings.catch_warnings(action="ignore"):
        return torch.cuda.device_count()


def _problem(device: torch.device) -> str | None:
    if device.type == "mps" and not torch.mps.is_available():
        return "PyTorch finds no Apple GPU"
    if device.type == "cuda" and (device.index or 0) >= (count := _cuda_count()):
        return f"PyTorch finds only {count}, numbered from 0" if count else "PyTorch finds no CUDA GPU"
    try:
        with warnings.catch_warnings(action="ignore"):
            _run_kernels(device)
    except (RuntimeError, AssertionError) as error:
        return f"it cannot run PyTorch {torch.__version__} ({str(error).strip().partition(chr(10))[0]})"
    return None


def _run_kernels(device: torch.device) -> None:
    ones = torch.ones(1, 1, 4, 4, device=device)
    if (torch.nn.functional.conv2d(ones, ones) @ ones[..., :1, :1]).item() != 16:
        raise RuntimeError("it computes a wrong result")


@contextmanager
def own_random_state(device: torch.device = CPU, seed: int | None = None) -> Iterator[None]:
    """torch's generators belong to our host, and even building a network draws from them."""
    with torch.random.fork_rng(
        [] if device.type == "cpu" else [device.index or 0], device_type="cuda" if device.type == "cpu" else device.type
    ):
        if seed is not None:
            torch.default_generator.manual_seed(seed % 2**63)
            if device.type != "cpu":
                state = torch.Generator(device).manual_seed(seed % 2**63).get_state()
                torch.get_device_module(device).set_rng_state(state, device)
        yield
