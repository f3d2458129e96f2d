"""The class map's stage. A map that the user has edited in the run folder stays as it is, and is followed."""

import json
from pathlib import Path

from absynth_dsl import files
from absynth_dsl.dataset import class_map
from absynth_dsl.dataset.class_map import ClassMap, stated_classes
from absynth_dsl.geometry.mesh import Mesh
from absynth_dsl.pipeline.folder import STATE, Stopwatch, locked
from absynth_dsl.pipeline.keys import Key, Keys
from absynth_dsl.pipeline.output import Output
from absynth_dsl.plugin import Clusterer, Grouping
from absynth_dsl.progress import Progress
from absynth_dsl.spec.scene import Spec

FILE = "class_map.json"


def present_classes(root: Path) -> ClassMap | None:
    return class_map.parse(root / FILE) if (root / FILE).exists() else None


def settle_classes(spec: Spec, keys: Keys, root: Path, progress: Progress, timed: Stopwatch) -> ClassMap:
    path, record, pictures = root / FILE, root / STATE / FILE, Output(root, "clusters", progress.note)
    classes, parts = stated_classes(spec), spec.parts()
    cluster = None if spec.scene.class_map else spec.scene.cluster
    key = keys.classes(classes, cluster)
    written = json.loads(record.read_bytes()) if record.exists() else {"key": None, "digests": []}
    edited = path.exists() and files.file_digest(path) not in written["digests"]
    # A map of the scene's own gives the ids too, which the folder's may not have.
    current = path.exists() and key.accepts(written["key"]) and not spec.scene.class_map

    if cluster and not (pictures.is_current(key) and (edited or current)):
        progress.note(f"Clustering {len(parts)} parts")
        with timed("clusters"):
            classes = _cluster(spec, cluster.plugin, pictures, key)
    elif not cluster:
        pictures.clear()
    if edited:
        progress.note(f"Following {path} as edited; delete it to go back to the scene's classes.")
    if edited or current:
        return class_map.read(path, spec.class_by_part())

    ids, present = classes.classes, present_classes(root)
    if present and not spec.scene.class_map:
        ids = class_map.keeping_ids(classes.classes, written.get("ids", present.classes))
        classes = classes.model_copy(update={"classes": class_map.trimmed(ids)})
    digest = files.content_digest(text := classes.to_json().encode())
    if written["key"] != key.current or not path.exists() or files.file_digest(path) != digest:
        # Both texts count as ours until the new one is in place.
        files.write(record, json.dumps({"key": None, "digests": [*written["digests"], digest], "ids": ids}))
        files.write(path, text)
        files.write(record, json.dumps({"key": key.current, "digests": [digest], "ids": ids}))
    return ClassMap.model_validate_json(text)


def cluster_alone(spec: Spec, root: Path, progress: Progress) -> ClassMap:
    with locked(root):
        return settle_classes(spec, Keys(spec, root), root, progress, Stopwatch(root))


def _cluster(spec: Spec, clusterer: Clusterer, pictures: Output, key: Key) -> ClassMap:
    from absynth_dsl.report.clusters import cluster_files

    clusterer.check()
    meshes = {part: Mesh.load(model.mesh_path) for part, model in spec.parts().items()}
    found = clusterer(meshes)
    grouping = found if isinstance(found, Grouping) else Grouping([list(group) for group in found])
    classes = class_map.from_classes(spec.class_by_part(), grouping, clusterer.apart, clusterer.together)
    pictures.replace(key, cluster_files(meshes, classes, grouping))
    return classes
