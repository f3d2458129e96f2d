"""The one way to say where networks run."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from absynth_dsl.errors import AbsynthError

CHOICES = "`auto`, `cpu`, `cuda`, `cuda:N` or `mps`"
IN_WORKER = "ABSYNTH_WORKER"  # a variable that is set in our worker processes


def checked_device(name: str) -> str:
    if not re.fullmatch(r"auto|cpu|mps|cuda(:(0|[1-9][0-9]?))?", name := str(name)):
        raise AbsynthError(f"'{name}' is no device; expected {CHOICES}")
    return name


def names_gpu(device: str) -> bool:
    return device not in ("auto", "cpu")


Device = Annotated[str, AfterValidator(checked_device), Field(examples=["auto", "cpu", "cuda:0", "mps"])]
