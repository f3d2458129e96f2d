"""The frames and images of every split."""

from collections.abc import Iterable
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property, partial

from absynth_dsl.dataset.store import SceneFolder
from absynth_dsl.pipeline import preflight
from absynth_dsl.pipeline.stage import Stage
from absynth_dsl.workers.pool import run_all
from absynth_dsl.workers.splits import RenderedSplit, SplitSource

FIRST_SCENES = 24
LONG = 500  # images


@dataclass(frozen=True)
class Step:
    source: SplitSource
    indices: list[int]
    restyle: bool  # their frames are there

    @property
    def renders(self) -> bool:
        return isinstance(self.source, RenderedSplit) and not self.restyle

    @property
    def images(self) -> int:
        return sum(map(self.source.views, self.indices))


class FramesStage(Stage):
    """Each scene has its own record."""

    name = "frames"

    @cached_property
    def _plan(self) -> list[Step]:
        keys = self.run.keys
        steps = []
        for name, source in self.run.sources.items():
            unrendered, unstyled = [], []
            for folder in (SceneFolder(self.run.root, name, index) for index in range(source.scenes)):
                if not folder.has_frames(keys.frames[name], source.passes):
                    unrendered.append(folder.index)
                elif not folder.has_images(keys.images[name]):
                    unstyled.append(folder.index)
            steps += [Step(source, unrendered, restyle=False), Step(source, unstyled, restyle=True)]
        return [step for step in steps if step.indices]

    def prepare(self) -> None:
        new = [step for step in self._plan if not step.restyle]
        preflight.check_disk([(step.source, step.indices) for step in new], self.run.root, self.run.progress)
        if not self.run.ray:
            preflight.check_blender((step.source for step in new), self.run.root)
        if self._plan:
            self.spec.styling("train").check()
            for split in self.spec.splits.values():
                split.layout.plugin.check()
                split.camera.placement.plugin.check()

    def update(self) -> None:
        if self._plan:
            with self.run.timed(self.name):
                for step in _trials_first(self._plan):
                    self._generate(step)

    def _generate(self, step: Step) -> None:
        """Only rendering goes to a Ray cluster: the rest would spend longer in sending pictures than in working."""
        run, source = self.run, step.source
        work = source.work(partial(source.generate, run.keys.frames[source.name], run.keys.images[source.name]))
        if run.ray and isinstance(source, RenderedSplit) and step.renders:
            from absynth_dsl.workers.remote import run_remotely

            running = run_remotely(run.ray, source, work, step.indices)
        else:
            running = run_all(work, step.indices, source.workers(run.workers), source.root / "logs")
        title = f"{'Rendering' if step.renders else 'Styling' if step.restyle else 'Reading'} {source.name.strip('_')}"
        done = []
        with run.progress.stage(title, step.images) as stage, closing(running):
            for index, _ in running:
                stage.advance(source.views(index))
                done.append(index)
                if len(done) == FIRST_SCENES and isinstance(source, RenderedSplit):
                    preflight.check_first_scenes(self.spec, run.dataset, source.name, done)


def _trials_first(plan: Iterable[Step]) -> list[Step]:
    """A split that comes after long work renders one scene before it, in case it cannot be rendered at all."""
    trials = []
    rest = []
    images = 0
    for step in plan:
        first = 1 if step.renders and images >= LONG else 0
        trials.append(replace(step, indices=step.indices[:first]))
        rest.append(replace(step, indices=step.indices[first:]))
        images += step.images
    return [step for step in (*trials, *rest) if step.indices]
