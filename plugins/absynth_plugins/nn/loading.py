"""The order of a training's samples, and the threads that prefetch them."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count, islice

import numpy as np
import torch


def shuffled(size: int, seed: int, first: int) -> Iterator[tuple[int, int, int]]:
    """Each sample's number, epoch and example, from the `first` on, so that a resumed run goes on where it stopped."""
    for epoch in count(first // size):
        order = np.random.default_rng([seed, epoch]).permutation(size).tolist()
        yield from ((epoch * size + at, epoch, order[at]) for at in range(max(0, first - epoch * size), size))


def chunks[Input](inputs: Iterator[Input], size: int) -> Iterator[list[Input]]:
    return iter(lambda: list(islice(inputs, size)), [])


def prefetched[Input, Result](
    threads: Executor, load: Callable[[Input], Result], batches: Iterable[Iterable[Input]], ahead: int
) -> Iterator[list[Result]]:
    """Each batch, loaded side by side. So many further batches are loaded while the caller works on one."""
    coming = deque[Iterator[Result]]()
    for batch in batches:
        coming.append(threads.map(load, batch))
        if len(coming) > ahead:
            yield list(coming.popleft())
    yield from map(list, coming)


def batches_ahead(device: torch.device) -> int:
    """On a CPU, loading during a step would only stall the step's own threads."""
    return int(device.type != "cpu")


@contextmanager
def loader_threads(busy: bool) -> Iterator[Executor]:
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
