"""The clusterer's speed, what fine-tuning is worth, how well it foretells a detector's confusions, and the paper's
experiment with a control.

uv run python benchmarks/clustering.py speed | finetune [published] | confusion | experiment
"""

import json
import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from families import FAMILIES, member
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score, f1_score, roc_auc_score

import absynth_dsl as absynth
from absynth_dsl.assets import cad
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.core import boxes
from absynth_dsl.dataset.styling import Styling
from absynth_dsl.plugin import Goal, StyleStack
from absynth_dsl.tasks import task_of
from absynth_dsl.tasks.examples import ExampleSource
from absynth_plugins.clustering import Dinov2
from absynth_plugins.trainers.yolo.detection.storage import load_detector

HERE = Path(__file__).parent


def write_parts(folder: Path, families: list, each: int) -> Path:
    for family in families:
        (folder / family.__name__).mkdir(parents=True)
        for seed in range(each):
            member(family, seed).export(folder / family.__name__ / f"{family.__name__}_{seed}.stl")
    (scene := folder.with_suffix(".yaml")).write_text(f"version: 1\nobjects: [{{file: {folder}/*/*.stl, unit: mm}}]")
    return scene


def speed(folder: Path) -> None:
    """From the files, with nothing cached but the weights."""
    for count in (20, 500):
        os.environ["ABSYNTH_CACHE"] = str(folder / f"cache{count}")
        scene = write_parts(folder / str(count), FAMILIES[:10], count // 10)
        for run in ("first", "again"):
            started = time.perf_counter()
            classes = absynth.cluster(scene, out=folder / f"{run}{count}").classes
            print(f"{count} parts, {run}: {time.perf_counter() - started:.1f} s, {len(classes)} classes")


def meshes_of(pattern: Path) -> dict[str, Mesh]:
    return {own.part: Mesh.load(own.mesh_path) for own in cad.load_models(pattern, "mm", any_size=True)}


def finetune(folder: Path, method: str = "stable") -> None:
    """On half of the families of `parts`, scored on the others; for both halves of four shuffles."""
    families = sorted(own for own in (HERE / "data/parts").iterdir() if own.is_dir())
    orders = [np.random.default_rng(seed).permutation(len(families)) for seed in range(4)]
    for number, seen in enumerate(half for order in orders for half in (order[:8], order[8:])):
        for index in seen:
            shutil.copytree(families[index], folder / f"seen{number}" / families[index].name)
        unseen = [meshes_of(own / "*") for index, own in enumerate(families) if index not in seen]
        meshes = {name: mesh for own in unseen for name, mesh in own.items()}
        truth = np.repeat(range(len(unseen)), list(map(len, unseen)))
        clusterer = f"{{type: dinov2, method: {method}}}"
        tuned = absynth.finetune(folder / f"seen{number}", folder / f"tuned{number}", clusterer=clusterer)
        scores = []
        for options in {}, {"model": str(tuned)}:
            groups = Dinov2(method=method, **options)(meshes).groups
            found = [next(index for index, own in enumerate(groups) if part in own) for part in meshes]
            scores.append(adjusted_rand_score(truth, found))
        print(f"Split {number}: adjusted Rand index {scores[0]:.3f}, and tuned {scores[1]:.3f}", flush=True)


def confusion(folder: Path) -> None:
    """A pair is confused if a tenth of its instances are taken for each other, by a cascade with one class a part."""
    for name, pattern in ("lego", "*.stl"), ("parts", "*/*"):
        settings = [f"objects.0.file={HERE / 'data' / name / pattern}"]
        run = absynth.run(HERE / "scenes/confusion.yaml", settings, out=Path("runs", f"confusion_{name}"))
        table = json.loads((run.folder / "scores.json").read_bytes())["confusion"]["val"]
        meshes = meshes_of(HERE / "data" / name / pattern)
        counts = np.array([[table[true][found] for found in meshes] for true in meshes])
        seen = counts.sum(1)
        confused = squareform((counts + counts.T) / (seen + seen[:, None]).clip(1), checks=False) >= 0.1
        similarity = squareform(Dinov2()(meshes).similarity, checks=False)
        f1 = {level: f1_score(confused, similarity >= level) for level in (0.8, 0.84, 0.88, 0.92, 0.96)}
        print(f"{name}: {confused.sum()} confused pairs, ROC AUC {roc_auc_score(confused, similarity):.3f};", end=" ")
        print("F1 by threshold:", ", ".join(f"{level} {own:.2f}" for level, own in f1.items()), flush=True)


def class_loss(run) -> float:
    """Ultralytics' own, at its own gain, on the same crops of the validation views."""
    from absynth_plugins.nn.tensors import as_batch
    from absynth_plugins.trainers.yolo import library
    from absynth_plugins.trainers.yolo.detection.crops import draw_crop

    detector = load_detector(run.folder / "model", "detect", "cpu")
    losses = []
    network, settings = detector.network, detector.settings
    network.args = library.get_cfg()
    source = ExampleSource(run.dataset, Styling(StyleStack(()), []))
    examples = (example for view in run.dataset.views("val") for example in task_of(Goal()).examples(source, view))
    for number, example in enumerate(examples):
        rng = np.random.default_rng(number)
        crop = draw_crop(example.sample(rng), settings.crop, settings.scales[0], False, rng)
        targets = {
            "batch_idx": 0 * crop.classes,
            "cls": crop.classes,
            "bboxes": boxes.to_cxcywh(crop.boxes) / settings.crop,
        }
        with torch.no_grad():
            image = as_batch([crop.image])
            outputs = network(image, *([network.frozen(image)] if hasattr(network, "frozen") else []))
            parts = network.init_criterion()(outputs, {key: torch.tensor(v).float() for key, v in targets.items()})[1]
        losses += [float(parts["cls_loss"])] * len(crop.classes)
    return float(np.mean(losses))


def experiment(folder: Path) -> None:
    scene, out = HERE / "scenes/lego.yaml", folder / "run"
    clustered = absynth.cluster(scene, out=folder / "clusters").classes
    shuffled = iter(np.random.default_rng(0).permutation([part for parts in clustered.values() for part in parts]))
    random = [[str(next(shuffled)) for _ in parts] for parts in clustered.values()]
    maps = {"one class a part": None, "clustered": clustered, "merged at random": {"+".join(g): g for g in random}}
    for name, classes in maps.items():
        (path := folder / "classes.json").write_text(json.dumps({"classes": classes}))
        settings = [f"class_map={path}"] * bool(classes) + ["train.second_stage=true"] * (classes is clustered)
        run = absynth.run(scene, settings, out=out)
        real = absynth.evaluate(out, HERE / "data/lego_real")
        print(f"{name}: {len(run.dataset.class_map.names)} classes, class loss {class_loss(run):.3f},", end=" ")
        print(f"AP {run.scores['val'].ap:.3f}; {real.scores.instances} photographed parts:", end=" ")
        print(f"AP {real.scores.ap:.3f}, named exactly {real.exact_parts:.3f}", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        {"speed": speed, "finetune": finetune, "confusion": confusion, "experiment": experiment}[sys.argv[1]](
            Path(scratch), *sys.argv[2:]
        )
