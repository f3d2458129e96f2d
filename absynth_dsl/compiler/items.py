"""Which objects a scene holds."""

import math
from dataclasses import replace

import numpy as np

from absynth_dsl.assets import cad
from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.core import Array, Pose, Rng, Streams
from absynth_dsl.kinds import Item, Layout, ListedLayout, SceneObjects
from absynth_dsl.spec.camera import DEFAULT_FOV, Camera
from absynth_dsl.spec.objects import Objects, Source
from absynth_dsl.spec.scene import Split

SHAPES = 600  # how many different generated shapes there are
DISTORTIONS = 12  # and how many distorted copies of each part
LEAST_TRIANGLES = 2**14
Choice = tuple[Objects, cad.CadPart]


def draw_objects(split: Split, streams: Streams, meshes: MeshStore, times_s: tuple[float, ...] = ()) -> SceneObjects:
    batches = range(split.layout.plugin.batches(split.seconds))
    parts = [item for number in batches for item in draw_parts(split, streams("objects", number), meshes)]
    distractors = [
        item for number in batches for item in _draw_distractors(split, streams("distractors", number), meshes)
    ]
    fixtures = _draw_fixtures(split, streams, meshes)
    return SceneObjects(parts + distractors, meshes, _least_parts(split), fixtures, times_s)


def _least_parts(split: Split) -> float:
    if not isinstance(layout := split.layout.plugin, Layout):
        return 0
    counts = [entry.count.support[0] for entry, _ in _choices(split) if entry.count]
    counts += [layout.least_count] * (not all(entry.count for entry in split.objects))
    return sum(sorted(counts)[: int(layout.kinds.support[0]) if layout.kinds else None])


def draw_parts(split: Split, rng: Rng, meshes: MeshStore) -> list[Item]:
    choices = _choices(split)
    if isinstance(layout := split.layout.plugin, ListedLayout):
        by_part = {model.part: (entry, model) for entry, model in choices}
        picks = [by_part[part] for part in layout.parts().values()]
    else:
        count = layout.draw_count(rng)
        if rng.random() < layout.empty.draw(rng):
            return []
        choices = _of_kinds(choices, layout.kinds.draw(rng), split, rng) if layout.kinds else choices
        free = [(entry, model) for entry, model in choices if not entry.count]
        picks = free[:count] if layout.kinds else []  # so that every kind is there
        picks += _by_weight(free, count - len(picks), split, rng)
        picks += [(entry, model) for entry, model in choices if entry.count for _ in range(entry.count.draw(rng))]
    return [_item(entry, model, model.part, split.camera, rng, meshes) for entry, model in picks]


def _choices(split: Split) -> list[Choice]:
    return [(entry, model) for entry in split.objects for model in entry.placed]


def _weights(choices: list[Choice], split: Split) -> Array:
    def emphasis(entry: Objects, model: cad.CadPart) -> float:
        return max(split.emphasis.get(own.part, 1) for own in (entry.pieces(model) if entry.in_place else [model]))

    return np.array([entry.weight * emphasis(entry, model) for entry, model in choices])


def _of_kinds(choices: list[Choice], kinds: int, split: Split, rng: Rng) -> list[Choice]:
    """So many different parts, drawn by weight, each by one of its entries."""
    by_part: dict[str, Choice] = {}
    for index in np.argsort(rng.exponential(size=len(choices)) / _weights(choices, split)):
        by_part.setdefault(choices[index][1].part, choices[index])
    return list(by_part.values())[:kinds]


def _by_weight(choices: list[Choice], count: int, split: Split, rng: Rng) -> list[Choice]:
    if not choices:
        return []
    weights = _weights(choices, split)
    return [choices[pick] for pick in rng.choice(len(choices), count, p=weights / weights.sum())]


def _item(entry: Source, model: cad.CadPart, part: str | None, camera: Camera, rng: Rng, meshes: MeshStore) -> Item:
    scale = entry.scale.draw(rng) * (entry.size.draw(rng) / max(model.size_mm) if entry.size else 1)
    longest_mm = entry.scale.support[1] * (entry.size.support[1] if entry.size else max(model.size_mm))
    mesh = resolvable(model, longest_mm, camera)
    return Item(meshes, mesh, (scale,) * 3, part, entry, entry.up or model.up, model=model)


def _draw_fixtures(split: Split, streams: Streams, meshes: MeshStore) -> list[tuple[Item, Pose]]:
    placed = []
    for number, fixture in enumerate(split.fixtures):
        item = _item(fixture, fixture.models[0], None, split.camera, rng := streams("fixtures", number), meshes)
        rotation = transforms.from_angles([angle.draw(rng) for angle in fixture.rotation]) @ item.upright()
        position = [*(axis.draw(rng) for axis in fixture.position), -item.lowest_mm(rotation)][:3]
        placed.append((item, transforms.pose(rotation, np.array(position))))
    return placed


def resolvable(model: cad.CadPart, longest_mm: float, camera: Camera) -> str:
    """The mesh, simplified if it has far more triangles than a quarter of the most pixels that it can span."""
    span_px = float(max(camera.resolution))
    if (distance := camera.placement.plugin.nearest_mm()) and not camera.orthographic:
        narrowest = camera.fov.support[0] if camera.fov else DEFAULT_FOV
        focal = camera.intrinsics.fx if camera.intrinsics else transforms.focal_px(camera.resolution[0], narrowest)
        span_px = min(span_px, focal * longest_mm / distance)
    triangles = 2 ** math.ceil(math.log2(max(span_px**2 / 4, LEAST_TRIANGLES)))
    return f"simplified:{triangles}:{model.mesh_name}" if model.triangles > 2 * triangles else model.mesh_name


def _draw_distractors(split: Split, rng: Rng, meshes: MeshStore) -> list[Item]:
    items = _distractors(split, rng, meshes)
    for index, (entry, model) in enumerate(_by_weight(_choices(split), len(items), split, rng)):
        if rng.random() < split.distractors.alike.draw(rng):
            items[index] = replace(items[index], appearance=entry, imitates=model.mesh_name)
    return items


def _distractors(split: Split, rng: Rng, meshes: MeshStore) -> list[Item]:
    distractors = split.distractors
    count = distractors.count.draw(rng)
    if choices := [(entry, model) for entry in distractors.files for model in entry.placed]:
        return [_item(*choices[rng.integers(len(choices))], None, split.camera, rng, meshes) for _ in range(count)]
    items = []
    for entry, model in _by_weight(_choices(split), count, split, rng):
        part = _item(entry, model, None, split.camera, rng, meshes)
        length = part.size_mm.max() * distractors.size.draw(rng)
        mesh = f"shape:{rng.integers(SHAPES)}"
        if rng.random() < distractors.distorted.draw(rng):
            mesh = f"distorted:{rng.integers(DISTORTIONS)}:{part.mesh_name}"
        items.append(Item(meshes, mesh, (length,) * 3, None, distractors))
    return items
