"""The class map's stage. A map that the user has edited in the run folder stays as it is, and is followed."""

import json
from pathlib import Path

from absynth_dsl import files
from absynth_dsl.dataset import class_map
from absynth_dsl.dataset.class_map import ClassMap
from absynth_dsl.geometry.mesh import Mesh
from absynth_dsl.pipeline.folder import STATE
from absynth_dsl.pipeline.keys import Keys
from absynth_dsl.progress import Progress
from absynth_dsl.spec.scene import Spec


def stated_classes(spec: Spec) -> ClassMap:
    """The classes before any clustering."""
    if spec.scene.class_map:
        return class_map.read(spec.scene.class_map, spec.parts())
    return class_map.from_classes(_class_by_part(spec))


def _class_by_part(spec: Spec) -> dict[str, str]:
    return {model.part: entry.class_name or model.part for entry in spec.objects() for model in entry.models}


def settle_classes(spec: Spec, keys: Keys, root: Path, progress: Progress) -> ClassMap:
    path, record = root / "class_map.json", root / STATE / "class_map.json"
    classes, parts = stated_classes(spec), spec.parts()
    cluster = None if spec.scene.class_map else spec.scene.cluster
    key = files.digest(classes.to_json(), cluster and [keys.plugin(cluster), [m.mesh_name for m in parts.values()]])
    written = json.loads(record.read_bytes()) if record.exists() else {"key": None, "digests": []}
    if path.exists():
        edited = files.file_digest(path) not in written["digests"]
        if edited:
            progress.note(f"Following {path} as edited; delete it to go back to the scene's classes.")
        if edited or written["key"] == key:
            return class_map.read(path, parts)
    if cluster:
        cluster.plugin.check()
        groups = cluster.plugin({part: Mesh.load(model.mesh_path) for part, model in parts.items()})
        classes = class_map.from_classes(_class_by_part(spec), groups)
    with files.replacing(path) as scratch:
        scratch.write_bytes(classes.to_json().encode())
        digest = files.file_digest(scratch)
        # Both texts count as ours until the new one is in place.
        files.write(record, json.dumps({"key": None, "digests": [*written["digests"], digest]}))
    files.write(record, json.dumps({"key": key, "digests": [digest]}))
    return classes
