"""Each scene's job as a file."""

from contextlib import closing
from functools import partial
from pathlib import Path

from absynth_dsl.pipeline.folder import locked
from absynth_dsl.pipeline.keys import Key
from absynth_dsl.pipeline.output import Output
from absynth_dsl.progress import Progress
from absynth_dsl.spec.scene import Spec
from absynth_dsl.system.files import Files
from absynth_dsl.workers.pool import BASE_MEMORY, run_all, team_size
from absynth_dsl.workers.splits import BLENDER_MEMORY, RenderedSplit


def write_jobs(spec: Spec, root: Path, blend: bool, workers: int | None, progress: Progress) -> None:
    def jobs() -> Files:
        for name, split in spec.splits.items():
            source = RenderedSplit.prepare(spec, name, root)
            work = source.work(partial(source.job_files, blend))
            team = team_size(workers, BASE_MEMORY + BLENDER_MEMORY * blend)
            with (
                progress.stage(f"Compiling {name}", split.scenes, "scenes") as stage,
                closing(run_all(work, range(split.scenes), team, root / "logs")) as finished,
            ):
                for index, made in finished:
                    yield from ((f"jobs/{name}/{index:06d}.{suffix}", content) for suffix, content in made.items())
                    stage.advance()

    with locked(root):
        Output(root, "jobs", progress.note).replace(Key(""), jobs())
