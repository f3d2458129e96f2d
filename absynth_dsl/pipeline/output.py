"""The files of a stage. We replace or remove only files that we wrote, and keep what the user has changed in them."""

import os
import shutil
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any

from absynth_dsl.errors import AbsynthError, some_of
from absynth_dsl.pipeline.folder import STATE
from absynth_dsl.pipeline.keys import Key
from absynth_dsl.system import files
from absynth_dsl.system.record import StageRecord, Written

REPLACED = "replaced"  # the folder of what a run would otherwise have destroyed
TEXTS = ".txt", ".json", ".yaml"
Note = Callable[[str], None]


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

    def record(self) -> StageRecord:
        return StageRecord.read(self._record)

    def is_current(self, key: Key) -> bool:
        record = self.record()
        if not key.accepts(record.key) or (edited := record.changed(self.root)) is None:
            return False
        if not all(self.editable and (record.written[name].digest or name.endswith(TEXTS)) for name in edited):
            return False
        self._note_edits(edited)
        return True

    def is_edited(self, name: str) -> bool:
        """Or not ours at all. While it was being replaced it counts as ours, and `replace` keeps any edit."""
        record = self.record()
        if record.key is None:
            return name not in self.owned()
        return name not in record.written or record.written[name].differs(self.root, name)

    def _note_edits(self, names: list[str]) -> None:
        if names:
            self.note(
                f"Kept as you edited them in {self.root}: {some_of(names, 5)}. Delete one to have it written again. "
                "Training does not read the exports."
            )

    def owned(self) -> set[str]:
        if not self._journal.exists():
            return set(self.record().written)
        return set(self._journal.read_text("utf-8").splitlines()) - {""}

    def refuse_others(self, *names: str) -> None:
        """Stop before long work whose result could not be written."""
        for name in set(names) - self.owned():
            self._refuse_if_there(name)

    def _refuse_if_there(self, name: str) -> None:
        if (self.root / name).exists():
            raise AbsynthError(f"{self.root / name} was not written by AbSynth; move it, or choose another --out")

    def keep_whole(self) -> Path | None:
        """Gives the stage's folder a second name, unless it has none or is half replaced."""
        if self.record().key is None or not (self.root / self.stage).is_dir():
            return None
        kept = self._free_folder()
        scratch = self.root / STATE / REPLACED
        shutil.rmtree(scratch, ignore_errors=True)
        files.link_tree(self.root / self.stage, scratch)
        kept.parent.mkdir(exist_ok=True)
        return scratch.rename(kept)

    def _free_folder(self) -> Path:
        return files.unused(self.root / REPLACED / self.stage)

    def clear(self) -> None:
        if self.owned():
            self.replace(Key(""), iter(()))

    def replace(self, key: Key, contents: files.Files, ids: Any = None) -> None:
        record = self.record()
        owned = self.owned()
        written: dict[str, Written] = {}
        before = record.written
        recorded_ns = self._record.stat().st_mtime_ns if before else 0
        same_inputs = key.accepts(record.key)
        aside = cache(self._free_folder)
        stayed: list[str] = []
        moved: list[str] = []

        def is_edited(name: str) -> bool:
            if name not in before or not (path := self.root / name).is_file():
                return False
            facts = before[name]
            undigested = not facts.digest and name.endswith(TEXTS) and self.editable
            return facts.differs(self.root, name) or (undigested and path.stat().st_mtime_ns > recorded_ns)

        def set_aside(name: str) -> None:
            files.link(self.root / name, aside() / name.removeprefix(f"{self.stage}/"))
            moved.append(name)

        replace(record, key=None).write(self._record)  # what we wrote must still be known after an interruption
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
        StageRecord(key.current, written, ids).write(self._record)
        self._note_edits(stayed)
        if moved:
            self.note(f"Edited, but now out of date: {some_of(moved, 5)}. Your versions are kept in {aside()}")


def _put(path: Path, content: Path | bytes | Iterable[str]) -> Written:
    if isinstance(content, Path):
        files.link(content, path)
        return Written(path.stat().st_size)
    digest = files.write_pieces(path, files.pieces(content))
    status = path.stat()
    return Written(status.st_size, status.st_mtime_ns, digest)


def _remove(root: Path, names: Iterable[Path]) -> None:
    folders: set[Path] = set()
    for name in names:
        files.remove(root / name)
        folders.update(name.parents[:-1])
    for folder in sorted(folders, reverse=True):
        with suppress(OSError):  # it holds something else
            (root / folder).rmdir()
