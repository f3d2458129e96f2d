"""Engines turn a job into frames. Each gives a G-buffer, and the radiance if lit; the rest is shared."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import repeat

import numpy as np

from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.core import Array, Frame, Job, Pass
from absynth_dsl.engines import fast, passes, plate, raster, sensor
from absynth_dsl.engines.distortion import Lens
from absynth_dsl.engines.gbuffer import GBuffer
from absynth_dsl.engines.labels import label


def render(job: Job, meshes: MeshStore, wanted: Collection[Pass] = ()) -> Iterator[Frame]:
    """A frame for each camera. A Kubric job loads Blender into the calling process, so give it to a worker."""
    for unchanging in map(job.of_view, range(len(job.cameras))) if job.changes else [job]:
        yield from _frames(unchanging, meshes, wanted)


def _frames(job: Job, meshes: MeshStore, wanted: Collection[Pass]) -> Iterator[Frame]:
    # The plate's views come first, since Blender holds one scene at a time.
    empty = [radiance for _, radiance in _views(plate.emptied(job), meshes)] if job.plate else repeat(None)
    for camera, (gbuffer, radiance), unoccupied in zip(job.cameras, _views(job, meshes), empty, strict=False):
        lens = Lens.of(camera)
        instance = lens.exact(passes.instance(gbuffer, job.labelled))
        if radiance is None:
            rgb = lens.exact(passes.false_color(gbuffer, job, lens.pinhole))
            jpeg = None
        elif unoccupied is None:
            rgb, jpeg = sensor.develop(lens.smooth(radiance), camera.effects)
        else:
            radiance = plate.composite(job, lens.exact(gbuffer.body), lens.smooth(radiance), lens.smooth(unoccupied))
            rgb, jpeg = sensor.develop(radiance, camera.effects, metered=False)
        yield Frame(
            rgb=rgb,
            jpeg=jpeg,
            instance=instance,
            labels=label(job, camera, instance, lens.silhouettes(gbuffer.silhouettes), "amodal" in wanted),
            device=gbuffer.device,
            photo=None,
            **_data(wanted, gbuffer, job, lens, meshes),
        )


def _views(job: Job, meshes: MeshStore) -> Iterator[tuple[GBuffer, Array | None]]:
    """The engine's, through pinhole cameras. It is given the bodies' pieces, and the G-buffer names the wholes."""
    job = job.model_copy(update={"cameras": tuple(Lens.of(camera).pinhole for camera in job.cameras)})
    if job.engine == "kubric":
        from absynth_dsl.engines.kubric import render as engine
    else:
        engine = fast.render
    if not any(body.pieces for body in job.bodies):
        yield from engine(job, meshes)
        return
    pieces, owners = job.in_pieces()
    ids = np.array([-1, *owners]).astype(np.uint16) + np.uint16(1)
    for camera, (gbuffer, radiance) in zip(job.cameras, engine(pieces, meshes), strict=True):
        wholes = raster.silhouettes(job, meshes, camera)
        yield replace(gbuffer, body=ids[gbuffer.body], piece=gbuffer.body, silhouettes=wholes), radiance


def data_passes(job: Job, meshes: MeshStore, wanted: Collection[Pass]) -> dict[str, Array]:
    """Those of a job's one view on the fast engine, with no shading."""
    [(gbuffer, _)] = _views(job.model_copy(update={"engine": "fast", "shading": "false_color"}), meshes)
    return _data(wanted, gbuffer, job, Lens.of(job.cameras[0]), meshes)


def _data(wanted: Collection[Pass], gbuffer: GBuffer, job: Job, lens: Lens, meshes: MeshStore) -> dict[str, Array]:
    return {name: lens.exact(pixels) for name, pixels in passes.data_passes(wanted, gbuffer, job, lens.pinhole, meshes)}
