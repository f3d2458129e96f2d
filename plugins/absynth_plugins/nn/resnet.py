"""Pretrained ResNets: timm's, whose weights fit torchvision's networks, and those of transformers, which is kept
quiet and runs no code from a repository."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from safetensors.torch import load_file
from torch import Tensor

from absynth_dsl.plugin import AbsynthError, host
from absynth_plugins.nn.hub import hub_file


def resnet_weights(name: str, recipe: str | None = None) -> dict[str, Tensor]:
    """Less the last layer."""
    weights = load_file(hub_file(f"timm/{name}{recipe or '.a1_in1k'}"))
    return {key: value for key, value in weights.items() if not key.startswith("fc.")}


@contextmanager
def quiet() -> Iterator[None]:
    with host.restored():
        from transformers.utils import logging

    verbosity = logging.get_verbosity()
    had_bars = logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if had_bars:
            logging.enable_progress_bar()


def load_transformer(folder: Path) -> Any:
    try:
        with quiet(), host.restored():  # it imports each model's code when that is first used
            from transformers import AutoModel

            return AutoModel.from_pretrained(folder, trust_remote_code=False, use_safetensors=True)
    except Exception as error:
        raise AbsynthError(f"transformers cannot load the model in {folder}: {str(error).strip()[:300]}") from error
