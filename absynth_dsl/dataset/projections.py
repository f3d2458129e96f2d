"""Labels that follow from a part's pose: its keypoints, and its oriented box."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.core import Array, Camera, Instances, Label
from absynth_dsl.dataset.dataset import Dataset
from absynth_dsl.dataset.store import View
from absynth_dsl.imaging import keypoints, masks
from absynth_dsl.imaging.observation import distorted


def _projected(points: Array, label: Label, camera: Camera) -> tuple[Array, Array]:
    """The pixels and the depths of (N, 3) points of its mesh."""
    assert label.camera_from_part
    pose = label.camera_from_part
    seen = points * label.scale @ np.transpose(pose.rotation) + pose.translation_mm
    slopes = seen[:, :2] if camera.orthographic else seen[:, :2] / seen[:, 2:].clip(1e-9)
    return distorted(slopes, camera.distortion) * [camera.fx, camera.fy] + [camera.cx, camera.cy], seen[:, 2]


def keypoints_of(dataset: Dataset, view: View, found: Instances) -> Array:
    """(instances, `dataset.keypoint_names`, 3). A part has zeros for the names that it lacks."""
    names, camera = dataset.keypoint_names, view.camera
    rows = np.zeros((len(found.labels), len(names), 3))
    depth = None
    for own, label in zip(rows, found.labels, strict=True):
        if label.camera_from_part and (stated := dataset.keypoints.get(label.part)):
            points = np.array([stated.get(name, [np.nan] * 3) for name in names]) - dataset.centres[label.part]
            pixels, depths = _projected(points, label, camera)
            depth = dataset.depth(view) if depth is None else depth
            visible = keypoints.is_visible(pixels, depths, depth, (1 if camera.orthographic else depths) / camera.fx)
            own[:] = keypoints.as_rows(pixels, depths, visible, np.array(view.size))
    return rows


def oriented_box_of(dataset: Dataset, view: View, label: Label) -> Array:
    """(4, 2): around what is seen, or for amodal labels, around the whole part."""
    if dataset.rule.boxes == "amodal" and label.camera_from_part:
        return masks.rectangle_around(_projected(_hull(dataset.meshes[label.part]), label, view.camera)[0] + 0.5)
    return masks.oriented_box(view.mask(label.mask_rle))


@lru_cache(maxsize=512)
def _hull(path: Path) -> Array:
    return Mesh.load(path).hull()
