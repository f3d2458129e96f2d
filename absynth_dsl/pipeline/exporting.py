"""The exports that are out of date. Those of a large dataset are written side by side."""

import time
from collections.abc import Collection, Sequence
from contextlib import closing
from functools import partial

from absynth_dsl.dataset.annotations import Dataset
from absynth_dsl.dataset.exports import EXPORTS
from absynth_dsl.pipeline.folder import Output, Stopwatch
from absynth_dsl.pipeline.workers import Work, run_all
from absynth_dsl.progress import Progress

LARGE = 2000  # images, from which a worker repays its start


def export(
    dataset: Dataset, wanted: Collection[str], key: str, images: int, workers: int, timed: Stopwatch, progress: Progress
) -> None:
    names = []
    for output in (Output(dataset.root, name) for name in EXPORTS):
        if output.is_current(key):
            continue
        if output.stage in wanted:
            progress.note(f"Exporting {output.stage}")
            names.append(output.stage)
        elif output.owned():  # no longer asked for, and out of date
            output.replace("", iter(()))
    write, places, workers = partial(_write, dataset, names, key), range(len(names)), min(workers, len(names))
    if workers > 1 and images >= LARGE:
        work = Work("the export", write, timeout_seconds=900 + 10 * images, names=names)
        running = run_all(work, places, workers, dataset.root / "logs")
    else:
        running = ((place, write(place)) for place in places)
    with closing(running):
        for place, seconds in running:
            timed.record(names[place], seconds)


def _write(dataset: Dataset, names: Sequence[str], key: str, place: int) -> float:
    started = time.monotonic()
    Output(dataset.root, names[place]).replace(key, EXPORTS[names[place]](dataset))
    return time.monotonic() - started
