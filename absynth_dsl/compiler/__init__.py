"""From a split and a scene's index to a job. The job depends on nothing else."""

from pathlib import Path

import numpy as np

from absynth_dsl.arrays import Rng
from absynth_dsl.compiler import appearance
from absynth_dsl.compiler.cameras import draw_camera
from absynth_dsl.compiler.drop import drop
from absynth_dsl.compiler.items import Arrangement, Item, draw_distractors, draw_parts, least_parts
from absynth_dsl.compiler.placed import fixed, floating
from absynth_dsl.compiler.rest import rest
from absynth_dsl.geometry.store import MeshStore
from absynth_dsl.job import Body, Job, Material, Pose
from absynth_dsl.spec.layout import Drop, Fixed, Float, Rest
from absynth_dsl.spec.scene import Split
from absynth_dsl.streams import Streams

SHEET_GAP = 5e-5  # of the scene's extent; Cycles cannot tell surfaces apart that are a tenth as near


def compile_job(name: str, split: Split, index: int, meshes: MeshStore, photos: tuple[Path, ...] = ()) -> Job:
    """`photos` are the pictures in the split's `background.images`."""
    streams = Streams(split.seed, name, index)
    parts = draw_parts(split, streams("objects"))
    items = parts + draw_distractors(split, streams("distractors"), meshes)
    arrangement = _arrange(split, items, streams("layout"), meshes)
    corners, in_bin = arrangement.corners(meshes), bool(arrangement.container)
    extent_mm = float(np.linalg.norm(np.ptp(corners, axis=0)))
    cameras = [draw_camera(split.camera, view, corners, in_bin, streams("camera", view)) for view in range(split.views)]

    rng = streams("materials")
    placed = arrangement.clear_of_floor(SHEET_GAP * extent_mm, meshes)
    bodies = [_body(item, pose, appearance.draw_material(item, rng, meshes)) for item, pose in placed]
    rng = streams("background")
    container = appearance.draw_container(extent_mm, rng)
    bodies += [_body(item, pose, container) for item, pose in arrangement.container]
    if arrangement.floor_mm is not None:
        floor = Item("plane", None, (200 * extent_mm, 200 * extent_mm, 1))
        material = appearance.draw_floor(split.background, photos, extent_mm, rng)
        bodies.append(_body(floor, Pose(translation_mm=(0, 0, arrangement.floor_mm)), material))
    return Job(
        split=name,
        index=index,
        engine=split.render.engine,
        shading=split.render.shading,
        samples=split.render.samples,
        device=split.render.device,
        bodies=tuple(bodies),
        lighting=appearance.draw_lighting(split.lighting, extent_mm, streams("lighting")),
        cameras=tuple(cameras),
    )


def _arrange(split: Split, items: list[Item], rng: Rng, meshes: MeshStore) -> Arrangement:
    match layout := split.layout:
        case Drop():
            return drop(layout, items, least_parts(split, layout), rng, meshes)
        case Rest():
            return rest(layout, items, rng, meshes)
        case Float():
            return floating(layout, items, rng, meshes)
        case Fixed():
            return fixed(layout, items, rng)


def _body(item: Item, pose: Pose, material: Material) -> Body:
    return Body(mesh=item.mesh, part=item.part, scale=item.scale, world_from_body=pose, material=material)
