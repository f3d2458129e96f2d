"""Batches of renders, each of its own shapes. It runs in processes of its own, and needs no torch."""

import logging
import tempfile
from pathlib import Path

import numpy as np
import yaml
from filelock import FileLock

from absynth_dsl.plugin import AbsynthError, Array, boxes, run
from absynth_plugins.geometric.targets import true_lines
from absynth_plugins.pretraining import shapes

FAMILIES, MEMBERS = 10, 4
MOST = 48  # instances in a view
SCENE = Path(__file__).with_name("scene.yaml")


def render(seed: int, folder: Path, factor: float) -> Path | None:
    """A file with `rgb`, `instance` and the true `lines`; and for each instance id less 1, its `boxes` (the visible
    one and the amodal one), its `visible` fraction and a number for its `shape`. `factor` is on the scenes' number."""
    path = folder / f"{seed}-{factor:g}.npz"
    with FileLock(path.with_suffix(".lock")), tempfile.TemporaryDirectory(dir=folder) as scratch:
        if not path.exists():
            try:
                np.savez(made := Path(scratch, path.name), allow_pickle=False, **_arrays(seed, Path(scratch), factor))
            except AbsynthError as error:  # as when large shapes overflow their bin
                logging.getLogger("absynth").warning("Passing over batch %d: %s", seed, error)
                return None
            made.rename(path)
    return path


def _arrays(seed: int, scratch: Path, factor: float) -> dict[str, Array]:
    (scratch / "shapes").mkdir()
    for family, number in np.ndindex(FAMILIES, MEMBERS):
        shapes.member(seed * FAMILIES + family, number).export(scratch / "shapes" / f"{family:02}{number}.ply")
    scene = yaml.safe_load(SCENE.read_bytes()) | {"seed": seed}
    for split in scene["splits"].values():
        split["scenes"] = max(1, round(factor * split["scenes"]))
    (path := scratch / "scene.yaml").write_text(yaml.safe_dump(scene))
    dataset = run(path, out=scratch / "run", workers=1).dataset
    views = [view for split in scene["splits"] for view in dataset.views(split)]
    edges = np.zeros((len(views), MOST, 2, 4), np.float32)
    visible = np.zeros((len(views), MOST), np.float32)
    shape = np.zeros((len(views), MOST), np.int64)
    pictures = []
    for row, view in enumerate(views):
        for label in view.labels:
            at = row, label.instance - 1
            edges[at] = boxes.from_xywh([label.box_visible, label.box_amodal]).clip(0, 2 * view.size)
            visible[at] = label.visible_fraction
            shape[at] = 1000 * seed + int(label.part)
        frame = view.frame()
        pictures.append(
            [own.astype(np.uint8) for own in (frame.rgb, frame.instance, 255 * true_lines(frame, view.camera))]
        )
    rgb, instance, lines = map(np.stack, zip(*pictures, strict=True))
    return {"rgb": rgb, "instance": instance, "lines": lines, "boxes": edges, "visible": visible, "shape": shape}
