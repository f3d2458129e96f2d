"""Finding a dataset's splits and files, as labelling tools lay them out."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath
from urllib.parse import unquote

from absynth_dsl.errors import AbsynthError, some_of

_STANDARD = re.compile(r"(?<![a-z])(train|val|test)(?:ing|id|idation)?(?![a-z])")


def standard_name(name: str) -> str | None:
    """`val` for `valid`, `Validation` or `instances_val2017`."""
    found = _STANDARD.findall(name.lower())
    return found[0] if len(found) == 1 else None


def choose_split[T](by_name: Mapping[str, T], split: str, dataset: Path) -> T:
    """The one of that name, or the only one. For want of `val`, `test` is held out too, but never the other way round:
    a model may have been chosen by its scores on `val`."""
    names = list(by_name)
    wanted = standard_name(split)
    chosen = [name for name in names if name.lower().removeprefix("instances_") == split.lower()]
    for standard in [wanted, *["test"] * (wanted == "val")] if wanted else []:
        chosen = chosen or [name for name in names if standard_name(name) == standard]
    if not chosen and len(names) == 1 and (wanted, standard_name(names[0])) != ("test", "val"):
        chosen = names
    if len(chosen) > 1:
        raise AbsynthError(
            f"{dataset} holds several label files or folders for `{split}`; name one of {some_of(chosen)}"
        )
    if not chosen:
        others = f"several label files or folders for others: {some_of(names)}" if names[1:] else f"only {names[0]}"
        raise AbsynthError(
            f"{dataset} has no split `{split}`, but {others}; call the scene's split by such a name, "
            "or give that split's own file or folder"
        )
    return by_name[chosen[0]]


def split_folders(folder: Path, split: str) -> dict[str, Path]:
    """`test_tube` may be a class, so such a name counts only beside another split's."""
    inner = {path.name: path for path in sorted(folder.iterdir()) if path.is_dir()}
    named = {name: path for name, path in inner.items() if standard_name(name) or name == split}
    plain = any(name == split or _STANDARD.fullmatch(name.lower().rstrip("0123456789")) for name in named)
    return named if plain or len({standard_name(name) for name in named}) > 1 else {}


class Folders:
    """Looks files up as a file system does that ignores case, with each folder listed once."""

    def __init__(self) -> None:
        self._listings: dict[Path, dict[str, str]] = {}

    def find(self, folder: Path, *names: str) -> Path | None:
        for name in names:
            if folder not in self._listings:
                there = sorted(os.listdir(folder)) if os.path.isdir(folder) else []  # noqa: PTH112, PTH208
                self._listings[folder] = {own.casefold(): own for own in there} | {own: own for own in there}
            listing = self._listings[folder]
            if (own := name if name == ".." else listing.get(name) or listing.get(name.casefold())) is None:
                return None
            folder /= own
        return folder

    def locate(self, name: str, bases: Sequence[Path], least: int = 1) -> Path:
        """A path as it was on another machine may have folders in front that are not here. As few as can be are left
        out, and at least `least` names stay. If it is not found, it is given as in the first of `bases`."""
        written = PurePosixPath(name.replace("\\", "/"))
        if os.path.exists(plain := bases[0] / written):  # noqa: PTH110
            return plain
        return next(filter(None, self._candidates(written, bases, least)), plain)

    def _candidates(self, written: PurePosixPath, bases: Sequence[Path], least: int) -> Iterator[Path | None]:
        decoded = PurePosixPath(unquote(str(written).rpartition("?d=")[2])).parts  # Label Studio writes addresses
        for parts in dict.fromkeys([written.parts, decoded]):
            for start in range(max(1, len(parts) - least + 1)):
                yield from (self.find(base, *parts[start:]) for base in bases)
