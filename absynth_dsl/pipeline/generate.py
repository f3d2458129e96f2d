"""The frames and images of every split."""

import shutil
from collections.abc import Callable, Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from absynth_dsl.dataset.store import SceneFolder
from absynth_dsl.errors import AbsynthError
from absynth_dsl.pipeline.keys import Keys
from absynth_dsl.pipeline.tasks import SplitTasks, Tasks
from absynth_dsl.pipeline.workers import run_all
from absynth_dsl.progress import Progress

FIRST_SCENES = 24
LONG = 500  # images
# The least and the usual. An image that is styled counts as one more `rgb`.
BYTES_A_PIXEL = {"rgb": (0.1, 0.4), "instance": (0.01, 0.03), "depth": (1, 3), "normal": (0.3, 1), "uv": (0.3, 1)}


@dataclass(frozen=True)
class Step:
    tasks: Tasks
    indices: list[int]
    restyle: bool  # their frames are there

    @property
    def renders(self) -> bool:
        return isinstance(self.tasks, SplitTasks) and not self.restyle

    @property
    def images(self) -> int:
        return sum(map(self.tasks.views, self.indices))


def outstanding(splits: Iterable[Tasks], keys: Keys, root: Path, progress: Progress) -> list[Step]:
    """What is left to do, if the disk can hold it."""
    plan, least, usual = [], 0.0, 0.0
    for tasks in splits:
        unrendered, unstyled = [], []
        for folder in (SceneFolder(root, tasks.name, index) for index in range(tasks.scenes)):
            if not folder.has_frames(keys.frames[tasks.name], tasks.passes):
                unrendered.append(folder.index)
                pixels = 0 if folder.path.exists() else tasks.views(folder.index) * tasks.pixels
                sizes = [BYTES_A_PIXEL.get(name, (0, 0)) for name in (*tasks.passes, *["rgb"] * bool(tasks.styling))]
                least, usual = least + pixels * sum(s[0] for s in sizes), usual + pixels * sum(s[1] for s in sizes)
            elif not folder.has_images(keys.images[tasks.name]):
                unstyled.append(folder.index)
        plan += [step for step in (Step(tasks, unrendered, False), Step(tasks, unstyled, True)) if step.indices]
    if least > (free := shutil.disk_usage(root).free):
        raise AbsynthError(f"the frames need at least {least / 1e9:.1f} GB, and {root} has {free / 1e9:.1f} GB")
    if usual > min(1e9, free / 2):
        progress.note(f"The new frames will take about {usual / 1e9:.1f} GB of the {free / 1e9:.1f} GB that are free.")
    return plan


def generate(
    plan: Iterable[Step],
    keys: Keys,
    workers: int | None,
    progress: Progress,
    ray: str | None,
    inspect: Callable[[str, list[int]], None],
) -> None:
    """`inspect` is shown a split's first scenes while the rest are rendered. Only rendering goes to a Ray cluster: the
    rest would spend longer in sending pictures than in working."""
    for step in _trials_first(plan):
        tasks, done = step.tasks, []
        work = tasks.work(partial(tasks.generate, keys.frames[tasks.name], keys.images[tasks.name]))
        if ray and step.renders:
            from absynth_dsl.pipeline.remote import run_remotely

            assert isinstance(tasks, SplitTasks)
            running = run_remotely(ray, tasks, work, step.indices)
        else:
            running = run_all(work, step.indices, tasks.workers(workers), tasks.root / "logs")
        title = f"{'Rendering' if step.renders else 'Styling' if step.restyle else 'Reading'} {tasks.name.strip('_')}"
        with progress.stage(title, step.images) as stage, closing(running):
            for index, _ in running:
                stage.advance(tasks.views(index))
                done.append(index)
                if len(done) == FIRST_SCENES and isinstance(tasks, SplitTasks):
                    inspect(tasks.name, done)


def _trials_first(plan: Iterable[Step]) -> list[Step]:
    """A split that comes after long work renders one scene before it, in case it cannot be rendered at all."""
    trials, rest, images = [], [], 0
    for step in plan:
        first = 1 if step.renders and images >= LONG else 0
        trials.append(replace(step, indices=step.indices[:first]))
        rest.append(replace(step, indices=step.indices[first:]))
        images += step.images
    return [step for step in (*trials, *rest) if step.indices]
