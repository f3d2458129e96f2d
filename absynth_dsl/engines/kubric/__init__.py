"""The photoreal engine: a `kubric.Scene`, rendered by Kubric's Blender view with Cycles."""

from collections.abc import Iterator

import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.core import Array, Job
from absynth_dsl.engines.gbuffer import GBuffer
from absynth_dsl.engines.kubric.scene import build_scene, place_camera, placed
from absynth_dsl.engines.kubric.view import shared_view
from absynth_dsl.engines.raster import silhouettes


def start(device: str) -> None:
    """Raises if Blender, or that device, cannot be used."""
    shared_view().choose_device(device)


def blend_file(job: Job, meshes: MeshStore) -> bytes:
    """The scene as a Blender file with its pictures packed in, and a keyframe for each view. The light is that of the
    first."""
    view, objects = build_scene(job.in_pieces()[0].model_copy(update={"shading": "lit"}), meshes)
    for number, camera in enumerate(job.cameras):
        place_camera(view, camera)
        view.key_camera(number + 1)
        for added, body in zip(objects, job.of_view(number).in_pieces()[0].bodies if job.changes else (), strict=False):
            view.key_presence(added, not body.absent, number + 1)
            if job.moments:
                added.position, added.quaternion = placed(transforms.matrix(body.world_from_body)).values()
                view.key_pose(added, number + 1)
    return view.saved()


def render(job: Job, meshes: MeshStore) -> Iterator[tuple[GBuffer, Array | None]]:
    view, objects = build_scene(job, meshes)
    for camera in job.cameras:
        place_camera(view, camera)
        layers = view.render_layers(objects)
        seen = layers.body > 0
        normal = np.einsum("ij,hwj->ihw", camera.camera_from_world.rotation, layers.normal) * seen
        depth = np.where(seen, layers.depth / transforms.METRES_PER_MM, 0)
        normal = np.ascontiguousarray(normal, np.float32)
        whole = silhouettes(job, meshes, camera)  # what is hidden is in no picture, so it comes from the rasteriser
        gbuffer = GBuffer(layers.body, depth.astype(np.float32), normal, whole, view.device)
        yield gbuffer, layers.radiance if job.shading == "lit" else None
