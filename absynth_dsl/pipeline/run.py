"""Every stage of a scene, in order."""

from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import yaml

from absynth_dsl.dataset.annotations import Dataset
from absynth_dsl.dataset.store import SceneFolder
from absynth_dsl.geometry.store import MeshStore
from absynth_dsl.model.model import read_card
from absynth_dsl.model.scores import COCO_DETECTIONS, Accuracy, Scores, Validation
from absynth_dsl.pipeline import exporting, preflight, training
from absynth_dsl.pipeline.classes import present_classes, settle_classes
from absynth_dsl.pipeline.folder import Stopwatch, locked
from absynth_dsl.pipeline.generate import generate, outstanding
from absynth_dsl.pipeline.keys import Keys
from absynth_dsl.pipeline.output import Output
from absynth_dsl.pipeline.tasks import prepare
from absynth_dsl.progress import Progress
from absynth_dsl.report import report
from absynth_dsl.report.statistics import Statistics
from absynth_dsl.spec.datasets import REAL
from absynth_dsl.spec.scene import Spec


@dataclass(frozen=True)
class Run:
    folder: Path
    dataset: Dataset
    scores: dict[str, Scores | Accuracy]  # of the model, on each split but `train`
    redone: tuple[str, ...]  # the stages that had work to do


def run_stages(spec: Spec, root: Path, workers: int | None, progress: Progress, ray: str | None = None) -> Run:
    scene, keys = spec.scene, Keys(spec, root)
    with locked(root):
        model, scores, page = (Output(root, stage, progress.note) for stage in ("model", "scores", "report"))
        page.refuse_others("report.html", "spec.yaml")
        exporting.refuse_others(spec, root)
        tasks = {name: prepare(spec, name, root) for name in (*spec.imported, *spec.splits)}
        plan = outstanding(tasks.values(), keys, root, progress)

        @cache
        def check_styling() -> None:
            for plugin in (*scene.style, *scene.augment):
                plugin.plugin.check()

        @cache
        def check_training() -> None:
            if scene.train:
                model.refuse_others("model/model.json")
                scores.refuse_others("scores.json")
                check_styling()
                scene.train.plugin.check()

        if not ray:
            preflight.check_blender((step.tasks for step in plan if not step.restyle), root)
        if plan:
            check_styling()
        if not ((classes := present_classes(root)) and model.is_current(keys.model(classes))):
            check_training()
        classes = settle_classes(spec, keys, root, progress, timed := Stopwatch(root))
        if not model.is_current(keys.model(classes)):
            check_training()

        meshes = {part: MeshStore.of_run(root).path(model.mesh_name) for part, model in spec.parts().items()}
        sizes = {name: tasks[name].scenes for name in spec.split_names}
        class_of = classes.by_any_name(spec.class_by_part(), spec.label_names())
        dataset = Dataset(root, sizes, classes, class_of, scene.labels, meshes)
        if plan:
            with timed("frames"):
                generate(plan, keys, workers, progress, ray, partial(preflight.check_first_scenes, spec, dataset))

        @cache
        def counts() -> dict[str, Statistics]:
            return _count_labels(spec, dataset, progress)

        def same_labels(*splits: str) -> bool:
            """As before tiny ones were left out, and other spellings of a class were taken in."""
            respelled = set(spec.label_names()) & class_of.keys() - classes.by_any_name(spec.class_by_part()).keys()
            return not respelled and not any(counts()[split].tiny for split in splits)

        export_key = keys.export(classes).if_only(partial(same_labels, *sizes))
        model_key = keys.model(classes).if_only(partial(same_labels, "train"))
        results_key = keys.results(classes).if_only(
            lambda: same_labels(*sizes) and all(count.most <= COCO_DETECTIONS for count in counts().values())
        )
        if names := exporting.outstanding(spec, root, export_key, progress):
            images = sum(count.images for count in counts().values())
            exporting.export(dataset, names, export_key, images, workers, timed, progress)

        card, validation = None, Validation(scores={}, samples={})
        if scene.train:
            if not model.is_current(model_key):
                counts()
                check_training()
                folders = [SceneFolder(root, REAL, index) for index in range(tasks[REAL].scenes if scene.real else 0)]
                with timed("model"):
                    training.train(spec, dataset, [view for f in folders for view in f.views()], model_key, progress)
            card = read_card(root / "model")
            if "model" in timed.stages or not scores.is_current(results_key):
                with timed("scores"):
                    text = training.validate(dataset, spec.device, progress).model_dump_json()
                    scores.replace(results_key, iter([("scores.json", [text])]))
            validation = Validation.model_validate_json((root / "scores.json").read_bytes())

        redone = tuple(timed.stages)
        if redone or not page.is_current(results_key):
            resolved = yaml.safe_dump(scene.model_dump(mode="json", by_alias=True, exclude_none=True), sort_keys=False)
            html = report(spec, dataset, counts(), card, validation, timed.seconds())
            page.replace(results_key, iter([("report.html", [html]), ("spec.yaml", [resolved])]))
            redone += ("report",)
    return Run(root, dataset, validation.scores, redone)


def _count_labels(spec: Spec, dataset: Dataset, progress: Progress) -> dict[str, Statistics]:
    counts = {split: Statistics.of(dataset, split) for split in dataset.scenes}
    for split, count in counts.items():
        if split in spec.splits and not count.classes.any():
            preflight.check_labels(dataset, split, range(dataset.scenes[split]))
        if count.tiny:
            progress.note(
                f"Left out of {split}, as they have fewer than {dataset.rule.min_pixels} visible pixels "
                f"(`labels.min_pixels`): {count.tiny:,} labels"
            )
    return counts
