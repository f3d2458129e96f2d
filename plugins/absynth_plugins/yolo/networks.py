"""The networks, all in the shape that Ultralytics' loss expects: `model[-1]` is the head."""

from pathlib import Path
from typing import Any

from torch import nn

from absynth_dsl.errors import suggestion
from absynth_dsl.files import cache_folder
from absynth_dsl.plugin import AbsynthError
from absynth_plugins.yolo import is_blank, library
from absynth_plugins.yolo.backbones import BACKBONES

Architecture = str | dict[str, Any]
"""One of our backbones by name, or the contents of an Ultralytics model file."""
STOCK = {
    "detect": (library.DetectionModel, library.Detect),
    "segment": (library.SegmentationModel, library.Segment),
    "classify": (library.ClassificationModel, library.Classify),
}


def build(architecture: Architecture, classes: int, task: str = "detect") -> nn.Module:
    """With random weights, and without the network."""
    if isinstance(architecture, str):
        return BACKBONES[architecture](classes, task == "segment")
    return STOCK[task][0](architecture, nc=classes, verbose=False)


def pretrained(model: str, classes: int, task: str = "detect") -> tuple[nn.Module, Architecture]:
    """The network to start from. Only a `.yaml` asks for random weights; all else is an error if it cannot be had."""
    if model in BACKBONES:
        network = BACKBONES[model](classes, task == "segment")
        network.load_pretrained()
        return network, model
    try:
        if is_blank(model):
            architecture, source = library.yaml_model_load(model), None
        else:
            source, _ = library.load_checkpoint(str(_checkpoint(model)))
            architecture = source.yaml
        architecture = {key: value for key, value in architecture.items() if key != "yaml_file"}
        stock: Any = build(architecture, classes, task)
    except AbsynthError:
        raise
    except Exception as error:
        raise AbsynthError(f"`train.model`: {model} is no Ultralytics model for `task: {task}` ({error})") from error
    if (head := type(stock.model[-1])) is not (wanted := STOCK[task][1]):
        raise AbsynthError(f"`train.model`: {model} has a {head.__name__} head, not a {wanted.__name__} head")
    if source:
        stock.load(source, verbose=False)
    return stock, architecture


def _checkpoint(model: str) -> Path:
    if Path(model).is_absolute() and Path(model).is_file():
        return Path(model)
    name = f"{model.removesuffix('.pt')}.pt"
    if name not in library.GITHUB_ASSETS_NAMES:
        known = [*BACKBONES, *sorted(library.GITHUB_ASSETS_NAMES)]
        raise AbsynthError(f"`train.model`: '{model}' is no file and no known model; {suggestion(model, known)}")
    path = cache_folder() / "weights" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        library.attempt_download_asset(path, progress=False, retry=0)
        path.stat()
    except OSError as error:
        raise AbsynthError(
            f"`train.model`: {name} could not be downloaded from Ultralytics. "
            f"Give the path of a copy, or choose a model from Hugging Face: {', '.join(BACKBONES)}"
        ) from error
    return path
