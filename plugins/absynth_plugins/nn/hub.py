"""Files from Hugging Face. What is in its cache is used without a connection."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from absynth_dsl.plugin import AbsynthError

REVISIONS = {
    "ali-vilab/VACE-Annotators": "63512cbbe4e3a98e1636356ef2230da84649f617",
    "facebook/dinov2-base": "f9e44c814b77203eaa57a6bdbbd535f21ede1415",
    "facebook/dinov2-small": "ed25f3a31f01632728cabb09d1542f84ab7b0056",
    "lllyasviel/Annotators": "982e7edaec38759d914a963c48c4726685de7d96",
    "microsoft/resnet-50": "34c2154c194f829b11125337b98c8f5f9965ff19",
    "timm/mobilenetv4_conv_small.e2400_r224_in1k": "331fb803779522b685cf942e15f914fb6741c1eb",
    "timm/resnet18.a1_in1k": "491b427b45c94c7fb0e78b5474cc919aff584bbf",
    "timm/resnet34.a1_in1k": "0e8757122c4c09b15fb9300c0fd09b3fe89e28bf",
    "timm/resnet50.a1_in1k": "767268603ca0cb0bfe326fa87277f19c419566ef",
}
"""Of the models that we name, so that their owners cannot change what a scene means."""
LONGEST_WAIT_SECONDS = 86_400


def hub_file(repository: str, name: str = "model.safetensors") -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    revision = REVISIONS.get(repository)
    try:
        if isinstance(cached := try_to_load_from_cache(repository, name, revision=revision), str):
            return Path(cached)
        with _client_settings():
            return Path(hf_hub_download(repository, name, revision=revision))
    except Exception as error:
        raise AbsynthError(
            f"{name} of the pretrained model {repository} could not be fetched from Hugging Face "
            f"({type(error).__name__}). Check the name and the connection, or copy the Hugging Face cache (HF_HOME) "
            "from a machine that has it."
        ) from error


@contextmanager
def _client_settings() -> Iterator[None]:
    """No telemetry, and no timeout so long that the client's sockets overflow on it. It reads its variables only once,
    and our host may have imported it already."""
    from unittest.mock import patch

    from huggingface_hub import constants

    timeouts = "HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"
    settings: dict[str, Any] = {name: min(getattr(constants, name), LONGEST_WAIT_SECONDS) for name in timeouts}
    with patch.multiple(constants, HF_HUB_DISABLE_TELEMETRY=True, **settings):
        yield


def model_folder(model: str) -> Path:
    """`model` is a folder, or a repository on Hugging Face."""
    if Path(model).is_absolute():
        if not (Path(model) / "model.safetensors").is_file():
            raise AbsynthError(f"{model} is no folder with a model.safetensors")
        return Path(model)
    hub_file(model, "config.json")
    return hub_file(model).parent
