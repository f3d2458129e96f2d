"""A model's labels of photographs as a COCO dataset, laid out as CVAT does it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from absynth_dsl.core import Annotation, Rle
from absynth_dsl.core.names import folder_names
from absynth_dsl.imaging import codecs, masks
from absynth_dsl.imaging.distinct import Still
from absynth_dsl.imaging.photos import read_header

FILE, IMAGES = "annotations/instances_default.json", "images"
INFO = {"description": "Model-labelled by AbSynth, and checked by no person", "model_labelled": True}
PLAIN_SUFFIXES = ".jpg", ".jpeg", ".png"


@dataclass(frozen=True)
class LabelledStill:
    name: str  # of its file
    size: tuple[int, int]
    annotations: Sequence[Annotation]
    fields: dict[str, Any] = field(default_factory=dict)  # further ones of its row


def picture_file(still: Still) -> tuple[str, bytes]:
    """A name and a content that every tool reads as the pixels that were labelled."""
    [stem] = folder_names([still.name])
    if still.frame is None and (suffix := still.path.suffix.lower()) in PLAIN_SUFFIXES:
        header = read_header(still.path)
        if header.orientation == 1 and not header.deep:
            return stem + suffix, still.path.read_bytes()
    return f"{stem}.png", codecs.encode(still.rgb)


def source_of(still: Still) -> dict[str, Any]:
    return {"source": still.path.name} | ({} if still.frame is None else {"frame": still.frame})


def as_json(stills: Sequence[LabelledStill], classes: Sequence[str], polygons: bool, **info: Any) -> str:
    """Label Studio imports masks only as `polygons`."""
    ids = {name: number for number, name in enumerate(classes, 1)}
    rows = [
        {
            "image_id": image,
            "category_id": ids[own.class_name],
            "bbox": own.bbox,
            "area": round(own.bbox[2] * own.bbox[3], 2),
            "iscrowd": int(own.ignored),
            "segmentation": (_loops(own.segmentation) if polygons else own.segmentation) if own.segmentation else [],
            "score": round(own.score, 4),
            "class_scores": own.class_scores,
            "attributes": {"model_labelled": True},
        }
        for image, still in enumerate(stills, 1)
        for own in still.annotations
    ]
    pictures = [{"file_name": own.name, "width": own.size[0], "height": own.size[1]} | own.fields for own in stills]
    tables: dict[str, Any] = {
        "images": pictures,
        "annotations": rows,
        "categories": [{"name": name} for name in classes],
    }
    numbered = {key: [{"id": number} | row for number, row in enumerate(own, 1)] for key, own in tables.items()}
    return json.dumps({"info": INFO | info, "licenses": []} | numbered)


def _loops(rle: Rle) -> list[list[float]]:
    pixels = masks.decode(rle["counts"], *rle["size"]).copy("C")
    return [(masks.polygon(pixels) + 0.5).ravel().tolist()] if pixels.any() else []
