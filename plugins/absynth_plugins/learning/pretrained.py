"""Networks through transformers, which is kept quiet and runs no code from a repository."""

from pathlib import Path
from typing import Any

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


def load_transformer(folder: Path) -> Any:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        return transformers.AutoModel.from_pretrained(folder, trust_remote_code=False, use_safetensors=True)
    except Exception as error:
        raise AbsynthError(f"transformers cannot load the model in {folder}: {str(error).strip()[:300]}") from error
