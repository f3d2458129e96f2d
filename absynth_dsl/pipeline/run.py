"""Every stage of a scene, in order."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from absynth_dsl import files
from absynth_dsl.dataset.annotations import Dataset
from absynth_dsl.dataset.store import SceneFolder
from absynth_dsl.geometry.store import MeshStore
from absynth_dsl.model.model import read_card
from absynth_dsl.model.scores import Accuracy, Scores, Validation
from absynth_dsl.pipeline import training
from absynth_dsl.pipeline.classes import settle_classes
from absynth_dsl.pipeline.exporting import export
from absynth_dsl.pipeline.folder import Output, Stopwatch, locked
from absynth_dsl.pipeline.generate import generate, outstanding
from absynth_dsl.pipeline.keys import Keys
from absynth_dsl.pipeline.tasks import prepare
from absynth_dsl.progress import Progress
from absynth_dsl.report import report
from absynth_dsl.spec.datasets import REAL
from absynth_dsl.spec.scene import Spec


@dataclass(frozen=True)
class Run:
    folder: Path
    dataset: Dataset
    scores: dict[str, Scores | Accuracy]  # of the model, on each split but `train`
    redone: tuple[str, ...]  # the stages that had work to do


def run_stages(spec: Spec, root: Path, workers: int, progress: Progress, ray: str | None = None) -> Run:
    scene, keys = spec.scene, Keys(spec)
    with locked(root):
        model, scores, page = Output(root, "model"), Output(root, "scores"), Output(root, "report")
        page.refuse_others("report.html", "spec.yaml")
        for plugin in (*scene.style, *scene.augment):
            plugin.plugin.check()
        classes = settle_classes(spec, keys, root, progress, timed := Stopwatch(root))
        model_key = keys.model(classes) if scene.train else ""
        if scene.train and not model.is_current(model_key):
            model.refuse_others("model/model.json")
            scene.train.plugin.check()

        tasks = {name: prepare(spec, name, root) for name in (*spec.splits, *spec.imported)}
        if plan := outstanding(tasks.values(), keys, root, progress):
            with timed("frames"):
                generate(plan, keys, workers, progress, ray)
        meshes = {part: MeshStore.of_run(root).path(model.mesh_name) for part, model in spec.parts().items()}
        sizes = {name: tasks[name].scenes for name in spec.split_names}
        dataset = Dataset(root, sizes, classes, classes.by_any_name(spec.class_by_part()), scene.labels, meshes)
        wanted = {*scene.export, *(name for split in spec.splits.values() for name in split.render.passes)}
        images = sum(tasks[name].views(0) * scenes for name, scenes in sizes.items())
        export(dataset, wanted, dataset_key := keys.export(classes), images, workers, timed, progress)

        results_key, card = files.digest(model_key, dataset_key), None
        validation = Validation(scores={}, samples={})
        if scene.train:
            if not model.is_current(model_key):
                folders = [SceneFolder(root, REAL, index) for index in range(tasks[REAL].scenes if scene.real else 0)]
                with timed("model"):
                    training.train(spec, dataset, [view for f in folders for view in f.views()], model_key, progress)
            card = read_card(root / "model")
            if "model" in timed.stages or not scores.is_current(results_key):
                with timed("scores"):
                    text = training.validate(dataset, progress).model_dump_json()
                    scores.replace(results_key, iter([("scores.json", [text])]))
            validation = Validation.model_validate_json((root / "scores.json").read_bytes())

        redone = tuple(timed.stages)
        if redone or not page.is_current(results_key):
            resolved = yaml.safe_dump(scene.model_dump(mode="json", by_alias=True, exclude_none=True), sort_keys=False)
            html = report(spec, dataset, card, validation, timed.seconds())
            page.replace(results_key, iter([("report.html", [html]), ("spec.yaml", [resolved])]))
            redone += ("report",)
    return Run(root, dataset, validation.scores, redone)
