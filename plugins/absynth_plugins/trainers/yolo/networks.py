"""The networks, all in the shape that Ultralytics' loss expects: `model[-1]` is the head."""

import re
from pathlib import Path
from typing import Any

from torch import Tensor, nn

from absynth_dsl.plugin import AbsynthError, files, suggestion
from absynth_plugins.nn.device import own_random_state
from absynth_plugins.trainers.yolo import checkpoints, library
from absynth_plugins.trainers.yolo.detection.backbones import BACKBONES
from absynth_plugins.trainers.yolo.detection.heads import HEADS
from absynth_plugins.trainers.yolo.model_names import CASCADE, is_blank

Architecture = str | dict[str, Any]
"""One of our backbones by name, or the contents of an Ultralytics model file."""
RELEASE = "v8.4.0"  # of Ultralytics' published weights
STOCK = {
    "detect": (library.DetectionModel, library.Detect),
    "segment": (library.SegmentationModel, library.Segment),
    "classify": (library.ClassificationModel, library.Classify),
}


def build(architecture: Architecture, classes: int, task: str = "detect") -> nn.Module:
    """With random weights, and without the network."""
    if isinstance(architecture, str):
        return BACKBONES[architecture](classes, HEADS[task])
    with library.layers_only():
        return STOCK[task][0](architecture, nc=classes, verbose=False)


def check_offline(model: str, task: str) -> None:
    """Of one of Ultralytics' models."""
    if is_blank(model) or _is_file(model):
        with own_random_state():
            pretrained(model, 1, task)
        return
    name = _asset(model)
    own = "segment" if "-seg" in name else "classify" if "-cls" in name else "detect"
    if not name.startswith("FastSAM") and (
        own != task or re.search("-(pose|obb|world|sem|depth)|yoloe|nas|sam|rtdetr", name)
    ):
        raise AbsynthError(f"`train.model`: {name} is no Ultralytics model for `task: {task}`")


def pretrained(model: str, classes: int, task: str = "detect") -> tuple[nn.Module, Architecture]:
    """The network to start from. Only a `.yaml` asks for random weights; all else is an error if it cannot be had."""
    if model in BACKBONES:
        network = BACKBONES[model](classes, HEADS[task])
        network.load_pretrained()
        return network, model
    try:
        if is_blank(model):
            architecture = library.yaml_model_load(model)
            weights: dict[str, Tensor] = {}
        else:
            architecture, weights = checkpoints.read(Path(model) if _is_file(model) else _downloaded(_asset(model)))
        architecture = {key: value for key, value in architecture.items() if key != "yaml_file"}
        stock: Any = build(architecture, classes, task)
    except AbsynthError:
        raise
    except Exception as error:
        raise AbsynthError(f"`train.model`: {model} is no Ultralytics model for `task: {task}` ({error})") from error
    if (head := type(stock.model[-1])) is not (wanted := STOCK[task][1]):
        raise AbsynthError(f"`train.model`: {model} has a {head.__name__} head, not a {wanted.__name__} head")
    shapes = {name: tensor.shape for name, tensor in stock.state_dict().items()}  # the classes' layers differ
    stock.load_state_dict({name: own for name, own in weights.items() if own.shape == shapes.get(name)}, strict=False)
    return stock, architecture


def _is_file(model: str) -> bool:
    return Path(model).is_absolute() and Path(model).is_file()


def _asset(model: str) -> str:
    name = f"{model.removesuffix('.pt')}.pt"
    if name not in library.GITHUB_ASSETS_NAMES:
        known = [CASCADE, *BACKBONES, *sorted(library.GITHUB_ASSETS_NAMES)]
        raise AbsynthError(f"`train.model`: '{model}' is no file and no known model; {suggestion(model, known)}")
    return name


def _downloaded(name: str) -> Path:
    path = files.cache_folder() / "weights" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        library.attempt_download_asset(path, release=RELEASE, progress=False, retry=0)
        path.stat()
    except OSError as error:
        raise AbsynthError(
            f"`train.model`: {name} could not be downloaded from Ultralytics. "
            f"Give the path of a copy, or choose a model from Hugging Face: {', '.join(BACKBONES)}"
        ) from error
    return path
