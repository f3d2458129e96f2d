"""The files of a stage. We replace or remove only files that we wrote, and keep what the user has changed in them."""

import json
import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from absynth_dsl import files
from absynth_dsl.errors import AbsynthError, some_of
from absynth_dsl.pipeline.folder import STATE
from absynth_dsl.pipeline.keys import Key

REPLACED = "replaced"  # the folder of what a run would otherwise have destroyed
TEXTS = ".txt", ".json", ".yaml"
Note = Callable[[str], None]


class Written(NamedTuple):
    """A file as we left it. Of a linked one, and in format 2, there is only the size."""

    size: int
    modified_ns: int = 0
    digest: str = ""


@dataclass(frozen=True)
class Output:
    """A journal names each file before it is written, and the record gets the key once all are."""

    root: Path
    stage: str
    note: Note
    editable: bool = False  # a label that the user corrects stays in its place, for as long as ours would be the same

    @property
    def _journal(self) -> Path:
        return self.root / STATE / f"{self.stage}.files"

    @property
    def _record(self) -> Path:
        return self.root / STATE / f"{self.stage}.json"

    def _read(self) -> tuple[str | None, dict[str, Written]]:
        try:
            record = json.loads(self._record.read_bytes())
        except (FileNotFoundError, ValueError):
            return None, {}
        return record["key"], {name: Written(*facts) for name, *facts in record["sizes"]}

    def _write(self, key: str | None, written: dict[str, Written]) -> None:
        rows = [[name, *facts] if facts.digest else [name, facts.size] for name, facts in written.items()]
        files.write(self._record, json.dumps({"key": key, "sizes": rows}))

    def is_current(self, key: Key) -> bool:
        stored, written = self._read()
        if not key.accepts(stored):
            return False
        try:
            edited = [name for name, facts in written.items() if self._differs(name, facts)]
        except FileNotFoundError:
            return False
        if edited and not (self.editable and all(written[name].digest or name.endswith(TEXTS) for name in edited)):
            return False
        self._note_edits(edited)
        return True

    def _differs(self, name: str, facts: Written) -> bool:
        status = (path := self.root / name).stat()
        if status.st_size != facts.size or not facts.digest or status.st_mtime_ns == facts.modified_ns:
            return status.st_size != facts.size
        return files.file_digest(path) != facts.digest

    def _note_edits(self, names: list[str]) -> None:
        if names:
            self.note(
                f"Kept as you edited them in {self.root}: {some_of(names, 5)}. Delete one to have it written again. "
                "Training does not read the exports."
            )

    def owned(self) -> set[str]:
        return set(self._journal.read_text("utf-8").splitlines()) - {""} if self._journal.exists() else set()

    def refuse_others(self, *names: str) -> None:
        """Stop before long work whose result could not be written."""
        for name in set(names) - self.owned():
            self._refuse_if_there(name)

    def _refuse_if_there(self, name: str) -> None:
        if (self.root / name).exists():
            raise AbsynthError(f"{self.root / name} was not written by AbSynth; move it, or choose another --out")

    def keep_whole(self) -> Path | None:
        """Gives the stage's folder a second name, unless it has none or is half replaced."""
        if self._read()[0] is None or not (self.root / self.stage).is_dir():
            return None
        kept, scratch = self._free_place(), self.root / STATE / REPLACED
        shutil.rmtree(scratch, ignore_errors=True)
        files.link_tree(self.root / self.stage, scratch)
        kept.parent.mkdir(exist_ok=True)
        return scratch.rename(kept)

    def _free_place(self) -> Path:
        return files.unused(self.root / REPLACED / self.stage)

    def clear(self) -> None:
        if self.owned():
            self.replace(Key(""), iter(()))

    def replace(self, key: Key, contents: files.Files) -> None:
        (stored, before), owned, written = self._read(), self.owned(), dict[str, Written]()
        recorded_ns, same_inputs = self._record.stat().st_mtime_ns if before else 0, key.accepts(stored)
        place, stayed, moved = cache(self._free_place), list[str](), list[str]()

        def is_edited(name: str) -> bool:
            if name not in before or not (path := self.root / name).is_file():
                return False
            facts = before[name]
            undigested = not facts.digest and name.endswith(TEXTS) and self.editable
            return self._differs(name, facts) or (undigested and path.stat().st_mtime_ns > recorded_ns)

        def set_aside(name: str) -> None:
            files.link(self.root / name, place() / name.removeprefix(f"{self.stage}/"))
            moved.append(name)

        self._write(None, before)  # what we wrote must still be known after an interruption
        os.utime(self._record, ns=(recorded_ns, recorded_ns))
        with self._journal.open("a", encoding="utf-8", buffering=1) as journal:
            for name, content in contents:
                path = self.root / name
                if name not in owned:
                    self._refuse_if_there(name)
                    journal.write(f"\n{name}")
                if is_edited(name):
                    content = content if isinstance(content, Path) else b"".join(files.pieces(content))
                    ours = files.file_digest(content) if isinstance(content, Path) else files.content_digest(content)
                    if ours != files.file_digest(path):
                        unchanged = ours == before[name].digest or (same_inputs and not before[name].digest)
                        if self.editable and unchanged and isinstance(content, bytes):
                            written[name] = Written(len(content), 0, ours)
                            stayed.append(name)
                            continue
                        set_aside(name)
                written[name] = _put(path, content)
        stale = [name for name in owned - written.keys() if not Path(name).is_absolute() and ".." not in name]
        for name in filter(is_edited, stale):
            set_aside(name)
        _remove(self.root, map(Path, stale))
        files.write(self._journal, "\n".join(written))
        self._write(key.current, written)
        self._note_edits(stayed)
        if moved:
            self.note(f"Edited, but now out of date: {some_of(moved, 5)}. Your versions are kept in {place()}")


def _put(path: Path, content: Path | bytes | Iterable[str]) -> Written:
    if isinstance(content, Path):
        files.link(content, path)
        return Written(path.stat().st_size)
    digest = files.write_pieces(path, files.pieces(content))
    status = path.stat()
    return Written(status.st_size, status.st_mtime_ns, digest)


def _remove(root: Path, names: Iterable[Path]) -> None:
    folders = set[Path]()
    for name in names:
        files.remove(root / name)
        folders.update(name.parents[:-1])
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):  # it holds something else
            (root / folder).rmdir()
