"""The poses in all the boxes of a picture."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np

from absynth_dsl.plugin import Array, Hypothesis, Observation, Shape, machine
from absynth_plugins.nn.runtime import load_graph
from absynth_plugins.pose.lines import evidence
from absynth_plugins.pose.lines.evidence import LENGTH, SIDE
from absynth_plugins.pose.lines.floor import AGREEING_DEG, Floor
from absynth_plugins.pose.lines.search import Box, Search
from absynth_plugins.pose.lines.templates import Templates

HIDDEN_SHARE = 0.25  # of the misfit of a view that is larger than a visible box
SURE = 0.97  # a fit that needs no second search
OFF_FLOOR = 3  # the evidence against a pose that does not lie on the floor


class LineLocator:
    def __init__(self, shapes: Sequence[Shape], folder: Path, amodal: bool, hypotheses: int) -> None:
        self._shapes, self._hypotheses = shapes, hypotheses
        self._larger = 1.0 if amodal else HIDDEN_SHARE
        self._draw = load_graph(folder / evidence.GRAPH, 1)
        self._templates = [Templates.read(folder / f"{index}.npz") for index in range(len(shapes))]

    def __call__(self, seen: Observation, boxes: Array, parts: Sequence[Sequence[int]]) -> list[list[Hypothesis]]:
        def first(edges: Array, indices: Sequence[int]) -> list[Hypothesis]:
            box = Box(seen.glance(edges, SIDE, LENGTH), self._draw)
            return [self._best(box, index, self._templates[index]) for index in indices]

        with ThreadPoolExecutor(machine.cores()) as threads:
            found = list(threads.map(first, boxes, parts))
            if seen.depth is None and (floor := self._floor(found, parts)):
                return list(threads.map(lambda *own: self._on_floor(seen, floor, *own), boxes, parts, found))
        return found

    def _best(self, box: Box, index: int, part: Templates) -> Hypothesis:
        return Search(box, self._shapes[index].mesh, part, self._larger).best(self._hypotheses)

    def _floor(self, found: list[list[Hypothesis]], parts: Sequence[Sequence[int]]) -> Floor | None:
        best = [
            max(zip(*own, strict=True), key=lambda pair: pair[0].evidence) for own in zip(found, parts, strict=True)
        ]
        poses, fits = [own.camera_from_mesh for own, _ in best], np.array([own.fit for own, _ in best])
        return Floor.agreed(poses, fits, [self._templates[index].resting for _, index in best])

    def _on_floor(
        self, seen: Observation, floor: Floor, edges: Array, parts: Sequence[int], found: list[Hypothesis]
    ) -> list[Hypothesis]:
        """What does not lie on it, or is unsure, is looked for again among the views that do."""
        box = None
        settled = []
        for index, own in zip(parts, found, strict=True):
            if len((part := self._templates[index]).resting):
                tilted = floor.tilts_deg(own.camera_from_mesh[:3, :3], part.resting) > AGREEING_DEG
                if tilted or own.fit < SURE:
                    box = box or Box(seen.glance(edges, SIDE, LENGTH), self._draw)
                    turned = floor._replace(normal=floor.normal @ box.glance.camera_from_glance)
                    again = self._best(box, index, part.favouring(turned.tilts_deg(part.rotations_at(), part.resting)))
                    own = again if again.evidence > own.evidence - OFF_FLOOR * tilted else own
                own = replace(own, camera_from_mesh=floor.settled(own.camera_from_mesh, part.resting))
            settled.append(own)
        return settled
