"""Engines turn a job into frames. Each finds the surfaces, and the radiance if lit; the rest is shared."""

from collections.abc import Collection, Iterator

from absynth_dsl.engines import fast, passes, sensor
from absynth_dsl.engines.labels import label
from absynth_dsl.frame import Frame
from absynth_dsl.geometry.store import MeshStore
from absynth_dsl.job import Job, Pass


def render(job: Job, meshes: MeshStore, wanted: Collection[Pass] = ()) -> Iterator[Frame]:
    """A frame for each camera. A Kubric job loads Blender into the calling process, so give it to a worker."""
    if job.engine == "kubric":
        from absynth_dsl.engines import kubric

        views = kubric.render(job, meshes)
    else:
        views = fast.render(job, meshes)
    for camera, (surfaces, radiance) in zip(job.cameras, views, strict=True):
        instance = passes.instance(surfaces, job.labelled)
        if radiance is None:
            rgb, jpeg = passes.false_color(surfaces, job, camera), None
        else:
            rgb, jpeg = sensor.develop(radiance, camera.effects)
        yield Frame(
            rgb=rgb,
            jpeg=jpeg,
            instance=instance,
            labels=label(job, instance, surfaces.silhouettes),
            depth=surfaces.depth if "depth" in wanted else None,
            normal=passes.normal(surfaces) if "normal" in wanted else None,
            uv=passes.uv(surfaces, job, camera, meshes) if "uv" in wanted else None,
        )
