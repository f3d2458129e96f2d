"""BOP, as bop_toolkit's `docs/bop_datasets_format.md` describes it. Its objects are the parts, not the classes."""

import json
import math
from collections.abc import Mapping
from itertools import groupby
from typing import Any

import numpy as np

from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.core import Array, Pose
from absynth_dsl.dataset.dataset import Dataset
from absynth_dsl.dataset.store import View
from absynth_dsl.errors import AbsynthError
from absynth_dsl.imaging import codecs
from absynth_dsl.kinds import Exporter
from absynth_dsl.kinds.exporters import MIRRORED
from absynth_dsl.system.files import Files


class BOP(Exporter):
    """The parts' meshes, and each scene's poses, depth and masks, for pose estimators."""

    METHOD = 2
    passes = ("depth", "amodal")
    needs_poses = True

    def __call__(self, dataset: Dataset) -> Files:
        ids = {part: number for number, part in enumerate(dataset.meshes, 1)}
        yield from _models(dataset, ids)
        first = next(dataset.views(next(iter(dataset.scenes))))
        lens = first.camera.model_dump(include={"cx", "cy", "fx", "fy", "width", "height"})
        yield "camera.json", [json.dumps(lens | {"depth_scale": _depth(first)[1]})]
        for split in dataset.scenes:
            for scene, views in groupby(dataset.views(split), lambda view: view.name.partition("_")[0]):
                yield from _scene(dataset, list(views), f"{split}/{scene}", ids)


def _models(dataset: Dataset, ids: Mapping[str, int]) -> Files:
    import trimesh

    infos = {}
    for part, number in ids.items():
        mesh = Mesh.load(dataset.meshes[part])
        surface = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
        yield f"models/obj_{number:06d}.ply", surface.export(file_type="ply", vertex_normal=True)
        infos[number] = (
            {"diameter": mesh.diameter_mm()}
            | {f"min_{axis}": value for axis, value in zip("xyz", surface.bounds[0], strict=True)}
            | {f"size_{axis}": value for axis, value in zip("xyz", surface.extents, strict=True)}
            | {"part": part, "class": dataset.class_map.names[dataset.class_map.class_of[part]]}
            | dataset.symmetries(part).as_bop()
        )
    yield "models/models_info.json", [json.dumps(infos, indent=1)]


def _scene(dataset: Dataset, views: list[View], folder: str, ids: Mapping[str, int]) -> Files:
    tables: dict[str, dict[int, Any]] = {"camera": {}, "gt": {}, "gt_info": {}}
    for image, view in enumerate(views):
        camera = view.camera
        depth, scale = _depth(view)
        yield f"{folder}/rgb/{image:06d}{view.image.suffix}", view.image
        yield f"{folder}/depth/{image:06d}.png", codecs.encode(depth)
        if "sensor_depth" in view.pass_files:
            sensed = _in_steps(view.frame(["sensor_depth"]).sensor_depth, scale)
            yield f"{folder}/depth_sensor/{image:06d}.png", codecs.encode(sensed)
        if camera.mirrored:
            raise AbsynthError(MIRRORED.format(name="bop", title="BOP"))
        lens = {"cam_K": [camera.fx, 0, camera.cx, 0, camera.fy, camera.cy, 0, 0, 1], "depth_scale": scale}
        tables["camera"][image] = lens | _pose(camera.camera_from_world, "w2c")
        tables["gt"][image], tables["gt_info"][image] = poses, infos = [], []
        for index, label in enumerate(dataset.instances(view).labels):
            whole = view.mask(label.amodal_rle)
            yield f"{folder}/mask/{image:06d}_{index:06d}.png", codecs.encode(whole * 255)
            yield f"{folder}/mask_visib/{image:06d}_{index:06d}.png", codecs.encode(view.mask(label.mask_rle) * 255)
            poses.append({"obj_id": ids[label.part]} | _pose(label.camera_from_part, "m2c"))
            infos.append(
                {
                    "bbox_obj": np.subtract(label.box_amodal, [0, 0, 1, 1]).tolist(),  # max less min, with no +1
                    "bbox_visib": np.subtract(label.box_visible, [0, 0, 1, 1]).tolist(),
                    "px_count_all": label.pixels_amodal,
                    "px_count_valid": int(np.count_nonzero(depth * whole)),
                    "px_count_visib": label.pixels_visible,
                    "visib_fract": label.visible_fraction,
                }
            )
    for name, table in tables.items():
        yield f"{folder}/scene_{name}.json", [json.dumps(table)]


def _pose(pose: Pose, frames: str) -> dict[str, Any]:
    return {f"cam_R_{frames}": sum(pose.rotation, ()), f"cam_t_{frames}": pose.translation_mm}


def _depth(view: View) -> tuple[Array, float]:
    """The scale is a power of ten that reaches well past the parts. A floor that runs on beyond that has no reading."""
    frame = view.frame(["depth"])
    assert frame.depth is not None
    farthest = frame.depth.max(where=frame.instance > 0, initial=100 * view.camera.near_mm)
    scale = 10.0 ** math.ceil(math.log10(3 * farthest / 65535))
    return _in_steps(frame.depth, scale), scale


def _in_steps(depth: Any, scale: float) -> Array:
    steps = (depth / scale).round()
    return np.where(steps <= 65535, steps, 0).astype(np.uint16)
