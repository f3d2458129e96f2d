"""From what a layout has placed to a job's bodies: their materials and decals, and the bodies of assemblies."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import lru_cache

import numpy as np

from absynth_dsl.assets import textures
from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.compiler.appearance import draw_material
from absynth_dsl.compiler.items import resolvable
from absynth_dsl.core import Array, Body, Pose, Rng, job
from absynth_dsl.kinds import Item
from absynth_dsl.spec.appearance import Decal
from absynth_dsl.spec.camera import Camera
from absynth_dsl.spec.objects import Source

DECAL_SHARE = 0.8  # of a face's width or height


@dataclass
class Dresser:
    camera: Camera
    rng: Rng
    alike: bool  # whether the instances of a part share their look
    _looks: dict[tuple[str | None, str, str], job.Material] = field(default_factory=dict)

    def __call__(self, item: Item, pose: Pose) -> list[Body]:
        """One, unless it is an assembly whose bodies are labelled in place."""
        whole = as_body(item, pose, self._material(item))
        if not isinstance(entry := item.appearance, Source) or not item.model or item.imitates:
            return [whole]
        if entry.decals:
            whole = whole.model_copy(update={"decals": tuple(_projected(own, item.mesh) for own in entry.decals)})
        if pieces := tuple(self._pieces(entry, item, whole)):
            return list(pieces) if entry.in_place else [whole.model_copy(update={"pieces": pieces})]
        return [] if entry.in_place else [whole]

    def _material(self, item: Item, body: str = "") -> job.Material:
        if isinstance(entry := item.appearance, Source) and item.model and item.model.body:
            names = item.model.body, *(own.name for own in item.model.occurrences)
            item = replace(item, appearance=entry.of_body(*names).over(entry))
        material = draw_material(item, self.rng)
        if not (self.alike and item.part):
            return material
        shared = self._looks.setdefault((item.part, item.mesh_name, body), material)
        return shared.model_copy(update={"hue_shift": material.hue_shift})

    def _pieces(self, entry: Source, item: Item, whole: Body) -> Iterator[Body]:
        assert item.model
        for model in entry.pieces(item.model):
            mesh = resolvable(model, entry.length_mm(model if entry.in_place else item.model)[1], self.camera)
            for occurrence in model.occurrences:
                look = entry.of_body(occurrence.name, model.body)
                if entry.in_place and self.rng.random() < (look.missing or entry.missing).draw(self.rng):
                    continue
                part = model.part if item.part and entry.in_place else item.part
                piece = replace(item, mesh_name=mesh, part=part, appearance=look.over(entry), model=None)
                has_own = entry.in_place or look.appearance() or whole.material.color is None
                material = self._material(piece, occurrence.name) if has_own else whole.material
                inner = np.array(occurrence.whole_from_body)
                placed = transforms.world_from_mesh(whole) @ inner
                body = as_body(piece, transforms.pose(placed[:3, :3] / item.scale[0], placed[:3, 3]), material)
                moved = (
                    job.Decal(image=own.image, uvw_from_mesh=(own.uvw_from_mesh @ inner).tolist())
                    for own in whole.decals
                )
                yield body.model_copy(update={"decals": tuple(moved)})


def as_body(item: Item, pose: Pose, material: job.Material) -> Body:
    return Body(mesh=item.mesh_name, part=item.part, scale=item.scale, world_from_body=pose, material=material)


@lru_cache(maxsize=256)
def _projected(decal: Decal, mesh: Mesh) -> job.Decal:
    """It reaches no deeper than what is seen of the mesh from that side."""
    from absynth_dsl.engines.heights import height_map

    out = np.eye(3)["xyz".index(decal.face[-1])] * (-1 if decal.face[0] == "-" else 1)
    up = np.eye(3)[1 if out[2] else 2]
    side = np.array([np.cross(up, out), up, out])
    frame: Array = np.eye(4)
    frame[:3] = transforms.about_z(-decal.rotation) @ np.column_stack([side, [-decal.offset[0], -decal.offset[1], 0]])
    shape = np.array(textures.decal(str(decal.image)).shape[1::-1], float)
    spanned = np.abs(transforms.about_z(decal.rotation)[:2, :2]) @ shape
    room = (np.abs(side[:2] @ mesh.size_mm) / spanned).min()
    size = shape * (decal.width / shape[0] if decal.width else DECAL_SHARE * room)
    heights = height_map(mesh, frame, np.zeros(2), size, 64)
    deepest = heights.min(where=np.isfinite(heights), initial=mesh.size_mm.max()) - 0.02 * mesh.size_mm.max()
    uvw = frame[:3] / [[size[0]], [size[1]], [1]]
    uvw[:, 3] += 0.5, 0.5, -deepest
    return job.Decal(image=str(decal.image), uvw_from_mesh=uvw.tolist())
