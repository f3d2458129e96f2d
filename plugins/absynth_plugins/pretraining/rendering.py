"""Batches of renders, each of its own shapes. It runs in processes of its own, and needs no torch."""

import logging
import shutil
from pathlib import Path

import numpy as np
import yaml

from absynth_dsl.plugin import AbsynthError, boxes, run
from absynth_plugins.pretraining import shapes

FAMILIES, MEMBERS = 10, 4
MOST = 48  # instances in a view
SCENE = Path(__file__).with_name("scene.yaml")


def render(seed: int, scratch: Path, factor: float) -> Path | None:
    """A file with `rgb`, `instance`, and for each instance id less 1 its `boxes` (the visible one and the amodal one),
    and its `visible` fraction. `factor` is on the number of scenes."""
    (folder := scratch / str(seed) / "shapes").mkdir(parents=True)
    for family, number in np.ndindex(FAMILIES, MEMBERS):
        shapes.member(seed * FAMILIES + family, number).export(folder / f"{family:02}{number}.ply")
    scene = yaml.safe_load(SCENE.read_bytes()) | {"seed": seed}
    for split in scene["splits"].values():
        split["scenes"] = max(1, round(factor * split["scenes"]))
    if seed % 2:  # the others' piles are of bare metal
        scene["splits"]["piles"]["objects"] = [scene["objects"][0] | {"file": "shapes/0[12][01].ply", "size": 90}]
    (path := folder.with_name("scene.yaml")).write_text(yaml.safe_dump(scene))
    try:
        dataset = run(path, out=folder.with_name("run"), workers=1).dataset
    except AbsynthError as error:  # as when large shapes overflow their bin
        logging.getLogger("absynth").warning("Passing over batch %d: %s", seed, error)
        return None
    views = [view for split in scene["splits"] for view in dataset.views(split)]
    edges = np.zeros((len(views), MOST, 2, 4), np.float32)
    visible = np.zeros((len(views), MOST), np.float32)
    for row, view in enumerate(views):
        for label in view.labels:
            at = row, label.instance - 1
            edges[at] = boxes.from_xywh([label.box_visible, label.box_amodal]).clip(0, 2 * view.size)
            visible[at] = label.visible_fraction
    frames = [view.frame() for view in views]
    rgb, instance = np.stack([own.rgb for own in frames]), np.stack([own.instance for own in frames]).astype(np.uint8)
    np.savez(out := scratch / f"{seed}.npz", rgb=rgb, instance=instance, boxes=edges, visible=visible)
    shutil.rmtree(folder.parent)
    return out
