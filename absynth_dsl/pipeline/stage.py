"""A stage of a run, which is redone only when what it was made from has changed."""

import shutil
from pathlib import Path
from typing import ClassVar

from absynth_dsl.pipeline.context import Context
from absynth_dsl.pipeline.folder import STATE
from absynth_dsl.pipeline.keys import Key
from absynth_dsl.pipeline.output import Output
from absynth_dsl.system.files import Files


class Stage:
    """Most stages give only `name`, `key` and `contents`. One with several records overrides `update`."""

    name: ClassVar[str]
    claims: ClassVar[tuple[str, ...]] = ()  # files that it will write, and that must not be someone else's
    work: ClassVar[str] = "work"  # the name of its `work_folder`
    follows: ClassVar[tuple[str, ...]] = ()  # stages after which it is redone, even under the same key

    def __init__(self, run: Context) -> None:
        self.run, self.spec = run, run.spec
        self.output = Output(run.root, self.name, run.progress.note)

    def is_wanted(self) -> bool:
        return True

    def prepare(self) -> None:
        """Raises for what would fail later. Every stage is prepared before any is updated."""
        self.output.refuse_others(*self.claims)

    def key(self) -> Key:
        raise NotImplementedError

    def contents(self) -> Files:
        raise NotImplementedError

    def is_current(self) -> bool:
        return set(self.follows).isdisjoint(self.run.redone) and self.output.is_current(self.key())

    def work_folder(self) -> Path:
        """For work that is resumed after an interruption. It is removed with another key, or once the files are in."""
        key = self.key()
        folders = list((self.run.root / STATE).glob(f"{self.work}/*"))
        own = next(
            (path for path in folders if key.accepts(path.name)), self.run.root / STATE / self.work / key.current
        )
        for other in set(folders) - {own}:
            shutil.rmtree(other)
        return own

    def update(self) -> None:
        if not self.is_current():
            with self.run.timed(self.name):
                self.output.replace(self.key(), self.contents())
            shutil.rmtree(self.run.root / STATE / self.work, ignore_errors=True)
