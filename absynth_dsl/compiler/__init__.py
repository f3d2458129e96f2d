"""From a split and a scene's index to a job. The job depends on nothing else."""

from pathlib import Path

import numpy as np

from absynth_dsl.compiler import appearance
from absynth_dsl.compiler.cameras import draw_camera
from absynth_dsl.compiler.drop import drop
from absynth_dsl.compiler.items import draw_distractors, draw_parts
from absynth_dsl.compiler.rest import rest
from absynth_dsl.geometry.store import MeshStore
from absynth_dsl.job import Body, Job, Material, Pose
from absynth_dsl.spec.layout import Drop
from absynth_dsl.spec.scene import Split
from absynth_dsl.streams import Streams


def compile_job(name: str, split: Split, index: int, meshes: MeshStore, photos: tuple[Path, ...] = ()) -> Job:
    """`photos` are the pictures in the split's `background.images`."""
    streams = Streams(split.seed, name, index)
    parts = draw_parts(split, streams("objects"))
    items = parts + draw_distractors(split, streams("distractors"), meshes)
    if isinstance(split.layout, Drop):
        arrangement = drop(split.layout, items, streams("layout"), meshes)
    else:
        arrangement = rest(split.layout, items, streams("layout"), meshes)

    corners = arrangement.corners(meshes)
    extent_mm = float(np.linalg.norm(np.ptp(corners, axis=0)))
    in_bin = bool(arrangement.walls)
    cameras = [draw_camera(split.camera, corners, in_bin, streams("camera", view)) for view in range(split.views)]

    rng = streams("materials")
    bodies = [
        Body(
            mesh=item.mesh,
            part=item.part,
            scale=item.scale,
            world_from_body=pose,
            material=appearance.draw_material(item, rng, meshes),
        )
        for item, pose in arrangement.placed
    ]
    rng = streams("background")
    container = appearance.draw_container(extent_mm, rng)
    bodies += [_scenery("box", size, centre, container) for size, centre in arrangement.walls]
    floor = appearance.draw_floor(split.background, photos, extent_mm, rng)
    bodies.append(_scenery("plane", (200 * extent_mm, 200 * extent_mm, 1), (0, 0, arrangement.floor_mm), floor))
    return Job(
        split=name,
        index=index,
        engine=split.render.engine,
        shading=split.render.shading,
        samples=split.render.samples,
        bodies=tuple(bodies),
        lighting=appearance.draw_lighting(split.lighting, extent_mm, streams("lighting")),
        cameras=tuple(cameras),
    )


def _scenery(mesh: str, size: tuple[float, float, float], at: tuple[float, float, float], material: Material) -> Body:
    return Body(mesh=mesh, part=None, scale=size, world_from_body=Pose(translation_mm=at), material=material)
