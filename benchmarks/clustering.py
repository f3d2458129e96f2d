"""The clusterer's speed, what fine-tuning is worth, and the paper's experiment with a control.

uv run python benchmarks/clustering.py speed | finetune | experiment
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from families import FAMILIES, member
from scipy.cluster.hierarchy import fcluster, linkage
from scipy.spatial.distance import squareform
from sklearn.metrics import adjusted_rand_score, average_precision_score

import absynth_dsl as absynth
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


def finetune(folder: Path) -> None:
    write_parts(folder / "seen", FAMILIES[:6], 8)
    parts = absynth.validate(write_parts(folder / "unseen", FAMILIES[6:], 8)).parts()
    meshes = {name: Mesh.load(m.mesh_path) for name, m in parts.items()}
    truth = [n.split("_")[0] for n in parts]
    same = squareform(np.equal.outer(truth, truth), checks=False)
    for model in ("facebook/dinov2-small", absynth.finetune(folder / "seen", folder / "tuned")):
        distances = squareform(1 - Dinov2(model=str(model))(meshes).similarity, checks=False)
        rand = adjusted_rand_score(truth, fcluster(linkage(distances, "complete"), 6, "maxclust"))
        print(f"{Path(model).name}: adjusted Rand {rand:.3f}, pair AP {average_precision_score(same, -distances):.3f}")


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
        crop = draw_crop(example, settings.crop, settings.scales[0], False, np.random.default_rng(number))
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
        {"speed": speed, "finetune": finetune, "experiment": experiment}[sys.argv[1]](Path(scratch))
