"""What `train.model` names, as far as that can be told without loading torch."""

import re
from pathlib import Path

CASCADE = "cascade"
BACKBONES = "dinov2", "resnet18"
RESNET = re.compile(r"(?:timm/)?(resnet(?:18|34|50|101|152))(\.\w+)?")


def shipped(line_drawings: bool) -> Path:
    """The weights that we pretrained."""
    return Path(__file__).with_name("cascade") / ("drawings.safetensors" if line_drawings else "weights.safetensors")


def is_blank(model: str) -> bool:
    """Whether it names an architecture with no weights."""
    return Path(model).suffix.lower() in (".yaml", ".yml")


def is_repository(model: str) -> bool:
    return bool(re.fullmatch(r"[\w.-]+/[\w.-]+", model)) and not (model.endswith(".pt") or is_blank(model))
