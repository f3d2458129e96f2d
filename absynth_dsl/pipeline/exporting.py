"""The exports that are out of date. Those of a large dataset are written side by side."""

import time
from collections.abc import Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from absynth_dsl.dataset.annotations import Dataset
from absynth_dsl.dataset.exports import EXPORTS
from absynth_dsl.errors import AbsynthError
from absynth_dsl.pipeline.folder import Stopwatch
from absynth_dsl.pipeline.keys import Key
from absynth_dsl.pipeline.output import Output
from absynth_dsl.pipeline.workers import BASE_MEMORY, Work, run_all, team_size
from absynth_dsl.progress import Progress
from absynth_dsl.spec.scene import Spec

LARGE = 2000  # images, from which a worker repays its start


def refuse_others(spec: Spec, root: Path) -> None:
    """Another tool's dataset in the folder would stop an export only after all rendering."""
    for name in spec.scene.export:
        indexes = [f"{name}/{file}" for file in ("data.yaml", "camera.json", *(f"{s}.json" for s in spec.split_names))]
        try:
            Output(root, name, print).refuse_others(*indexes)
        except AbsynthError as error:
            raise AbsynthError(f"the export {name}: {error}") from None


def outstanding(spec: Spec, root: Path, key: Key, progress: Progress) -> list[str]:
    wanted = {*spec.scene.export, *(name for split in spec.splits.values() for name in split.render.passes)}
    names: list[str] = []
    for output in (Output(root, name, progress.note, editable=True) for name in EXPORTS):
        if output.is_current(key):
            continue
        if output.stage in wanted:
            names.append(output.stage)
        else:
            output.clear()
    return names


def export(
    dataset: Dataset,
    names: Sequence[str],
    key: Key,
    images: int,
    workers: int | None,
    timed: Stopwatch,
    progress: Progress,
) -> None:
    for name in names:
        progress.note(f"Exporting {name}")
    write, places = partial(_write, dataset, names, key.settled()), range(len(names))
    if images >= LARGE and (team := min(team_size(workers, BASE_MEMORY), len(names))) > 1:
        work = Work("the export", write, timeout_seconds=900 + 10 * images, names=names)
        running = run_all(work, places, team, dataset.root / "logs")
    else:
        running = ((place, write(place)) for place in places)
    with closing(running):
        for place, (seconds, notes) in running:
            timed.record(names[place], seconds)
            for note in notes:
                progress.note(note)


def _write(dataset: Dataset, names: Sequence[str], key: Key, place: int) -> tuple[float, list[str]]:
    started, notes = time.monotonic(), list[str]()
    Output(dataset.root, names[place], notes.append, editable=True).replace(key, EXPORTS[names[place]](dataset))
    return time.monotonic() - started, notes
