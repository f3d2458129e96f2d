"""Engines turn a job into frames. Each gives a G-buffer, and the radiance if lit; the rest is shared."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import repeat

import numpy as np

from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.core import Array, Camera, Frame, Image, Job, Pass
from absynth_dsl.engines import fast, flow, optics, passes, plate, raster, sensor
from absynth_dsl.engines.distortion import Lens
from absynth_dsl.engines.gbuffer import UNSEEN, GBuffer
from absynth_dsl.engines.labels import label

Views = Iterator[tuple[GBuffer, Array | None]]


def render(job: Job, meshes: MeshStore, wanted: Collection[Pass] = ()) -> Iterator[Frame]:
    """A frame for each camera. A Kubric job loads Blender into the calling process, so give it to a worker."""
    for unchanging in map(job.of_view, range(len(job.cameras))) if job.changes else [job]:
        yield from _frames(unchanging, meshes, wanted)


def _frames(job: Job, meshes: MeshStore, wanted: Collection[Pass]) -> Iterator[Frame]:
    # The plate's views come first, since Blender holds one scene at a time.
    empty = [radiance for _, radiance in _views(plate.emptied(job), meshes)] if job.plate else repeat(None)
    pairs = tuple(own for camera in job.cameras for own in (camera, camera.right) if own)
    views = _views(job.model_copy(update={"cameras": pairs}), meshes)
    for camera, unoccupied in zip(job.cameras, empty, strict=False):
        lens = Lens.of(camera)
        gbuffer, radiance = next(views)
        instance = lens.exact(passes.instance(gbuffer, job.labelled))
        rgb, jpeg = _picture(job, camera, gbuffer, radiance, unoccupied)
        yield Frame(
            rgb=rgb,
            jpeg=jpeg,
            instance=instance,
            labels=label(job, camera, instance, lens.silhouettes(gbuffer.silhouettes), "amodal" in wanted),
            device=gbuffer.device,
            photo=None,
            right=_picture(job, camera.right, *next(views), None)[0] if camera.right else None,
            **_data(wanted, gbuffer, job, camera, meshes),
        )


def _picture(
    job: Job, camera: Camera, gbuffer: GBuffer, radiance: Array | None, unoccupied: Array | None
) -> tuple[Image, bytes | None]:
    """With its JPEG file, if it has one."""
    lens, effects = Lens.of(camera), camera.effects
    if radiance is None:
        rgb = lens.exact(passes.false_color(gbuffer, job, lens.pinhole))
        if effects.shutter_frames or effects.aperture:
            rgb = _blurred(rgb.astype(np.float32), job, camera, gbuffer).round().astype(np.uint8)
        return rgb, None
    radiance = lens.smooth(radiance)
    if unoccupied is not None:
        radiance = plate.composite(job, lens.exact(gbuffer.body), radiance, lens.smooth(unoccupied))
    return sensor.develop(_blurred(radiance, job, camera, gbuffer), effects, metered=unoccupied is None)


def _blurred(picture: Array, job: Job, camera: Camera, gbuffer: GBuffer) -> Array:
    lens, effects = Lens.of(camera), camera.effects
    if effects.aperture:
        picture = optics.defocused(picture, lens.exact(gbuffer.depth), camera)
    if effects.shutter_frames:
        backward, forward = (flow.flow(name, gbuffer, job, lens.pinhole, camera.distortion) for name in flow.STEPS)
        streaks = lens.exact((forward - backward) * np.float32(effects.shutter_frames / 2))
        picture = optics.motion_blurred(picture, lens.exact(gbuffer.depth), streaks)
    return picture


def _views(job: Job, meshes: MeshStore) -> Views:
    """The engine's, through pinhole cameras. It is spared a video's absent bodies, which may be most."""
    job = job.model_copy(update={"cameras": tuple(Lens.of(camera).pinhole for camera in job.cameras)})
    present = [index for index, body in enumerate(job.bodies) if not (body.absent and job.moments)]
    if len(present) == len(job.bodies):
        yield from _views_of_pieces(job, meshes)
        return
    ids = _ids(present)
    for gbuffer, radiance in _views_of_pieces(job.only(present), meshes):
        drawn = dict(zip(present, gbuffer.silhouettes, strict=False))
        silhouettes = [drawn.get(index, UNSEEN) for index in range(job.labelled)]
        piece = gbuffer.piece
        if piece is not None:
            piece = _ids(np.flatnonzero(np.isin(job.in_pieces()[1], present)).tolist())[piece]
        yield replace(gbuffer, body=ids[gbuffer.body], piece=piece, silhouettes=silhouettes), radiance


def _views_of_pieces(job: Job, meshes: MeshStore) -> Views:
    """The engine is given the bodies' pieces, and the G-buffer names the wholes."""
    if job.engine == "kubric":
        from absynth_dsl.engines.kubric import render as engine
    else:
        engine = fast.render
    if not any(body.pieces for body in job.bodies):
        yield from engine(job, meshes)
        return
    pieces, owners = job.in_pieces()
    for camera, (gbuffer, radiance) in zip(job.cameras, engine(pieces, meshes), strict=True):
        wholes = raster.silhouettes(job, meshes, camera)
        yield replace(gbuffer, body=_ids(owners)[gbuffer.body], piece=gbuffer.body, silhouettes=wholes), radiance


def _ids(indices: list[int]) -> Array:
    """From a G-buffer's ids to those of the bodies that they stand for."""
    return np.array([-1, *indices]).astype(np.uint16) + np.uint16(1)


def data_passes(job: Job, meshes: MeshStore, wanted: Collection[Pass]) -> dict[str, Array]:
    """Those of a job's one view on the fast engine, with no shading."""
    [(gbuffer, _)] = _views(job.model_copy(update={"engine": "fast", "shading": "false_color"}), meshes)
    return _data(wanted, gbuffer, job, job.cameras[0], meshes)


def _data(wanted: Collection[Pass], gbuffer: GBuffer, job: Job, camera: Camera, meshes: MeshStore) -> dict[str, Array]:
    lens = Lens.of(camera)
    found = dict(passes.data_passes(wanted, gbuffer, job, lens.pinhole, meshes))
    found |= {own: flow.flow(own, gbuffer, job, lens.pinhole, camera.distortion) for own in flow.STEPS if own in wanted}
    return {name: lens.exact(pixels) for name, pixels in found.items()}
