"""The fast engine: a rasterised G-buffer, and lit shading without light transport."""

from collections.abc import Iterator

from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.core import Array, Job
from absynth_dsl.engines.fast.lit import LitScene
from absynth_dsl.engines.gbuffer import GBuffer
from absynth_dsl.engines.raster import drawn, placed_meshes


def render(job: Job, meshes: MeshStore) -> Iterator[tuple[GBuffer, Array | None]]:
    placed = placed_meshes(job.bodies, meshes)
    lit = LitScene(job, placed) if job.shading == "lit" else None
    clear = {index for index, body in enumerate(job.bodies) if body.material.clear and not body.absent}
    for camera in job.cameras:
        canvas = drawn(job.bodies, placed, camera)
        if lit is None:
            yield canvas.gbuffer(), None
        else:
            behind = lit.view(drawn(job.without(clear).bodies, placed, camera))[1] if clear else None
            yield lit.view(canvas, behind)
