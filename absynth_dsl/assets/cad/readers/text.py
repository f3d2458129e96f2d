"""What the text formats share."""

import codecs
from pathlib import Path

import numpy as np

from absynth_dsl.core import Array


def content_of(path: Path) -> bytes:
    content = path.read_bytes().removeprefix(codecs.BOM_UTF8)
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        raise ValueError("it is UTF-16 text; save it as UTF-8")
    return content


def table(rows: list[bytes], columns: int) -> Array:
    """The first numbers of each row. Some exporters write the decimal comma of their locale."""
    if not rows:
        return np.empty((0, columns))
    return np.loadtxt(b"\n".join(rows).replace(b",", b".").split(b"\n"), usecols=range(columns), ndmin=2)


def name_of(text: bytes) -> str:
    return text.decode(errors="replace").strip()
