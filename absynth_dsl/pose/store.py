"""`model/pose/`: the parts' shapes and the estimator's own files."""

import json
import zipfile
from contextlib import AbstractContextManager
from dataclasses import dataclass
from operator import not_
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import Field

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.assets.geometry.symmetry import Symmetries
from absynth_dsl.core import Array, Record
from absynth_dsl.core.job import Vector
from absynth_dsl.errors import as_damage
from absynth_dsl.imaging.observation import turned_to
from absynth_dsl.kinds import PoseEstimator, Seen, Shape
from absynth_dsl.kinds.registry import Configured
from absynth_dsl.system import files

if TYPE_CHECKING:
    from absynth_dsl.dataset.dataset import Dataset

FOLDER, FILE = "pose", "pose.json"
MOST_TRIANGLES = 5000
PRIOR_SCENES = 300


class StoredPart(Record):
    name: str
    centre_mm: Vector  # where the mesh's origin is in the CAD file
    diameter_mm: float
    symmetries: dict[str, Any]  # in the mesh's frame, as BOP writes them
    keypoints: dict[str, Vector] = Field(default={}, exclude_if=not_)  # in the file's frame


class PoseCard(Record):
    estimator: dict[str, Any]
    parts: tuple[StoredPart, ...]


@dataclass(frozen=True)
class PosedPart:
    shape: Shape
    mesh_from_file: Array  # 4x4
    diameter_mm: float
    keypoints: dict[str, Vector]

    def vertices_at(self, pose: Array) -> Array:
        """(N, 3) in the camera's frame, for a pose of its file."""
        placed = pose @ np.linalg.inv(self.mesh_from_file)
        return self.shape.mesh.vertices @ placed[:3, :3].T + placed[:3, 3]


def write(estimator: Configured[PoseEstimator], dataset: "Dataset", folder: Path) -> None:
    parts, shapes = [], []
    for index, (name, path) in enumerate(dataset.meshes.items()):
        mesh, symmetries = Mesh.load(path), dataset.symmetries(name)
        sizes = {
            "centre_mm": dataset.centres[name],
            "diameter_mm": mesh.diameter_mm(),
            "keypoints": dataset.keypoints.get(name, {}),
        }
        parts.append(StoredPart.model_validate(sizes | {"name": name, "symmetries": symmetries.as_bop()}))
        mesh = Mesh(mesh.vertices, mesh.faces, mesh.normals, mesh.colors[:0], mesh.closed)
        if len(mesh.faces) > MOST_TRIANGLES:
            from absynth_dsl.assets.geometry.simplify import simplified

            mesh = simplified(mesh, MOST_TRIANGLES)
        files.write(folder / f"meshes/{index}.npz", mesh.to_bytes())
        shapes.append(Shape(mesh, symmetries))
    (folder / "estimator").mkdir(parents=True, exist_ok=True)
    estimator.plugin.prepare(shapes, _seen(dataset), folder / "estimator")
    files.write(
        folder / FILE, PoseCard(estimator=estimator.anywhere().as_yaml(), parts=tuple(parts)).model_dump_json(indent=1)
    )


def _seen(dataset: "Dataset") -> list[Seen]:
    rotations: dict[str, list[Array]] = {name: [] for name in dataset.meshes}
    floors: dict[str, list[Array]] = {name: [] for name in dataset.meshes}
    for stored in dataset.views("train", range(min(PRIOR_SCENES, dataset.scenes["train"]))):
        view = stored.unmoved
        floor = np.linalg.inv(transforms.matrix(view.camera.camera_from_world))[2]
        for label in view.labels:
            if (pose := label.camera_from_part) and label.part in floors and pose.translation_mm[2] > 0:
                rotations[label.part].append(turned_to(np.array(pose.translation_mm)).T @ pose.rotation)
                floors[label.part].append(floor @ transforms.matrix(pose) / [1, 1, 1, label.scale])
    return [Seen(np.reshape(rotations[name], (-1, 3, 3)), np.reshape(floors[name], (-1, 4))) for name in dataset.meshes]


def read(folder: Path) -> tuple[dict[str, Any], dict[str, PosedPart]]:
    """The estimator's settings, and the parts in its order."""
    with reading(folder):
        card = PoseCard.model_validate(json.loads((folder / FILE).read_bytes()))
        parts = {}
        for index, part in enumerate(card.parts):
            shape = Shape(Mesh.load(folder / f"meshes/{index}.npz"), Symmetries.from_bop(part.symmetries))
            parts[part.name] = PosedPart(
                shape, transforms.shift(np.negative(part.centre_mm)), part.diameter_mm, part.keypoints
            )
    return card.estimator, parts


def reading(folder: Path) -> AbstractContextManager[None]:
    return as_damage(folder, OSError, ValueError, KeyError, TypeError, EOFError, zipfile.BadZipFile)
