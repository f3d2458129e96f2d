"""Every stage of a scene, in order."""

from dataclasses import dataclass
from pathlib import Path

import yaml

from absynth_dsl import files
from absynth_dsl.dataset.annotations import Dataset
from absynth_dsl.dataset.exports import EXPORTS
from absynth_dsl.geometry.store import MeshStore
from absynth_dsl.model.model import read_card
from absynth_dsl.model.scores import Scores, Validation
from absynth_dsl.pipeline import training
from absynth_dsl.pipeline.classes import settle_classes
from absynth_dsl.pipeline.folder import Output, locked
from absynth_dsl.pipeline.generate import generate
from absynth_dsl.pipeline.keys import Keys
from absynth_dsl.progress import Progress
from absynth_dsl.report import report
from absynth_dsl.spec.scene import Spec


@dataclass(frozen=True)
class Run:
    folder: Path
    dataset: Dataset
    scores: dict[str, Scores]  # of the model, on each split but `train`
    redone: tuple[str, ...]  # the stages that had work to do


def run_stages(spec: Spec, root: Path, workers: int, progress: Progress) -> Run:
    scene, keys, redone = spec.scene, Keys(spec), []
    with locked(root):
        model, scores, page = Output(root, "model"), Output(root, "scores"), Output(root, "report")
        classes = settle_classes(spec, keys, root, progress)
        model_key = keys.model(classes) if scene.train else ""
        page.refuse_others("report.html", "spec.yaml")
        for plugin in (*scene.style, *scene.augment):
            plugin.plugin.check()
        if scene.train and not model.is_current(model_key):
            model.refuse_others("model/model.json")
            scene.train.plugin.check()

        if generate(spec, keys, root, workers, progress):
            redone.append("frames")
        meshes = {part: MeshStore(root / "meshes").path(model.mesh_name) for part, model in spec.parts().items()}
        sizes = {name: split.scenes for name, split in spec.splits.items()}
        dataset = Dataset(root, sizes, classes, scene.labels, meshes)
        dataset_key = keys.export(classes)
        for name, export in EXPORTS.items():
            output = Output(root, name)
            if output.is_current(dataset_key):
                continue
            if name in scene.export or any(name in split.render.passes for split in spec.splits.values()):
                progress.note(f"Exporting {name}")
                output.replace(dataset_key, export(dataset))
                redone.append(name)
            elif output.owned():  # no longer asked for, and out of date
                output.replace("", iter(()))

        results_key = files.digest(model_key, dataset_key)
        card = validation = None
        if scene.train:
            if not model.is_current(model_key):
                training.train(spec, dataset, model_key, progress)
                redone.append("model")
            card = read_card(root / "model")
            if "model" in redone or not scores.is_current(results_key):
                text = training.validate(dataset, progress).model_dump_json()
                scores.replace(results_key, iter([("scores.json", [text])]))
                redone.append("scores")
            validation = Validation.model_validate_json((root / "scores.json").read_bytes())

        if redone or not page.is_current(results_key):
            resolved = yaml.safe_dump(scene.model_dump(mode="json", by_alias=True, exclude_none=True), sort_keys=False)
            html = report(spec, dataset, card, validation)
            page.replace(results_key, iter([("report.html", [html]), ("spec.yaml", [resolved])]))
            redone.append("report")
    return Run(root, dataset, validation.scores if validation else {}, tuple(redone))
