"""Keeps the chatter of compiled libraries off the terminal."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def silenced() -> Iterator[None]:
    """Discard what the process writes to its standard output and error, from C as well."""
    sys.stdout.flush()
    sys.stderr.flush()
    saved = {stream: os.dup(stream) for stream in (1, 2)}
    try:
        with Path(os.devnull).open("w") as sink:
            for stream in saved:
                os.dup2(sink.fileno(), stream)
            yield
    finally:
        for stream, original in saved.items():
            os.dup2(original, stream)
            os.close(original)
