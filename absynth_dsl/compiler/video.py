"""A scene's views as consecutive frames: the camera's path, and where the bodies are at each."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import accumulate

import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.compiler.cameras import draw_camera, drawn_shot, seen_from
from absynth_dsl.core import Array, Streams, job
from absynth_dsl.kinds import Arrangement, Viewpoint
from absynth_dsl.spec.scene import Split

ORBIT = 20  # degrees a second, where nothing else would move


def times_of(split: Split) -> tuple[float, ...]:
    """In seconds: of each view, and of a frame before and a frame after them, which the flow needs."""
    return tuple((np.arange(-1, split.views + 1) / split.video.fps).tolist()) if split.video else ()


def filming(split: Split, corners: Array, arrangement: Arrangement, streams: Streams) -> list[job.Camera]:
    """One for each of `times_of`. All have one lens and one exposure, and noise of their own."""
    assert split.video
    times, in_bin = np.array(times_of(split)), bool(arrangement.container)
    first = draw_camera(split.camera, 0, corners, in_bin, streams("camera"), split.video.fps)
    shot = drawn_shot(split.camera, 0, corners, in_bin, rng := streams("camera"))
    placement = split.camera.placement.plugin
    stated = placement.path(shot, len(times), streams("camera's path"))
    path = stated or [placement(shot, rng)] * len(times)
    orbit = split.video.orbit.draw(rng) if split.video.orbit else 0
    travel = np.array([axis.draw(rng) for axis in split.video.travel or ()] or np.zeros(3))
    if not (stated or arrangement.instants or split.video.orbit or split.video.travel):
        orbit = ORBIT
    seeds = streams("noise").integers(2**31, size=len(times)).tolist()
    return [
        first.model_copy(
            update={
                "camera_from_world": seen_from(_moved(own, orbit * time, travel * time)),
                "effects": first.effects.model_copy(update={"seed": seed}),
            }
        )
        for own, time, seed in zip(path, times, seeds, strict=True)
    ]


def _moved(start: Viewpoint, degrees: float, shift_mm: Array) -> Viewpoint:
    return replace(start, rotation=start.rotation @ transforms.about_z(-degrees), target_mm=start.target_mm + shift_mm)


def moments(
    arrangement: Arrangement,
    order: Sequence[int],
    counts: Sequence[int],
    floor: int | None,
    cameras: Sequence[job.Camera],
) -> tuple[list[job.Moment], list[tuple[int, ...]]]:
    """For each of `times_of`; and for each view, the bodies that are absent. The job has the placed objects in that
    `order`, with so many bodies each, and a floor that may move at that index."""
    starts = [0, *accumulate(counts)]
    bodies = {placed: range(starts[at], starts[at + 1]) for at, placed in enumerate(order)}

    def of(objects: Sequence[int]) -> tuple[int, ...]:
        return tuple(body for own in objects for body in bodies[own])

    found, absent = [], []
    for number, camera in enumerate(cameras):
        instant = arrangement.instants[number] if arrangement.instants else None
        moves = [(of(objects), motion) for objects, motion in instant.moves] if instant else []
        moves += [((floor,), transforms.shift(instant.floor_mm))] if instant and floor is not None else []
        records = tuple(job.Move(bodies=own, by=transforms.pose(m[:3, :3], m[:3, 3])) for own, m in moves)
        found.append(job.Moment(camera_from_world=camera.camera_from_world, moves=records))
        absent.append(of(instant.absent) if instant else ())
    return found, absent[1:-1]
