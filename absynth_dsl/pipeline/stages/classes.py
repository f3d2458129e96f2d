"""The class map, and the pictures of its clustering. A map that the user has edited in the run folder is followed."""

from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.dataset import class_map
from absynth_dsl.dataset.class_map import Classes, ClassMap
from absynth_dsl.kinds import Clusterer, Grouping
from absynth_dsl.pipeline.context import Context
from absynth_dsl.pipeline.output import Output
from absynth_dsl.pipeline.stage import Stage

FILE = "class_map.json"


class ClassesStage(Stage):
    name = "class_map"

    def __init__(self, run: Context) -> None:
        super().__init__(run)
        self._path = run.root / FILE
        self._pictures = Output(run.root, "clusters", run.progress.note)
        self._stated = self.spec.stated_classes()
        self._cluster = None if self.spec.scene.class_map else self.spec.scene.cluster
        self._key = run.keys.classes(self._stated, self._cluster)
        self._edited = self._path.exists() and self.output.is_edited(FILE)
        # A map of the scene's own gives the ids too, which the folder's may not have.
        self._stays = self._edited or (self.output.is_current(self._key) and not self.spec.scene.class_map)
        self._must_cluster = bool(self._cluster) and not (self._stays and self._pictures.is_current(self._key))

    def prepare(self) -> None:
        if not self._must_cluster:
            self.run.class_map = self._settled(self._stated)[0]

    def update(self) -> None:
        classes = self._stated
        if self._cluster and self._must_cluster:
            with self.run.timed("clusters"):
                classes = self._clustered(self._cluster.plugin)
        elif not self._cluster:
            self._pictures.clear()
        if self._edited:
            self.run.progress.note(f"Following {self._path} as edited; delete it to go back to the scene's classes.")
        self.run.class_map, ids = self._settled(classes)
        text = self.run.class_map.to_json()
        if not self._stays and not (self.output.is_current(self._key) and self._path.read_bytes() == text.encode()):
            self.output.replace(self._key, iter([(FILE, [text])]), ids)

    def _settled(self, classes: ClassMap) -> tuple[ClassMap, Classes]:
        """The map to follow, and every class that has had an id."""
        if self._stays:
            classes = class_map.read(self._path, self.spec.class_by_part())
        elif (self.spec.earlier or self._path.exists()) and not self.spec.scene.class_map:
            ids = class_map.keeping_ids(classes.classes, self._earlier_ids())
            return ClassMap(classes=class_map.trimmed(ids), apart=classes.apart, together=classes.together), ids
        return classes, classes.classes

    def _earlier_ids(self) -> Classes:
        if self.spec.earlier:
            return self.spec.earlier.classes
        return self.output.record().ids or class_map.parse(self._path).classes

    def _clustered(self, clusterer: Clusterer) -> ClassMap:
        from absynth_dsl.report.clusters import cluster_files

        self.run.progress.note(f"Clustering {len(self.spec.parts())} parts")
        clusterer.check()
        meshes = {part: Mesh.load(model.mesh_path) for part, model in self.spec.parts().items()}
        found = clusterer(meshes)
        grouping = found if isinstance(found, Grouping) else Grouping([list(group) for group in found])
        classes = class_map.from_classes(self.spec.class_by_part(), grouping, clusterer.apart, clusterer.together)
        self._pictures.replace(self._key, cluster_files(meshes, classes, grouping))
        return classes
