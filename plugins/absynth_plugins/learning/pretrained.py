"""Networks through transformers, which is kept quiet and runs no code from a repository."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from absynth_dsl import host
from absynth_dsl.plugin import AbsynthError
from absynth_plugins.learning.hub import hub_file


def model_folder(model: str) -> Path:
    """`model` is a folder, or a repository on Hugging Face."""
    if Path(model).is_absolute():
        if not (Path(model) / "model.safetensors").is_file():
            raise AbsynthError(f"{model} is no folder with a model.safetensors")
        return Path(model)
    hub_file(model, "config.json")
    return hub_file(model).parent


@contextmanager
def quiet() -> Iterator[None]:
    with host.restored():
        from transformers.utils import logging

    verbosity, had_bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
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
