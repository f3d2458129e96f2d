"""The exports, each with its own record. Those of a large dataset are written side by side."""

import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial

from absynth_dsl.dataset.dataset import Dataset
from absynth_dsl.errors import AbsynthError
from absynth_dsl.kinds import Exporter
from absynth_dsl.kinds.exporters import inside
from absynth_dsl.pipeline.folder import STATE
from absynth_dsl.pipeline.keys import Key
from absynth_dsl.pipeline.output import Output
from absynth_dsl.pipeline.stage import Stage
from absynth_dsl.spec.conflicts import RESERVED
from absynth_dsl.workers.pool import BASE_MEMORY, Work, run_all, team_size

LARGE = 2000  # images, from which a worker repays its start
Export = tuple[str, Exporter, Key]


class ExportsStage(Stage):
    name = "exports"

    def _output(self, name: str) -> Output:
        return Output(self.run.root, name, self.run.progress.note, editable=True)

    def prepare(self) -> None:
        """Another tool's dataset in the folder would stop an export only after all rendering."""
        indexes = "data.yaml", "camera.json", *(f"{split}.json" for split in self.spec.split_names)
        for name, exporter in self.spec.exporters().items():
            exporter.plugin.check()
            try:
                self._output(name).refuse_others(*(f"{name}/{file}" for file in indexes))
            except AbsynthError as error:
                raise AbsynthError(f"the export {name}: {error}") from None

    def key(self) -> Key:
        return self.run.keys.export(self.run.dataset.class_map).if_only(
            partial(self.run.same_labels, *self.run.dataset.scenes)
        )

    def update(self) -> None:
        run = self.run
        wanted = self.spec.exporters()
        key = self.key()
        for name in {journal.stem for journal in (run.root / STATE).glob("*.files")} - {*RESERVED, *wanted}:
            # One that is no longer asked for stays until the dataset changes.
            if not key.accepts(str(self._output(name).record().key).partition("-")[0]):
                self._output(name).clear()
        keys = {name: run.keys.of_exporter(key, exporter) for name, exporter in wanted.items()}
        outdated = [name for name in wanted if not self._output(name).is_current(keys[name])]
        if exports := [(name, wanted[name].plugin, keys[name].settled()) for name in outdated]:
            self._write(exports)

    def _write(self, exports: Sequence[Export]) -> None:
        run = self.run
        names = [name for name, _, _ in exports]
        images = sum(count.images for count in run.statistics.values())
        for name in names:
            run.progress.note(f"Exporting {name}")
        write = partial(_write_one, run.dataset, exports)
        if images >= LARGE and (team := min(team_size(run.workers, BASE_MEMORY), len(names))) > 1:
            work = Work("the export", write, timeout_seconds=900 + 10 * images, names=names)
            running = run_all(work, range(len(names)), team, run.root / "logs")
        else:
            running = ((index, write(index)) for index in range(len(names)))
        with closing(running):
            for index, (seconds, notes) in running:
                run.record_time(names[index], seconds)
                for note in notes:
                    run.progress.note(note)


def _write_one(dataset: Dataset, exports: Sequence[Export], index: int) -> tuple[float, list[str]]:
    name, exporter, key = exports[index]
    started = time.monotonic()
    notes: list[str] = []
    contents = ((f"{name}/{inside(exporter, path)}", content) for path, content in exporter(dataset))
    Output(dataset.root, name, notes.append, editable=True).replace(key, contents)
    return time.monotonic() - started, notes
