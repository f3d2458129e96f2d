"""What lets an interrupted training go on."""

import io
from pathlib import Path
from typing import Any

import torch

from absynth_dsl import files

SECONDS_BETWEEN = 60


def write(path: Path, value: Any) -> None:
    content = io.BytesIO()  # torch reports a full disk as an obscure RuntimeError
    torch.save(value, content)
    files.write(path, content.getvalue())


def read(path: Path) -> Any:
    return torch.load(path, "cpu", weights_only=True)


def save(path: Path, learners: list[Any], state: dict[str, Any]) -> None:
    write(path, [state, *(learner.state_dict() for learner in learners)])


def restore(path: Path, learners: list[Any]) -> dict[str, Any]:
    """The state, which is empty where there is no checkpoint."""
    if not path.exists():
        return {}
    state, *saved = read(path)
    for learner, own in zip(learners, saved, strict=True):
        learner.load_state_dict(own)
    return state
