"""A network's weights in a model's folder."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError
from safetensors.torch import load_file, save
from torch import nn

from absynth_dsl.plugin import AbsynthError, files
from absynth_plugins.nn.device import own_random_state


def write_weights(network: nn.Module, folder: Path) -> None:
    weights = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    files.write(folder / "weights.safetensors", save(weights))


def read_weights(network: nn.Module, folder: Path) -> None:
    network.load_state_dict(load_file(folder / "weights.safetensors"))


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    try:
        with own_random_state():
            yield
    except (OSError, TypeError, LookupError, ValueError, RuntimeError, SafetensorError) as error:
        raise AbsynthError(f"the model in {folder} is damaged ({error}); run the scene again") from error
