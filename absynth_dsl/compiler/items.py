"""Which objects a scene holds, and the form in which a layout says where they are."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from absynth_dsl import cad
from absynth_dsl.arrays import Array, Rng
from absynth_dsl.geometry import transforms
from absynth_dsl.geometry.store import MeshStore
from absynth_dsl.job import Pose, Vector
from absynth_dsl.spec.appearance import Appearance
from absynth_dsl.spec.camera import DEFAULT_FOV, Camera
from absynth_dsl.spec.layout import Drop, Fixed
from absynth_dsl.spec.objects import Objects, Source
from absynth_dsl.spec.scene import Split

SHAPES = 600  # how many different generated shapes there are
DISTORTIONS = 12  # and how many distorted copies of each part
LEAST_TRIANGLES = 2**14
BOX_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


@dataclass(frozen=True)
class Item:
    """An object that has no place yet."""

    mesh: str
    part: str | None
    scale: Vector
    appearance: Appearance | None = None  # a container has none of its own
    up: str = "z"
    imitates: str | None = None  # the mesh that `color: file` refers to, if not its own

    def upright(self) -> Array:
        """The rotation that stands it on its `up` axis."""
        return transforms.turning_up(np.eye(3)["xyz".index(self.up[-1])] * (-1 if self.up[0] == "-" else 1))

    def size_mm(self, meshes: MeshStore) -> Array:
        return meshes[self.mesh].size_mm * self.scale


@dataclass(frozen=True)
class Arrangement:
    placed: list[tuple[Item, Pose]]
    container: Sequence[tuple[Item, Pose]] = ()
    floor_mm: float | None = 0

    def corners(self, meshes: MeshStore) -> Array:
        """(N, 3): of boxes around what a camera should take in. Distractors count only where there is nothing else."""
        framed = [(item, pose) for item, pose in self.placed if item.part] or self.placed
        corners = []
        for item, pose in (*self.container, *framed):
            world_from_body = transforms.matrix(pose)
            corners.append(BOX_CORNERS * item.size_mm(meshes) @ world_from_body[:3, :3].T + world_from_body[:3, 3])
        return np.concatenate(corners or [BOX_CORNERS * 100])

    def clear_of_floor(self, gap_mm: float, meshes: MeshStore) -> list[tuple[Item, Pose]]:
        """A part with no thickness would z-fight with the floor that it lies on, so it is lifted by the gap."""
        if self.floor_mm is None:
            return self.placed
        floor_mm, placed = 0 if self.container else self.floor_mm, []
        for item, pose in self.placed:
            if item.part and not (meshes[item.mesh].closed and item.size_mm(meshes).min() > gap_mm):
                x, y, z = pose.translation_mm
                height = z + float((meshes[item.mesh].vertices @ np.multiply(pose.rotation[2], item.scale)).min())
                if abs(height - floor_mm) < gap_mm:
                    pose = Pose(rotation=pose.rotation, translation_mm=(x, y, z - height + floor_mm + gap_mm))
            placed.append((item, pose))
        return placed


def draw_parts(split: Split, rng: Rng) -> list[Item]:
    choices = _choices(split)
    if isinstance(split.layout, Fixed):
        by_part = {model.part: (entry, model) for entry, model in choices}
        picks = [by_part[pose.part] for pose in split.layout.poses]
    else:
        count = split.layout.count.draw(rng)
        if rng.random() < split.layout.empty.draw(rng):
            return []
        picks = _by_weight([(entry, model) for entry, model in choices if not entry.count], count, rng)
        picks += [(entry, model) for entry, model in choices if entry.count for _ in range(entry.count.draw(rng))]
    return [_item(entry, model, model.part, split.camera, rng) for entry, model in picks]


def least_parts(split: Split, layout: Drop) -> float:
    """The fewest parts that the scene file allows in a scene."""
    own = sum(entry.count.support[0] * len(entry.models) for entry in split.objects if entry.count)
    return own + (0 if all(entry.count for entry in split.objects) else layout.count.support[0])


def _choices(split: Split) -> list[tuple[Objects, cad.Model]]:
    return [(entry, model) for entry in split.objects for model in entry.models]


def _by_weight(choices: list[tuple[Objects, cad.Model]], count: int, rng: Rng) -> list[tuple[Objects, cad.Model]]:
    if not choices:
        return []
    weights = np.array([entry.weight for entry, _ in choices])
    return [choices[pick] for pick in rng.choice(len(choices), count, p=weights / weights.sum())]


def _item(entry: Source, model: cad.Model, part: str | None, camera: Camera, rng: Rng) -> Item:
    scale = entry.scale.draw(rng) * (entry.size.draw(rng) / max(model.size_mm) if entry.size else 1)
    longest_mm = entry.scale.support[1] * (entry.size.support[1] if entry.size else max(model.size_mm))
    return Item(_resolvable(model, longest_mm, camera), part, (scale, scale, scale), entry, entry.up or model.up)


def _resolvable(model: cad.Model, longest_mm: float, camera: Camera) -> str:
    """The mesh, simplified if it has far more triangles than a quarter of the most pixels that it can span."""
    span_px = float(max(camera.resolution))
    distance = getattr(camera.placement, "distance", None)
    if distance and not camera.orthographic:
        narrowest = camera.fov.support[0] if camera.fov else DEFAULT_FOV
        focal = camera.intrinsics.fx if camera.intrinsics else transforms.focal_px(camera.resolution[0], narrowest)
        span_px = min(span_px, focal * longest_mm / distance.support[0])
    triangles = 2 ** math.ceil(math.log2(max(span_px**2 / 4, LEAST_TRIANGLES)))
    return f"simplified:{triangles}:{model.mesh_name}" if model.triangles > 2 * triangles else model.mesh_name


def draw_distractors(split: Split, rng: Rng, meshes: MeshStore) -> list[Item]:
    items = _distractors(split, rng, meshes)
    for place, (entry, model) in enumerate(_by_weight(_choices(split), len(items), rng)):
        if rng.random() < split.distractors.alike.draw(rng):
            items[place] = replace(items[place], appearance=entry, imitates=model.mesh_name)
    return items


def _distractors(split: Split, rng: Rng, meshes: MeshStore) -> list[Item]:
    distractors = split.distractors
    count = distractors.count.draw(rng)
    if choices := [(entry, model) for entry in distractors.files for model in entry.models]:
        return [_item(*choices[rng.integers(len(choices))], None, split.camera, rng) for _ in range(count)]
    items = []
    for entry, model in _by_weight(_choices(split), count, rng):
        part = _item(entry, model, None, split.camera, rng)
        length = part.size_mm(meshes).max() * distractors.size.draw(rng)
        mesh = f"shape:{rng.integers(SHAPES)}"
        if rng.random() < distractors.distorted.draw(rng):
            mesh = f"distorted:{rng.integers(DISTORTIONS)}:{part.mesh}"
        items.append(Item(mesh, None, (length, length, length), distractors))
    return items
