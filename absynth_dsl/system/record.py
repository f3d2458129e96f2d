"""What a stage was made from, and the files that it left."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from absynth_dsl.system import files


class Written(NamedTuple):
    """A file as we left it. Of a frame, of a linked file and in format 2, there is only the size."""

    size: int
    modified_ns: int = 0
    digest: str = ""

    def differs(self, folder: Path, name: str) -> bool:
        status = os.stat(f"{folder}/{name}")  # noqa: PTH116 (a `Path` for each frame would double the time)
        if not self.digest or status.st_mtime_ns == self.modified_ns:
            return status.st_size != self.size
        return files.file_digest(folder / name) != self.digest


@dataclass(frozen=True)
class StageRecord:
    key: str | None = None  # none until every file is in place
    written: Mapping[str, Written] = field(default_factory=dict)
    ids: Any = None  # of the class map: every class that has had an id

    def changed(self, folder: Path) -> list[str] | None:
        """The files that are no longer as they were left, or None if one is missing."""
        try:
            return [name for name, facts in self.written.items() if facts.differs(folder, name)]
        except FileNotFoundError:
            return None

    @classmethod
    def read(cls, path: Path) -> "StageRecord":
        try:
            record = json.loads(path.read_bytes())
        except (FileNotFoundError, ValueError):
            return cls()
        # The class map's record of earlier releases has only the digest of its one file.
        rows = record.get("sizes") or [[path.name, 0, 0, digest] for digest in record.get("digests", [])[-1:]]
        return cls(record["key"], {name: Written(*facts) for name, *facts in rows}, record.get("ids"))

    def write(self, path: Path) -> None:
        rows = [[name, *facts] if facts.digest else [name, facts.size] for name, facts in self.written.items()]
        files.write(path, json.dumps({"key": self.key, "sizes": rows, "ids": self.ids}))
