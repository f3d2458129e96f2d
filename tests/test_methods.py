"""A stage's output may change only together with the constant in its key, or earlier runs would pass for current.

`methods.json` has a few numbers of each output, with the constant that they were recorded under. After raising a
constant, `RECORD_METHODS=1 pytest tests/test_methods.py` records anew. It replaces nothing under the same constant.
"""

import json
import os
import re
import shutil
import zlib

import numpy as np
import pytest
import torch

import absynth_dsl as absynth
from absynth_dsl.assets import cad
from absynth_dsl.assets.geometry import shapes, symmetry, transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.assets.geometry.moments import moments
from absynth_dsl.core import boxes
from absynth_dsl.core.job import Light
from absynth_dsl.dataset.store import SceneFolder
from absynth_dsl.imaging import codecs
from absynth_dsl.kinds import Seen, Shape, Shot
from absynth_dsl.kinds.registry import (
    AUGMENTATIONS,
    CLUSTERERS,
    EXPORTERS,
    GROUPS,
    LAYOUTS,
    PLACEMENTS,
    POSE_ESTIMATORS,
    STYLES,
    TRACKERS,
)
from absynth_dsl.model.card import read_card
from absynth_dsl.pipeline import keys
from absynth_dsl.plugin import Sample, StyleStack
from absynth_dsl.system import files
from absynth_plugins.nn import hardware
from absynth_plugins.styles.published import networks
from stage import ROOT, body, bracket, contents, from_above, meshes

FILE, RELEASED = ROOT / "tests/methods.json", ROOT / "tests/released/format_1"
NUMBER = rb"-?\d+\.\d+(?:e-\d+)?"  # whose last digits may depend on the processor
RECORDED = json.loads(FILE.read_text())


def hold(name, constant, numbers, tolerance):
    numbers = np.concatenate([np.ravel(own) for own in numbers]).astype(float)
    then = RECORDED.get(name, {})
    if then.get("constant") != constant and os.environ.get("RECORD_METHODS"):
        then = RECORDED[name] = {"constant": constant, "numbers": numbers.round(4).tolist()}
        FILE.write_text(
            "{\n" + ",\n".join(f'"{key}": {json.dumps(RECORDED[key])}' for key in sorted(RECORDED)) + "\n}\n"
        )
    assert then.get("constant") == constant, f"record {name} anew, with RECORD_METHODS=1"
    assert numbers == pytest.approx(then["numbers"], abs=tolerance), f"{name} has changed: raise its constant"


def blocks(picture):
    """The mean and the deviation in each block of a grid."""
    cells = [cell for band in np.array_split(picture, 3) for cell in np.array_split(band, 4, axis=1)]
    return [*picture.shape, *(statistic(cell) for cell in cells for statistic in (np.mean, np.std))]


def built_in(group):
    return [name for name in group.installed() if group.package(name).startswith("absynth ")]


@pytest.fixture(scope="module")
def frame():
    """As it was stored, so that no plugin's record depends on the engine."""
    return next(SceneFolder(RELEASED / "run", "val", 0).views()).frame()


@pytest.fixture
def released(tmp_path, monkeypatch):
    """Runs a scene on stored frames, likewise."""
    monkeypatch.setattr(keys, "RENDERING", 1)
    copy = shutil.copytree(RELEASED, tmp_path / "copy")
    return lambda *settings: absynth.run(copy / "scene.yaml", settings, out=copy / "run", workers=1)


@pytest.mark.parametrize("name", built_in(STYLES))
def test_styles(name, frame, tmp_path):
    style = STYLES.load(name)
    options = {}
    if kind := getattr(style, "network", None):  # a published one, for which any fixed weights serve
        rng = np.random.default_rng(0)
        network = getattr(networks, kind.title())()
        weights = {
            "edgeNet." * (kind == "brad") + key: torch.tensor(rng.normal(0, 0.7 / own[0].numel() ** 0.5, own.shape))
            for key, own in network.state_dict().items()
        }
        torch.save(weights, options.setdefault("weights", tmp_path / "weights.pth"))
    lines = style(**options)(frame.rgb)
    assert np.ptp(lines) > 20
    hold(f"styles.{name}", style.METHOD, [blocks(lines)], 0.5)


@pytest.mark.parametrize(
    ("name", "options"),
    [(name, {}) for name in built_in(AUGMENTATIONS)]
    + [("line_fusion", {"warp": warp, "foreground": 1, "whole": 0.5}) for warp in ("naive", "late", "early")],
)
def test_augmentations(name, options, frame):
    augmentation = AUGMENTATIONS.load(name)(**options)
    stack = StyleStack((STYLES.load("sobel")(),))
    drawn = (augmentation(Sample(stack(frame.rgb), frame, stack), np.random.default_rng(seed)) for seed in range(4))
    title = f"augmentations.{name} {options.get('warp', '')}".strip()
    hold(title, augmentation.METHOD, [blocks(sample.image) for sample in drawn], 0.5)


@pytest.mark.parametrize("name", built_in(CLUSTERERS))
def test_clusterers(name):
    clusterer = CLUSTERERS.load(name)()
    grouping = clusterer({str(seed): shapes.shape(seed) for seed in (0, 50, 100)})
    hold(f"clusterers.{name}", clusterer.METHOD, [grouping.similarity, len(grouping.groups)], 0.02)


@pytest.mark.parametrize(
    ("task", "model"),
    [
        pytest.param("detect", "cascade", marks=pytest.mark.slow),
        ("detect", "dinov2"),
        ("segment", "resnet18"),
        ("detect", "yolov8n.yaml"),
        ("classify", "resnet18"),
    ],
)
def test_trainers(task, model, released, tmp_path, monkeypatch):
    """The losses of the first steps, which follow from the crops, the network, the loss and the optimiser."""
    monkeypatch.setattr(hardware, "has_bfloat16", lambda device: False)
    train = {"type": "yolo", "task": task, "model": model, "epochs": 6, "batch": 4, "device": "cpu"}
    train |= {"size": 32, "layers": "all", "lr": 1e-4} if task == "classify" else {"crop": 64}
    classes = tmp_path / "classes.json"
    classes.write_text('{"classes": {"other": [], "gear": ["gear"]}}')  # with one alone, no class could be wrong
    run = released("train=null", f"train={json.dumps(train)}", f"class_map={classes}")
    losses = [np.log1p(curve[:3]) for curve in read_card(run.folder / "model").curves.values()]
    trainer = absynth.validate(run.folder / "spec.yaml").scene.train.plugin
    weights = [files.file_digest(path) for path in trainer.shipped(line_drawings=True)]
    hold(f"trainers.yolo {task} {model}", [trainer.METHOD, *weights] if weights else trainer.METHOD, losses, 0.03)


def test_conversion():
    loaded = [Mesh.load(model.mesh_path) for model in cad.load_models(ROOT / "scenes/parts/[gm]*", "mm")]
    numbers = [own for mesh in loaded for own in (mesh.size_mm, moments(mesh)[0], len(mesh.vertices), len(mesh.faces))]
    hold("conversion", cad.CONVERSION, numbers, 1e-3)


@pytest.mark.parametrize("shading", ["false_color", "lit"])
def test_rendering(project, shading):
    """With the parts at rest: another pile from the same seed outdates nothing."""
    sections = {
        "layout": {"type": "rest", "count": 3},
        "distractors": {"count": 1},
        "splits": {"train": {"scenes": 2, "views": 1}},
    }
    run = project.run(**sections, render={"shading": shading, "passes": ["depth"]})
    frames = [view.frame() for view in run.dataset.views("train")]
    numbers = [blocks(picture) for own in frames for picture in (own.rgb, 50 * own.instance, own.depth / 10)]
    hold(f"rendering {shading}", keys.RENDERING, numbers, 0.5)


def test_rendering_by_kubric(blender):
    sun = Light(type="sun", position_mm=(900, 200, 900), color=(2, 2, 2), softness_deg=4)
    block = body(size=(50, 60, 40), at=(0, 0, 20), rotation=transforms.about_z(30), color=(0.5, 0.1, 0.1))
    job = from_above(block, body("plane", (9000, 9000, 1), part=None), shading="lit", lights=(sun,), elevation=50)
    hold("rendering kubric", keys.RENDERING, [blocks(blender(job).rgb)], 1.5)


def test_importing(project):
    text = f"version: 1\ncamera: {{resolution: [96, 72]}}\nsplits: {{train: {{dataset: {RELEASED}/run/coco}}}}"
    views = absynth.run(project.write(text), out=project.out, workers=1).dataset.views("train")
    frames = [view.frame() for view in views]
    numbers = [blocks(picture) for own in frames for picture in (own.rgb, 50 * own.instance)]
    hold("importing", keys.IMPORTING, numbers + [label.box_visible for own in frames for label in own.labels], 0.5)


def test_labelling(released):
    run = released("train=null", "export=[]", "labels.min_visibility=0.2")
    found = [run.dataset.instances(view) for view in run.dataset.views("train")]
    hold("labelling", keys.LABELLING, [np.column_stack([own.classes, boxes.to_xywh(own.boxes)]) for own in found], 1e-3)


@pytest.mark.parametrize("name", built_in(EXPORTERS))
def test_exporters(name, released):
    needs = {"mot": ["video={}", "layout={type: conveyor}"], "yolo_pose": ["objects.0.keypoints={a: [9, 0, 5]}"]}
    run = released("train=null", f"export=[{name}]", "labels.min_visibility=0.2", *needs.get(name, []))
    exported = sorted(contents(run.folder, f"{name}/**/*").items())
    texts = [content * path.endswith((".txt", ".json", ".yaml")) for path, content in exported]
    words = zlib.crc32(repr([path for path, _ in exported] + [re.sub(NUMBER, b"", text) for text in texts]).encode())
    sums = [sum(map(float, re.findall(NUMBER, text))) for text in texts if text]
    pictures = [codecs.decode(content).mean() for path, content in exported if path.endswith(".png")]
    hold(f"exporters.{name}", EXPORTERS.load(name).METHOD, [words, sums, pictures], 0.01)


@pytest.mark.parametrize("name", built_in(LAYOUTS))
def test_layouts(name, project):
    """Of `drop`, only the height at rest: another pile from the same seed outdates nothing."""
    own = {"fixed": {"poses": [{"part": "cube", "rotation": [10, 20, 30]}]}, "grid": {"shape": [2, 1], "jitter": 3}}
    options = own.get(name, {"count": 1 + (name != "drop")})
    job = project.job(objects=[{"file": "cube.stl", "unit": "mm"}], layout={"type": name} | options)
    poses = transforms.matrices(job.bodies[: job.labelled])
    hold(f"layouts.{name}", LAYOUTS.load(name).METHOD, [poses[:, 2, 3] if name == "drop" else poses], 0.05)


@pytest.mark.parametrize("name", built_in(PLACEMENTS))
def test_placements(name):
    placement = PLACEMENTS.load(name)(**({"poses": [{"position": [90, 20, 300]}]} if name == "fixed" else {}))
    shot = Shot(0, np.array([[-50, -30, 0], [60, 40, 20]]), False, (64, 48), (70, 70, 31.5, 23.5), orthographic=False)
    hold(f"placements.{name}", placement.METHOD, vars(placement(shot, np.random.default_rng(0))).values(), 1e-3)


@pytest.mark.parametrize("name", built_in(POSE_ESTIMATORS))
def test_pose_estimators(name, project):
    """What it stores. An estimate that changes by itself outdates nothing."""
    estimator, mesh = POSE_ESTIMATORS.load(name)(), meshes()[project.mesh("bracket", bracket())]
    estimator.prepare([Shape(mesh, symmetry.find(mesh))], [Seen()], project.folder)
    with np.load(project.folder / "0.npz") as stored:
        numbers = [[*own.shape, np.abs(own).mean() if own.size else 0] for _, own in sorted(stored.items())]
    hold(f"pose_estimators.{name}", estimator.METHOD, numbers, 0.02)


@pytest.mark.parametrize("name", built_in(TRACKERS))
def test_trackers(name):
    associate = (tracker := TRACKERS.load(name)()).start(0.5)
    ids = [associate(np.array([[x, 0.0, x + 20, 20]]), np.array([0.9])) for x in (0, 5, 10, 90, 95)]
    hold(f"trackers.{name}", tracker.METHOD, ids, 0)


def test_symmetries():
    found = [symmetry.find(Mesh.load(own.mesh_path)) for own in cad.load_models(ROOT / "scenes/parts", "mm")]
    hold("symmetries", symmetry.METHOD, [[len(own.discrete), len(own.axes)] for own in found], 0)


def test_every_built_in_plugin_has_its_own_constant_and_a_record():
    methods = {f"{g.name}.{name}": vars(g.load(name))["METHOD"] for g in GROUPS for name in built_in(g)}
    recorded = {name.partition(" ")[0]: then["constant"] for name, then in RECORDED.items()}
    assert methods.items() <= recorded.items()
