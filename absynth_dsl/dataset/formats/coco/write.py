"""COCO, with masks as RLE, since polygons cannot hold a hole."""

import json
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic_core import to_json

from absynth_dsl.core import Instances, Pose, boxes
from absynth_dsl.kinds import Exporter
from absynth_dsl.system.files import Files

if TYPE_CHECKING:  # the default exporters are loaded without OpenCV
    from absynth_dsl.dataset.dataset import Dataset
    from absynth_dsl.dataset.store import View

_Picture = tuple[dict[str, Any], str]  # its row, and its file


class COCO(Exporter):
    """A JSON file for each split, with boxes, masks and poses."""

    METHOD = 2

    def __call__(self, dataset: "Dataset") -> Files:
        for split in dataset.scenes:
            pictures = list[_Picture]()  # which writing the file fills, so that the labels are read only once
            yield f"{split}.json", _coco_json(dataset, split, pictures)
            yield from ((row["file_name"], Path(source)) for row, source in pictures)


def _coco_json(dataset: "Dataset", split: str, pictures: list[_Picture]) -> Iterator[str]:
    points = {"keypoints": dataset.keypoint_names, "skeleton": []} if dataset.keypoints else {}
    categories = [{"id": number, "name": name} | points for number, name in enumerate(dataset.class_map.names, 1)]
    head = {"info": {"description": "Made with AbSynth"}, "licenses": [], "categories": categories}
    yield json.dumps(head).removesuffix("}")
    tables = {"annotations": _coco_annotations(dataset, split, pictures), "images": (row for row, _ in pictures)}
    for key, items in tables.items():
        yield f', "{key}": ['
        for number, item in enumerate(items, 1):
            yield ("\n" if number == 1 else ",\n") + to_json({"id": number} | item, ensure_ascii=True).decode()
        yield "]"
    yield "}\n"


def _coco_annotations(dataset: "Dataset", split: str, pictures: list[_Picture]) -> Iterator[dict[str, Any]]:
    for image_id, view in enumerate(dataset.views(split), 1):
        name = f"{split}/{view.name}{view.image.suffix}"
        pictures.append(
            ({"file_name": name, "width": view.width, "height": view.height} | _lens(view), str(view.image))
        )
        found = dataset.instances(view, crowds=True)
        size = [view.height, view.width]
        for box, class_id, label, points in zip(
            boxes.to_xywh(found.boxes).tolist(),
            found.classes.tolist(),
            found.labels,
            _keypoints(dataset, view, found),
            strict=True,
        ):
            pose = label.camera_from_part
            row = {
                "image_id": image_id,
                "category_id": class_id + 1,
                "bbox": box,
                "area": label.pixels_visible,
                "iscrowd": int(label.crowd),
                "segmentation": {"size": size, "counts": label.mask_rle} if label.has_mask else None,
                "part": label.part,
                "instance": label.instance,
                "visible_fraction": round(label.visible_fraction, 4),
                "bbox_visible": label.box_visible,
                "bbox_amodal": label.box_amodal,
                "cam_R_m2c": pose and sum(pose.rotation, ()),
                "cam_t_m2c": pose and pose.translation_mm,
                "scale": pose and label.scale,
                "pose": pose and _of_file(pose, dataset.centres[label.part], label.scale),
                "amodal_segmentation": label.amodal_rle and {"size": size, "counts": label.amodal_rle},
            }
            yield {key: value for key, value in row.items() if value is not None} | points


def _keypoints(dataset: "Dataset", view: "View", found: Instances) -> list[dict[str, Any]]:
    if not dataset.keypoints:
        return [{}] * len(found.labels)
    from absynth_dsl.dataset.projections import keypoints_of

    return [
        {
            "keypoints": [value for x, y, flag in rows for value in (x, y, int(flag))],
            "num_keypoints": sum(row[2] > 0 for row in rows),
        }
        for rows in keypoints_of(dataset, view, found).tolist()
    ]


def _lens(view: "View") -> dict[str, Any]:
    camera = view.camera
    if view.photo or camera.orthographic:
        return {}
    matrix = {"cam_K": [camera.fx, 0, camera.cx, 0, camera.fy, camera.cy, 0, 0, 1]}
    return matrix | ({"distortion": camera.distortion} if camera.distortion else {})


def _of_file(pose: Pose, centre_mm: Sequence[float], scale: float) -> dict[str, Any]:
    """Without NumPy, which is slow for so few numbers."""
    rows = zip(pose.rotation, pose.translation_mm, strict=True)
    return {"R": pose.rotation, "t": [round(shift - scale * math.sumprod(row, centre_mm), 5) for row, shift in rows]}
