"""Engines turn a job into frames. Each gives a G-buffer, and the radiance if lit; the rest is shared."""

from collections.abc import Collection, Iterator

from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.core import Array, Camera, Frame, Job, Pass
from absynth_dsl.engines import fast, passes, sensor
from absynth_dsl.engines.distortion import Lens
from absynth_dsl.engines.gbuffer import GBuffer
from absynth_dsl.engines.labels import label


def render(job: Job, meshes: MeshStore, wanted: Collection[Pass] = ()) -> Iterator[Frame]:
    """A frame for each camera. A Kubric job loads Blender into the calling process, so give it to a worker."""
    pinhole_job = job.model_copy(update={"cameras": tuple(Lens.of(camera).pinhole for camera in job.cameras)})
    if job.engine == "kubric":
        from absynth_dsl.engines import kubric

        views = kubric.render(pinhole_job, meshes)
    else:
        views = fast.render(pinhole_job, meshes)
    for camera, (gbuffer, radiance) in zip(job.cameras, views, strict=True):
        lens = Lens.of(camera)
        instance = lens.exact(passes.instance(gbuffer, job.labelled))
        if radiance is None:
            rgb = lens.exact(passes.false_color(gbuffer, job, lens.pinhole))
            jpeg = None
        else:
            rgb, jpeg = sensor.develop(lens.smooth(radiance), camera.effects)
        yield Frame(
            rgb=rgb,
            jpeg=jpeg,
            instance=instance,
            labels=label(job, camera, instance, lens.silhouettes(gbuffer.silhouettes), "amodal" in wanted),
            device=gbuffer.device,
            photo=None,
            **_data(wanted, gbuffer, job, lens, meshes),
        )


def data_passes(job: Job, camera: Camera, meshes: MeshStore, wanted: Collection[Pass]) -> dict[str, Array]:
    """Those of one view on the fast engine, with no shading."""
    lens = Lens.of(camera)
    [(gbuffer, _)] = fast.render(job.model_copy(update={"cameras": (lens.pinhole,), "shading": "false_color"}), meshes)
    return _data(wanted, gbuffer, job, lens, meshes)


def _data(wanted: Collection[Pass], gbuffer: GBuffer, job: Job, lens: Lens, meshes: MeshStore) -> dict[str, Array]:
    return {name: lens.exact(pixels) for name, pixels in passes.data_passes(wanted, gbuffer, job, lens.pinhole, meshes)}
