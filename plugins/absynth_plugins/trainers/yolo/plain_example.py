"""Runs the plain graphs of an AbSynth model, with only NumPy, OpenCV and ONNX Runtime.

python detect.py PICTURE...

It prints each picture's detections as a line of JSON. In a program, call `Detector(folder)` with an RGB array.
"""

from __future__ import annotations

import json
import os
import sys
from pathlib import Path
from typing import Any

import cv2
import numpy as np

# What a cascade looks at: proposals from the first score on, and the best few from the second.
LIKELY, POSSIBLE, FEW = 0.15, 0.01, 3
PROPOSAL_IOU, SAME_OBJECT_IOU = 0.55, 0.5
SIDE, CONTEXT, GREY = 112, 1.25, 114  # of its crops


def onnx_runtime(path: Path) -> Any:
    """A function from a graph's inputs to its outputs, both by name. Another runtime needs only such a function."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    providers = [name for name in onnxruntime.get_available_providers() if name.startswith(("Tensorrt", "CUDA", "CPU"))]
    session = onnxruntime.InferenceSession(str(path), providers=providers)
    names = [output.name for output in session.get_outputs()]
    return lambda inputs: dict(zip(names, session.run(names, inputs)))  # noqa: B905 (for Python 3.8)


def planes(rgb: Any) -> Any:
    return np.ascontiguousarray(rgb.transpose(2, 0, 1)[None], np.float32)


def nms(boxes: Any, scores: Any, iou: float) -> Any:
    rows = np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]]).astype(float)
    return np.array(cv2.dnn.NMSBoxes(rows, 1 + scores, 0, iou), int).reshape(-1)


class Detector:
    def __init__(self, folder: Path | str, load: Any = onnx_runtime) -> None:
        folder = Path(folder)
        self.classes = json.loads((folder / "classes.json").read_bytes())
        self.on_image = load(folder / "image.onnx")
        self.on_crop: Any = load(folder / "crop.onnx") if (folder / "crop.onnx").exists() else None

    def __call__(self, rgb: Any, min_score: float = 0.5) -> list[dict[str, Any]]:
        """Best first. A segmenter's detections have a `mask` of the picture's size."""
        found = self.on_image({"image": planes(rgb)})
        if "boxes" not in found:  # a classifier
            return [
                {"class": self.classes[found["class_scores"].argmax()], "score": float(found["class_scores"].max())}
            ]
        if self.on_crop:
            found = self.refined(found, rgb)
        scores, size = found["scores"][:, 0], rgb.shape[1::-1] * 2
        detections = []
        for row in np.argsort(-scores)[: np.count_nonzero(scores >= max(min_score, 1e-4))]:
            left, top, right, bottom = box = found["boxes"][row].clip(0, size).tolist()
            name = self.classes[found["class_scores"][row].argmax()]
            detections.append(
                {"class": name, "score": float(scores[row]), "bbox": [left, top, right - left, bottom - top]}
            )
            if "masks" in found:
                span = found["windows"][row] if self.on_crop else np.array([0, 0, *size[:2]])
                detections[-1]["mask"] = mask_of(found["masks"][row], span, box, size[:2])
        return detections

    def refined(self, proposed: dict[str, Any], rgb: Any) -> dict[str, Any]:
        """The second stage of a cascade."""
        picture = proposed["picture"][0].transpose(1, 2, 0).round().astype(np.uint8) if "picture" in proposed else rgb
        to_photo = np.tile(np.divide(rgb.shape[1::-1], picture.shape[1::-1]), 2)
        possible = proposed["scores"][:, 0] >= POSSIBLE
        boxes, scores = proposed["boxes"][possible] / to_photo, proposed["scores"][possible, 0]
        kept = nms(boxes, scores, PROPOSAL_IOU)
        few = int(FEW * max(1, max(picture.shape) / 640))
        rows = []
        for index in kept[: max(few, np.count_nonzero(scores[kept] >= LIKELY))]:
            box = boxes[index]
            side = max(4, round(CONTEXT * (box[2:] - box[:2]).max()))
            x, y = ((box[:2] + box[2:] - side) / 2).round().astype(int)
            hint = np.array([[*(box[2:] - box[:2]) / side, scores[index], side / max(picture.shape[:2])]], np.float32)
            row = self.on_crop({"crop": planes(crop_of(picture, x, y, side)), "proposal": hint})
            row["boxes"] = ((row["boxes"] + 0.5) * side + [x, y, x, y]) * to_photo
            rows.append({**row, "windows": np.array([[x, y, x + side, y + side]]) * to_photo})
        if not rows:
            return {"scores": np.empty((0, 1))}
        found = {name: np.concatenate([row[name] for row in rows]) for name in rows[0]}
        kept = nms(found["boxes"], found["scores"][:, 0], SAME_OBJECT_IOU)
        return {name: values[kept] for name, values in found.items()}


def crop_of(picture: Any, x: int, y: int, side: int) -> Any:
    window = np.full((side, side, 3), GREY, np.uint8)
    inside = picture[max(y, 0) : max(y + side, 0), max(x, 0) : max(x + side, 0)]
    window[max(-y, 0) :, max(-x, 0) :][: inside.shape[0], : inside.shape[1]] = inside
    return cv2.resize(window, (SIDE, SIDE), interpolation=cv2.INTER_AREA if side > SIDE else cv2.INTER_LINEAR)


def mask_of(logits: Any, span: Any, box: list[float], size: tuple[int, int]) -> Any:
    across, down = (span[2:] - span[:2]) / logits.shape[::-1]
    stretch = np.array([[across, 0, span[0] + across / 2 - 0.5], [0, down, span[1] + down / 2 - 0.5]])
    left, top, right, bottom = map(round, box)
    mask = np.zeros(size[::-1], bool)
    stretched = cv2.warpAffine(logits, stretch, size, borderMode=cv2.BORDER_REPLICATE)
    mask[top:bottom, left:right] = stretched[top:bottom, left:right] > 0
    return mask


if __name__ == "__main__":
    detector = Detector(Path(__file__).parent)
    for name in sys.argv[1:] or sys.exit(__doc__):
        bgr = cv2.imread(name)
        if bgr is None:
            sys.exit(f"error: {name} is not a readable picture")
        try:
            results = detector(bgr[..., ::-1])
        except Exception as error:
            sys.exit(f"error: {name} is {bgr.shape[1]}x{bgr.shape[0]}; were the graphs exported for that size? {error}")
        print(json.dumps([{key: value for key, value in row.items() if key != "mask"} for row in results]))
