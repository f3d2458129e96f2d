"""From a split and a scene's index to a job. The job depends on nothing else."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.compiler import appearance
from absynth_dsl.compiler.cameras import draw_camera
from absynth_dsl.compiler.items import draw_objects
from absynth_dsl.core import Array, Body, Job, Pose, Streams
from absynth_dsl.core.job import Material
from absynth_dsl.kinds import Arrangement, Item
from absynth_dsl.spec.scene import Split

BOX_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
SHEET_GAP = 5e-5  # of the scene's extent; Cycles cannot tell surfaces apart that are a tenth as near


def compile_job(name: str, split: Split, index: int, meshes: MeshStore, photos: tuple[Path, ...] = ()) -> Job:
    """`photos` are the pictures in the split's `background.images`."""
    streams = Streams(split.seed, name, index)
    arrangement = split.layout.plugin(draw_objects(split, streams, meshes), streams("layout"))
    corners = _corners(arrangement)
    in_bin = bool(arrangement.container)
    extent_mm = float(np.linalg.norm(np.ptp(corners, axis=0)))
    cameras = [draw_camera(split.camera, view, corners, in_bin, streams("camera", view)) for view in range(split.views)]

    rng = streams("materials")
    # `Job` has the labelled bodies first, in whichever order a layout gives them.
    placed = sorted(_clear_of_floor(arrangement, SHEET_GAP * extent_mm), key=lambda pair: pair[0].part is None)
    bodies = [_body(item, pose, appearance.draw_material(item, rng)) for item, pose in placed]
    rng = streams("background")
    container = appearance.draw_container(extent_mm, rng)
    bodies += [_body(item, pose, container) for item, pose in arrangement.container]
    if arrangement.floor_mm is not None:
        floor = Item(meshes, "plane", (200 * extent_mm, 200 * extent_mm, 1))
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


def _corners(arrangement: Arrangement) -> Array:
    """(N, 3): of boxes around what a camera should take in. Distractors count only where there is nothing else."""
    framed = [(item, pose) for item, pose in arrangement.placed if item.part] or arrangement.placed
    corners = []
    for item, pose in (*arrangement.container, *framed):
        world_from_body = transforms.matrix(pose)
        corners.append(BOX_CORNERS * item.size_mm @ world_from_body[:3, :3].T + world_from_body[:3, 3])
    return np.concatenate(corners or [BOX_CORNERS * 100])


def _clear_of_floor(arrangement: Arrangement, gap_mm: float) -> Iterator[tuple[Item, Pose]]:
    """A part with no thickness would z-fight with the floor that it lies on, so it is lifted by the gap."""
    floor_mm = 0 if arrangement.container else arrangement.floor_mm
    for item, pose in arrangement.placed:
        if floor_mm is not None and item.part and not (item.mesh.closed and item.size_mm.min() > gap_mm):
            x, y, z = pose.translation_mm
            if abs((height := z + item.lowest_mm(pose.rotation)) - floor_mm) < gap_mm:
                pose = Pose(rotation=pose.rotation, translation_mm=(x, y, z - height + floor_mm + gap_mm))
        yield item, pose


def _body(item: Item, pose: Pose, material: Material) -> Body:
    return Body(mesh=item.mesh_name, part=item.part, scale=item.scale, world_from_body=pose, material=material)
