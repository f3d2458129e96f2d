"""The fast engine: a rasterised G-buffer, and lit shading without light transport."""

from collections.abc import Iterator

import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.core import Array, Job
from absynth_dsl.engines.fast.lit import LitScene
from absynth_dsl.engines.gbuffer import GBuffer
from absynth_dsl.engines.raster import Canvas


def render(job: Job, meshes: MeshStore) -> Iterator[tuple[GBuffer, Array | None]]:
    placed = [(meshes[body.mesh], transforms.world_from_mesh(body)) for body in job.bodies]
    lit = LitScene(job, placed) if job.shading == "lit" else None
    own_colors = lit and any(body.material.color is None for body in job.bodies)
    for camera in job.cameras:
        canvas = Canvas(camera)
        for body, (mesh, world_from_mesh) in zip(job.bodies, placed, strict=True):
            canvas.draw(mesh, world_from_mesh, silhouette=body.part is not None)
        colors = np.empty((3, camera.height, camera.width) if own_colors else (3, 0, 0), np.float32)
        gbuffer = canvas.gbuffer(colors if own_colors else None)
        yield gbuffer, lit.radiance(camera, gbuffer, colors) if lit else None
