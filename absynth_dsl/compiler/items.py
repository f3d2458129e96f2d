"""Which objects a scene holds, and the form in which a layout says where they are."""

from dataclasses import dataclass
from itertools import product

import numpy as np

from absynth_dsl import cad
from absynth_dsl.arrays import Array, Rng
from absynth_dsl.geometry import transforms
from absynth_dsl.geometry.store import MeshStore
from absynth_dsl.job import Pose, Vector
from absynth_dsl.spec.appearance import Appearance
from absynth_dsl.spec.objects import Source
from absynth_dsl.spec.scene import Split

SHAPES = 600  # how many different generated shapes there are
DISTORTIONS = 12  # and how many distorted copies of each part
BOX_CORNERS = np.array(list(product((-0.5, 0.5), repeat=3)))


@dataclass(frozen=True)
class Item:
    """An object that has no place yet."""

    mesh: str
    part: str | None
    scale: Vector
    appearance: Appearance
    up: str = "z"

    def size_mm(self, meshes: MeshStore) -> Array:
        return meshes[self.mesh].size_mm * self.scale


@dataclass(frozen=True)
class Arrangement:
    placed: list[tuple[Item, Pose]]
    walls: tuple[tuple[Vector, Vector], ...] = ()  # the size and centre of each box of a container
    floor_mm: float = 0

    def corners(self, meshes: MeshStore) -> Array:
        """(N, 3): of boxes around what a camera should take in. Distractors count only where there is nothing else."""
        framed = [(item, pose) for item, pose in self.placed if item.part] or self.placed
        corners = [BOX_CORNERS * size + centre for size, centre in self.walls]
        for item, pose in framed:
            world_from_body = transforms.matrix(pose)
            corners.append(BOX_CORNERS * item.size_mm(meshes) @ world_from_body[:3, :3].T + world_from_body[:3, 3])
        return np.concatenate(corners or [BOX_CORNERS * 100])


def draw_parts(split: Split, rng: Rng) -> list[Item]:
    count = split.layout.count.draw(rng)
    return [] if rng.random() < split.layout.empty.draw(rng) else _draw_parts(split, count, rng)


def _draw_parts(split: Split, count: int, rng: Rng) -> list[Item]:
    choices = [(entry, model) for entry in split.objects for model in entry.models]
    weights = np.array([entry.weight for entry, _ in choices])
    picks = [choices[pick] for pick in rng.choice(len(choices), count, p=weights / weights.sum())]
    return [_item(entry, model, model.part, rng) for entry, model in picks]


def _item(entry: Source, model: cad.Model, part: str | None, rng: Rng) -> Item:
    scale = entry.scale.draw(rng) * (entry.size.draw(rng) / max(model.size_mm) if entry.size else 1)
    return Item(model.mesh_name, part, (scale, scale, scale), entry, entry.up)


def draw_distractors(split: Split, rng: Rng, meshes: MeshStore) -> list[Item]:
    distractors = split.distractors
    count = distractors.count.draw(rng)
    if choices := [(entry, model) for entry in distractors.files for model in entry.models]:
        return [_item(*choices[rng.integers(len(choices))], None, rng) for _ in range(count)]
    items = []
    for part in _draw_parts(split, count, rng):
        length = part.size_mm(meshes).max() * distractors.size.draw(rng)
        mesh = f"shape:{rng.integers(SHAPES)}"
        if rng.random() < distractors.distorted.draw(rng):
            mesh = f"distorted:{rng.integers(DISTORTIONS)}:{part.mesh}"
        items.append(Item(mesh, None, (length, length, length), distractors))
    return items
