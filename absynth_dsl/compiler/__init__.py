"""From a split and a scene's index to a job. The job depends on nothing else."""

from collections.abc import Iterator
from itertools import accumulate, chain, islice, product
from pathlib import Path

import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.compiler import appearance, video
from absynth_dsl.compiler.bodies import Dresser, as_body
from absynth_dsl.compiler.cameras import draw_camera
from absynth_dsl.compiler.items import draw_objects
from absynth_dsl.core import Array, Body, Job, Pose, Rng, Streams
from absynth_dsl.core.job import Change, Moment
from absynth_dsl.core.options import changed
from absynth_dsl.kinds import Arrangement, Item, Layout, SceneObjects
from absynth_dsl.spec.scene import Split

BOX_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))
SHEET_GAP = 5e-5  # of the scene's extent; Cycles cannot tell surfaces apart that are a tenth as near


def compile_job(name: str, split: Split, index: int, meshes: MeshStore, photos: tuple[Path, ...] = ()) -> Job:
    """`photos` are the pictures in the split's `background.images`."""
    streams = Streams(split.seed, name, index)
    objects, layout = draw_objects(split, streams, meshes, video.times_of(split)), split.layout.plugin
    arrangement = layout(objects, streams("layout"))
    corners = _corners(arrangement)
    in_bin = bool(arrangement.container)
    extent_mm = float(np.linalg.norm(np.ptp(corners, axis=0)))
    filming = video.filming(split, corners, arrangement, streams) if split.video else []
    cameras = filming[1:-1] or [
        draw_camera(split.camera, view, corners, in_bin, streams("camera", view)) for view in range(split.views)
    ]
    dress = Dresser(split.camera, streams("materials"), isinstance(layout, Layout) and bool(layout.kinds))
    # `Job` has the labelled bodies first, in whichever order a layout gives them.
    lifted = list(_clear_of_floor(arrangement, SHEET_GAP * extent_mm))
    order = sorted(range(len(lifted)), key=lambda index: lifted[index][0].part is None)
    placed = [lifted[index] for index in order]
    dressed = [dress(item, pose) for item, pose in placed]
    bodies = [*chain(*dressed), *_surroundings(split, objects, arrangement, extent_mm, photos, streams)]

    relight = bool(layout.between_views and layout.between_views.relight)
    varies = relight or any(lamps.at for lamps in split.lighting.lights)
    lightings = [
        appearance.draw_lighting(split.lighting, extent_mm, camera, streams("lighting", view * relight))
        for view, camera in enumerate(cameras if varies else cameras[:1])
    ]
    counts, moments = [len(own) for own in dressed], list[Moment]()
    if filming:  # a plate's floor stands still
        floor = None if arrangement.floor_mm is None or split.background.plate else len(bodies) - 1
        moments, removals = video.moments(arrangement, order, counts, floor, filming)
    else:
        removals = _removals(split, placed, counts, streams("removals"))
    changes = [Change(removed=gone, lighting=lightings[view * varies]) for view, gone in enumerate(removals)]
    return Job(
        split=name,
        index=index,
        engine=split.render.engine,
        shading=split.render.shading,
        samples=split.render.samples,
        device=split.render.device,
        bodies=tuple(bodies),
        lighting=lightings[0],
        cameras=tuple(cameras),
        changes=tuple(changes) if varies or removals[-1] or moments else (),
        moments=tuple(moments),
        reflections=split.has_reflections(),
        plate=str(split.background.plate) if split.background.plate else None,
    )


def _surroundings(
    split: Split,
    objects: SceneObjects,
    arrangement: Arrangement,
    extent_mm: float,
    photos: tuple[Path, ...],
    streams: Streams,
) -> Iterator[Body]:
    """The fixtures, the container and the floor. A plate shows them all, and their looks only add reflections to it."""
    plate = split.background.plate and appearance.of_plate(split.background.plate)

    def shown(body: Body, stated: bool) -> Body:
        return body.model_copy(update={"in_plate": True} | ({} if stated else {"material": plate})) if plate else body

    dress = Dresser(split.camera, streams("fixtures' materials"), alike=False)
    for fixture, (item, pose) in zip(split.fixtures, objects.fixtures, strict=True):
        yield from (shown(body, bool(changed(fixture, ["material", "color"]))) for body in dress(item, pose))
    rng = streams("background")
    walls = appearance.draw_container(next((item for item, _ in arrangement.container), None), extent_mm, rng)
    for item, pose in arrangement.container:
        yield shown(as_body(item, pose, walls).model_copy(update={"in_container": True}), bool(item.appearance))
    if arrangement.floor_mm is not None:
        side = 200 * extent_mm + 2 * max((max(map(abs, own.floor_mm)) for own in arrangement.instants), default=0)
        floor = Item(objects.meshes, "plane", (side, side, 1))
        material = appearance.draw_floor(split.background, photos, extent_mm, rng)
        yield shown(as_body(floor, Pose(translation_mm=(0, 0, arrangement.floor_mm)), material), stated=False)


def _removals(split: Split, placed: list[tuple[Item, Pose]], bodies: list[int], rng: Rng) -> list[tuple[int, ...]]:
    """For each view, the indices of the bodies that are gone. `bodies` has their number in each of `placed`."""
    between = split.layout.plugin.between_views
    if not between or not between.remove_top.support[1]:
        return [()] * split.views
    from absynth_dsl.compiler.emptying import picks

    order = picks([item.placed(pose) for item, pose in placed], [bool(item.part) for item, _ in placed])
    starts = [0, *accumulate(bodies)]
    removals: list[tuple[int, ...]] = [()]
    for _ in range(split.views - 1):
        taken = chain(*islice(order, between.remove_top.draw(rng)))
        removals.append((*removals[-1], *(body for own in taken for body in range(starts[own], starts[own + 1]))))
    return removals


def _corners(arrangement: Arrangement) -> Array:
    """(N, 3): of boxes around what a camera should take in. Distractors count only where there is nothing else."""
    framed = [(item, pose) for item, pose in arrangement.placed if item.part] or arrangement.placed
    corners = [] if arrangement.region_mm is None else [arrangement.region_mm]
    for item, pose in () if arrangement.only_region else (*arrangement.container, *framed):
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
