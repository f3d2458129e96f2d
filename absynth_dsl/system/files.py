"""Files that are whole or absent, and digests that name them by content."""

import hashlib
import itertools
import json
import os
import shutil
import tempfile
import uuid
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path

type Files = Iterator[tuple[str, Path | bytes | Iterable[str]]]
"""Relative paths, each with a file to link to, with bytes or with text in pieces."""


def as_paths(named: Sequence[Path | str] | Path | str) -> list[Path]:
    return [Path(path) for path in ([named] if isinstance(named, Path | str) else named)]


def digest(*values: Any) -> str:
    """A short name for JSON-like values."""
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:24]


def content_digest(content: bytes | memoryview) -> str:
    return hashlib.sha256(content).hexdigest()[:24]


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:24]


@contextmanager
def replacing(path: Path, *, shared: bool = False) -> Iterator[Path]:
    """A scratch path that takes the place of `path` once the block ends well.

    Its name is fixed, so that what a killed run left is cleared by the next, unless other processes may be writing
    the same file (`shared`).
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    scratch = _scratch(path.with_name(f"{path.name}.{uuid.uuid4().hex}") if shared else path)
    try:
        scratch.unlink(missing_ok=True)
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """An empty folder that takes the place of `path`, which is absent or empty, once the block ends well."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".absynth-", dir=path.parent) as scratch:
        (made := Path(scratch, "new")).mkdir()
        yield made
        path.mkdir(exist_ok=True)
        for own in list(made.iterdir()):
            own.rename(path / own.name)


def _scratch(path: Path) -> Path:
    return path.with_name(f".{path.name}.tmp")


def remove(path: Path) -> None:
    path.unlink(missing_ok=True)
    _scratch(path).unlink(missing_ok=True)


def write(path: Path, content: bytes | str) -> None:
    """What is not UTF-8 in a file's name is written as the escape that JSON and YAML read it back from."""
    with replacing(path) as scratch:
        scratch.write_bytes(b"".join(pieces([content] if isinstance(content, str) else content)))


def pieces(content: bytes | Iterable[str]) -> Iterable[bytes]:
    return [content] if isinstance(content, bytes) else (text.encode(errors="backslashreplace") for text in content)


def write_pieces(path: Path, content: Iterable[bytes]) -> str:
    """Gives the file's digest."""
    hashed = hashlib.sha256()
    with replacing(path) as scratch, scratch.open("wb") as file:
        for piece in content:
            hashed.update(piece)
            file.write(piece)
    return hashed.hexdigest()[:24]


def link_tree(source: Path, folder: Path) -> None:
    shutil.copytree(source, folder, copy_function=lambda old, new: link(Path(old), Path(new)))


def walk(folder: Path) -> list[Path]:
    """The files in and below a folder, in order and without hidden ones. Links are followed, unless they lead back."""

    def below(inner: Path, above: tuple[Path, ...]) -> Iterator[Path]:
        real = inner.resolve()
        if not any(own.is_relative_to(real) for own in above):
            with os.scandir(inner) as listing:
                entries = [entry for entry in listing if not entry.name.startswith(".")]
            for entry in entries:
                yield from below(inner / entry.name, (*above, real)) if entry.is_dir() else [inner / entry.name]

    return sorted(below(folder, ()))


def link(source: Path, path: Path) -> None:
    """Give `source` a second name, or copy it where the file system has no hard links."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with suppress(OSError):  # a name that is free needs no scratch file
        return os.link(source, path)
    with replacing(path) as scratch:
        try:
            scratch.hardlink_to(source)
        except OSError:
            shutil.copyfile(source, scratch)


def cache_folder() -> Path:
    return Path(os.environ.get("ABSYNTH_CACHE") or user_cache_path("absynth"))


def cached(name: str, make: Callable[[], bytes]) -> Path:
    """The cache's file of that name, made first if need be. The name must say all that it depends on."""
    path = cache_folder() / name
    if not path.exists():
        try:
            with replacing(path, shared=True) as scratch:
                scratch.write_bytes(make())
        except PermissionError:  # Windows replaces no open file: another process has made it meanwhile, and reads it
            if not path.exists():
                raise
    return path


def size(path: Path) -> int | None:
    try:
        return path.stat().st_size
    except FileNotFoundError:
        return None


def unused(path: Path) -> Path:
    """`path`, numbered if something is there already."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))
    return next(candidate for candidate in itertools.chain([path], numbered) if not candidate.exists())
