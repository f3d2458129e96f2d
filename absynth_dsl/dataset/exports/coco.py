"""The dataset in the formats of other tools. Each export is a stream of files, with no time stamp or absolute path."""

import json
from collections.abc import Callable, Iterator
from typing import Any

import yaml

from absynth_dsl.dataset.annotations import Dataset
from absynth_dsl.files import Files


def yolo(dataset: Dataset) -> Files:
    for split in dataset.scenes:
        for view in dataset.views(split):
            rows = []
            for annotation in dataset.annotations(view):
                x, y, w, h = annotation.box
                box = (x + w / 2) / view.width, (y + h / 2) / view.height, w / view.width, h / view.height
                rows.append("{} {:.6f} {:.6f} {:.6f} {:.6f}\n".format(annotation.class_id, *box))
            yield f"yolo/images/{split}/{view.name}{view.image.suffix}", view.image
            yield f"yolo/labels/{split}/{view.name}.txt", rows
    # Ultralytics insists on `train` and `val`, and gives other keys meanings of its own: it runs `download` as code.
    first, *_ = dataset.scenes
    held_out = next((split for split in dataset.scenes if split != "train"), first)
    fallbacks = {"train": first, "val": held_out} | ({"test": "test"} if "test" in dataset.scenes else {})
    folders = {key: f"images/{key if key in dataset.scenes else split}" for key, split in fallbacks.items()}
    names = dict(enumerate(dataset.class_map.names))
    yield "yolo/data.yaml", [yaml.safe_dump(folders | {"names": names}, sort_keys=False, allow_unicode=True)]


def coco(dataset: Dataset) -> Files:
    for split in dataset.scenes:
        for view in dataset.views(split):
            yield f"coco/{split}/{view.name}{view.image.suffix}", view.image
        yield f"coco/{split}.json", _coco_json(dataset, split)


def _coco_json(dataset: Dataset, split: str) -> Iterator[str]:
    categories = [{"id": number, "name": name} for number, name in enumerate(dataset.class_map.names, 1)]
    head = {"info": {"description": "Made with AbSynth"}, "licenses": [], "categories": categories}
    yield json.dumps(head).removesuffix("}")
    pictures = (
        {"file_name": f"{split}/{view.name}{view.image.suffix}", "width": view.width, "height": view.height}
        for view in dataset.views(split)
    )
    for key, items in (("images", pictures), ("annotations", _coco_annotations(dataset, split))):
        yield f', "{key}": ['
        for number, item in enumerate(items, 1):
            yield ("\n" if number == 1 else ",\n") + json.dumps({"id": number} | item)
        yield "]"
    yield "}\n"


def _coco_annotations(dataset: Dataset, split: str) -> Iterator[dict[str, Any]]:
    for image_id, view in enumerate(dataset.views(split), 1):
        for annotation in dataset.annotations(view):
            label = annotation.label
            yield {
                "image_id": image_id,
                "category_id": annotation.class_id + 1,
                "bbox": annotation.box,
                "area": label.pixels_visible,
                "iscrowd": 0,
                "segmentation": {"size": [view.height, view.width], "counts": label.mask_rle},
                "part": label.part,
                "instance": label.instance,
                "visible_fraction": round(label.visible_fraction, 4),
            }


EXPORTS: dict[str, Callable[[Dataset], Files]] = {"yolo": yolo, "coco": coco}
