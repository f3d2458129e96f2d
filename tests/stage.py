"""What the tests set their scenes up with."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import trimesh
import yaml

import absynth_dsl as absynth
from absynth_dsl import engines
from absynth_dsl.assets import cad
from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.compiler import compile_job
from absynth_dsl.core import Annotation, Body, Camera, Job
from absynth_dsl.core.job import Effects, Lighting, Material
from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.dataset.class_map import ClassMap
from absynth_dsl.progress import Progress
from absynth_dsl.system import files
from absynth_dsl.tasks.metrics import coco_scores

ROOT = Path(__file__).parents[1]
DATA = ROOT / "benchmarks/data"
BIN_PICKING = ROOT / "scenes/bin_picking.yaml"
COMMAND = str(Path(sys.executable).with_name("absynth"))
EASY = {
    "objects": [{"file": "cube.stl", "unit": "mm", "color": "red"}, {"file": "rod.stl", "unit": "mm", "color": "blue"}],
    "layout": {"type": "rest", "count": 3, "density": 0.3},
    "render": {"shading": "lit"},
    "splits": {"train": {"scenes": 150, "views": 2}, "val": {"scenes": 10, "views": 1}},
    "train": {"type": "yolo", "model": "resnet18", "epochs": 4, "crop": 96, "batch": 8},
}
needs_data = pytest.mark.skipif(not DATA.exists(), reason="benchmarks/data is not there")


def command(*arguments, **options):
    return subprocess.run([COMMAND, *map(str, arguments)], capture_output=True, text=True, **options)


def python(program, *arguments, **options):
    """What a program prints in a process of its own."""
    ended = subprocess.run([sys.executable, "-c", program, *map(str, arguments)], capture_output=True, **options)
    assert ended.returncode == 0, ended.stderr.decode()
    return ended.stdout.decode()


def meshes():
    return MeshStore(files.cache_folder() / "meshes")


def contents(folder, *patterns):
    found = (path for pattern in patterns or ["**/*"] for path in folder.glob(pattern) if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in found}


class Notes(Progress):
    """Keeps what would be shown on the console."""

    text = ""

    def note(self, text):
        self.text += f"{text}\n"


class Project:
    """A user's folder, with a 40 mm cube and a rod."""

    def __init__(self, folder):
        self.folder = folder
        self.out = folder / "out"
        self.part("cube", trimesh.creation.box([40, 40, 40]))
        self.part("rod", trimesh.creation.cylinder(radius=8, height=70, sections=16))

    def part(self, name, mesh, suffix=".stl"):
        mesh.export(path := self.folder / f"{name}{suffix}")
        return path

    def mesh(self, name, mesh, suffix=".stl"):
        return cad.load_models(self.part(name, mesh, suffix), "mm")[0].mesh_name

    def write(self, text, name="scene.yaml"):
        path = self.folder / name
        path.parent.mkdir(exist_ok=True, parents=True)
        path.write_bytes(text.encode() if isinstance(text, str) else text)
        return path

    def scene(self, **sections):
        small = {
            "version": 1,
            "objects": [{"file": "cube.stl", "unit": "mm"}, {"file": "rod.stl", "unit": "mm"}],
            "layout": {"count": 4},
            "camera": {"resolution": [128, 96]},
            "render": {"shading": "false_color"},
            "splits": {"train": {"scenes": 3, "views": 2}, "val": {"scenes": 1, "views": 2}},
        }
        return self.write(yaml.safe_dump(small | sections, sort_keys=False))

    def job(self, index=0, split="train", **sections):
        return compile_job(split, absynth.validate(self.scene(**sections)).splits[split], index, meshes())

    def run(self, *settings, out=None, workers=1, progress=None, **sections):
        return absynth.run(self.scene(**sections), settings, out=out or self.out, workers=workers, progress=progress)


def bracket():
    """It has no symmetry."""
    blocks = ([60, 30, 6], [0, 0, 0]), ([6, 30, 26], [27, 0, 16]), ([14, 10, 12], [-18, 10, 9])
    return trimesh.util.concatenate([trimesh.creation.box(size).apply_translation(at) for size, at in blocks])


def body(mesh="box", size=(1, 1, 1), at=(0, 0, 0), part="part", rotation=None, **material):
    pose = transforms.pose(np.eye(3) if rotation is None else rotation, np.array(at, float))
    look = Material(**{"color": (0.5, 0.5, 0.5), "metallic": 0, "roughness": 1} | material)
    return Body(mesh=mesh, part=part, scale=size, world_from_body=pose, material=look)


def from_above(*bodies, distance=500, elevation=90, shading="false_color", lights=(), sky=1, **lens):
    """A job whose camera is aimed at the origin, with +X to the right."""
    pose = transforms.pose(transforms.looking_from(-90, elevation), np.array([0, 0, distance]))
    effects = Effects(exposure_stops=0, white_balance=(1, 1, 1), blur_px=0, noise=0, jpeg_quality=None, seed=0)
    lens = {"width": 160, "height": 120, "fx": 500, "fy": 500, "cx": 79.5, "cy": 59.5, "near_mm": 1} | lens
    camera = Camera(camera_from_world=pose, effects=effects, **lens)
    lighting = Lighting(hdri="courtyard", rotation_deg=0, intensity=sky, lights=lights)
    settings = {"split": "test", "index": 0, "engine": "fast", "shading": shading, "samples": 8}
    return Job(bodies=bodies, lighting=lighting, cameras=(camera,), **settings)


def render_job(job):
    flows = ["forward_flow", "backward_flow"] * bool(job.moments)
    passes = ["depth", "normal", "uv", "object_coordinates", "amodal", "disparity", *flows]
    return next(engines.render(job, meshes(), passes))


def world_vertices(body):
    motion = transforms.world_from_mesh(body)
    return meshes()[body.mesh].vertices @ motion[:3, :3].T + motion[:3, 3]


def iou(a, b):
    return (a & b).sum() / (a | b).sum()


def score(truths, found, of="bbox"):
    """COCO's scores of a list of annotations for each image."""
    names = sorted({own.class_name for image in (*truths, *found) for own in image})
    classes = ClassIndex(ClassMap(classes={name: [name] for name in names}), {})
    pairs = [(classes.instances(a), classes.instances(b, predicted=True)) for a, b in zip(truths, found, strict=True)]
    return coco_scores(pairs, names, of)


def detection(name, confidence, box, mask=None):
    return Annotation(name, box, segmentation=mask, score=confidence)


def idf1(export, rows, scratch):
    """TrackEval's, on the first `val` sequence of a `mot` export. A row is a frame from 1, a track and COCO's box."""
    import trackeval

    lines = (f"{frame},{track},{x + 1},{y + 1},{w},{h},1,-1,-1,-1\n" for frame, track, x, y, w, h in rows)
    files.write(scratch / "ours/data/000000.txt", "".join(lines))
    folders = {"GT_FOLDER": export / "val", "TRACKERS_FOLDER": scratch, "SEQMAP_FILE": export / "seqmaps/val.txt"}
    settings = {"SKIP_SPLIT_FOL": True, "DO_PREPROC": False, "TRACKERS_TO_EVAL": ["ours"], "PRINT_CONFIG": False}
    dataset = trackeval.datasets.MotChallenge2DBox({key: str(own) for key, own in folders.items()} | settings)
    data = dataset.get_preprocessed_seq_data(dataset.get_raw_seq_data("ours", "000000"), "pedestrian")
    return trackeval.metrics.Identity({"PRINT_CONFIG": False}).eval_sequence(data)["IDF1"]
