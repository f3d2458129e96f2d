"""The class map's stage. A map that the user has edited in the run folder stays as it is, and is followed."""

import json
from pathlib import Path

from absynth_dsl import files
from absynth_dsl.dataset import class_map
from absynth_dsl.dataset.class_map import ClassMap, stated_classes
from absynth_dsl.geometry.mesh import Mesh
from absynth_dsl.pipeline.folder import STATE, Output, Stopwatch, locked
from absynth_dsl.pipeline.keys import Keys
from absynth_dsl.plugin import Clusterer, Grouping
from absynth_dsl.progress import Progress
from absynth_dsl.spec.scene import Spec


def settle_classes(spec: Spec, keys: Keys, root: Path, progress: Progress, timed: Stopwatch) -> ClassMap:
    path, record, pictures = root / "class_map.json", root / STATE / "class_map.json", Output(root, "clusters")
    classes, parts = stated_classes(spec), spec.parts()
    cluster = None if spec.scene.class_map else spec.scene.cluster
    key = files.digest(classes.to_json(), cluster and [keys.plugin(cluster), [m.mesh_name for m in parts.values()]])
    written = json.loads(record.read_bytes()) if record.exists() else {"key": None, "digests": []}
    edited = path.exists() and files.file_digest(path) not in written["digests"]
    current = path.exists() and written["key"] == key
    if cluster and not (pictures.is_current(key) and (edited or current)):
        progress.note(f"Clustering {len(parts)} parts")
        with timed("clusters"):
            classes = _cluster(spec, cluster.plugin, pictures, key)
    elif not cluster and pictures.owned():
        pictures.replace("", iter(()))
    if edited:
        progress.note(f"Following {path} as edited; delete it to go back to the scene's classes.")
    if edited or current:
        return class_map.read(path, spec.class_by_part())
    with files.replacing(path) as scratch:
        scratch.write_bytes(classes.to_json().encode())
        digest = files.file_digest(scratch)
        # Both texts count as ours until the new one is in place.
        files.write(record, json.dumps({"key": None, "digests": [*written["digests"], digest]}))
    files.write(record, json.dumps({"key": key, "digests": [digest]}))
    return classes


def cluster_alone(spec: Spec, root: Path, progress: Progress) -> ClassMap:
    with locked(root):
        return settle_classes(spec, Keys(spec), root, progress, Stopwatch(root))


def _cluster(spec: Spec, clusterer: Clusterer, pictures: Output, key: str) -> ClassMap:
    from absynth_dsl.report.clusters import cluster_files

    clusterer.check()
    meshes = {part: Mesh.load(model.mesh_path) for part, model in spec.parts().items()}
    found = clusterer(meshes)
    grouping = found if isinstance(found, Grouping) else Grouping([list(group) for group in found])
    classes = class_map.from_classes(spec.class_by_part(), grouping, clusterer.apart, clusterer.together)
    pictures.replace(key, cluster_files(meshes, classes, grouping))
    return classes
