"""A network's weights in a model's folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors.torch import load_file, save
from torch import nn

from absynth_dsl.plugin import files
from absynth_plugins.nn.device import own_random_state
from absynth_plugins.trainers.yolo import tasks


def write_weights(network: nn.Module, folder: Path) -> None:
    weights = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    files.write(folder / "weights.safetensors", save(weights))


def read_weights(network: nn.Module, folder: Path) -> None:
    network.load_state_dict(load_file(folder / "weights.safetensors"))


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    with tasks.reading(folder), own_random_state():
        yield
