"""Which results of earlier releases are still right. A fix outdates only those that it would change."""

from pathlib import Path

import numpy as np

from absynth_dsl.assets import cad
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.assets.geometry.moments import area_vectors, same_surface
from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.dataset.store import SceneFolder
from absynth_dsl.imaging import codecs
from absynth_dsl.imaging.photos import read_photo
from absynth_dsl.kinds import Layout
from absynth_dsl.spec.datasets import Imported
from absynth_dsl.spec.scene import Spec, Split

SLENDER = 0.03  # a thickness over a length, below which dropped parts passed into each other
UNEQUAL = 10  # a ratio of lengths, above which the longer part was stopped as it tipped over


def mesh_name(model: cad.CadPart, root: Path, colors: bool) -> str:
    """The name under which the run folder has this mesh from an earlier conversion, if that was the same."""
    for name in model.earlier_names:
        stored = MeshStore.of_run(root).path(name)
        if stored.exists() and same_surface(Mesh.load(stored), Mesh.load(model.mesh_path), colors):
            return name
    return model.mesh_name


def corrections(split: Split) -> list[str]:
    """The errors that the split's frames had until format 3. They are part of its key."""
    layout = split.layout.plugin
    kind = split.layout.type
    found = []
    stands = getattr(layout, {"rest": "upright", "float": "angles"}.get(kind, ""), False)
    upright = split.sources() if stands else layout.sources()
    if any(entry.up is None and model.up != "z" for entry in upright for model in entry.models):
        found.append("glTF is Y-up")
    parts = [(entry, model) for entry in split.objects for model in entry.models]
    if kind == "drop" and isinstance(layout, Layout):
        lengths = [entry.length_mm(model)[1] for entry, model in parts]
        if max(lengths) > UNEQUAL * min(lengths):
            found.append("large parts come to rest")
        if layout.count.support[1] > 1 and any(min(model.size_mm) < SLENDER * max(model.size_mm) for _, model in parts):
            found.append("thin parts collide")
    on_floor = split.render.engine == "kubric" and getattr(layout, "floor", True)
    if on_floor and any(_is_sheet(Mesh.load(model.mesh_path)) for _, model in parts):
        found.append("sheets clear the floor")
    return found


def _is_sheet(mesh: Mesh) -> bool:
    """A closed surface's area vectors cancel."""
    vectors = area_vectors(mesh)
    is_open = np.linalg.norm(vectors.sum(0)) > 0.2 * np.linalg.norm(vectors, axis=1).sum()
    return bool(is_open or mesh.size_mm.min() < 1e-5 * mesh.size_mm.max())


def read_alike(source: Imported, root: Path, split: str) -> bool:
    """Whether the stored frames have the pictures of more than 8 bits as they are read today."""
    folders = (SceneFolder(root, split, index) for index in range(len(source.labelled.photos)))
    stored = {view.photo for folder in folders if (folder.path / "labels.json").exists() for view in folder.views()}
    return all(codecs.fingerprint(read_photo(path)) in stored for path in source.deep)


def matched_alike(spec: Spec, classes: ClassIndex) -> bool:
    """Whether the datasets' names have the classes that they had when only exact ones matched, a part's first."""
    before = {name: classes.of_part[part][0] for part, name in classes.stated.items()}
    before |= {name: index for index, name in enumerate(classes.names)} | classes.map.class_of
    names = {name for source in spec.imported.values() for name in source.labelled.names}
    return all(before.get(name) == (classes.match(name) or [None])[0] for name in names)
