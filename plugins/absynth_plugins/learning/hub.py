"""Files from Hugging Face. What is in its cache is used without a connection."""

from pathlib import Path

from absynth_dsl.plugin import AbsynthError


def hub_file(repository: str, name: str = "model.safetensors") -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    try:
        cached = try_to_load_from_cache(repository, name)
        return Path(cached if isinstance(cached, str) else hf_hub_download(repository, name))
    except Exception as error:
        raise AbsynthError(
            f"{name} of the pretrained model {repository} could not be fetched from Hugging Face "
            f"({type(error).__name__}). Check the name and the connection, or copy the Hugging Face cache (HF_HOME) "
            "from a machine that has it."
        ) from error
