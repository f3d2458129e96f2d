"""Ultralytics' formats for detection, segmentation, oriented boxes and keypoints."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

import numpy as np
import yaml

from absynth_dsl.core import Instances, boxes
from absynth_dsl.errors import AbsynthError
from absynth_dsl.kinds import Exporter
from absynth_dsl.system.files import Files

if TYPE_CHECKING:  # the default exporters are loaded without OpenCV
    from absynth_dsl.dataset.dataset import Dataset
    from absynth_dsl.dataset.store import View


class YOLO(Exporter):
    """Boxes in Ultralytics' format, with a `data.yaml`."""

    METHOD = 1

    def _rows(self, dataset: "Dataset", found: Instances, view: "View") -> Iterable[list[float]]:
        return (boxes.to_cxcywh(found.boxes) / (2 * view.size)).tolist()

    def _settings(self, dataset: "Dataset") -> dict[str, Any]:
        """Further keys of `data.yaml`."""
        return {}

    def __call__(self, dataset: "Dataset") -> Files:
        for split in dataset.scenes:
            for view in dataset.views(split):
                found = dataset.instances(view)
                rows = zip(found.classes.tolist(), self._rows(dataset, found, view), strict=True)
                lines = [f"{class_id}{' %.6f' * len(row) % tuple(row)}\n" for class_id, row in rows]
                yield f"images/{split}/{view.name}{view.image.suffix}", view.image
                yield f"labels/{split}/{view.name}.txt", ["".join(lines)]
        # Ultralytics insists on `train` and `val`, and gives other keys its own meanings: it runs `download` as code.
        first, *_ = dataset.scenes
        held_out = next((split for split in dataset.scenes if split != "train"), first)
        fallbacks = {"train": first, "val": held_out} | ({"test": "test"} if "test" in dataset.scenes else {})
        folders = {key: f"images/{key if key in dataset.scenes else split}" for key, split in fallbacks.items()}
        names = dict(enumerate(dataset.class_map.names))
        yield (
            "data.yaml",
            [yaml.safe_dump(folders | {"names": names} | self._settings(dataset), sort_keys=False, allow_unicode=True)],
        )


class YOLOSegment(YOLO):
    """A polygon for each instance in Ultralytics' format, with a `data.yaml`."""

    METHOD = 1
    needs_masks = True

    def _rows(self, dataset: "Dataset", found: Instances, view: "View") -> Iterable[list[float]]:
        from absynth_dsl.imaging.masks import polygon

        for label in found.labels:
            if not label.has_mask:
                raise AbsynthError("`yolo_segment` needs a mask for each label, but a `dataset` has only a box for one")
            yield ((polygon(view.mask(label.mask_rle)) + 0.5) / view.size).ravel().tolist()


class YOLOOriented(YOLO):
    """An oriented box for each instance in Ultralytics' format, with a `data.yaml`."""

    METHOD = 1
    needs_masks = True

    def _rows(self, dataset: "Dataset", found: Instances, view: "View") -> Iterable[list[float]]:
        """Ultralytics refuses a corner outside the image."""
        from absynth_dsl.dataset.projections import oriented_box_of

        return ((oriented_box_of(dataset, view, own) / view.size).clip(0, 1).ravel().tolist() for own in found.labels)


class YOLOPose(YOLO):
    """A box and the keypoints of each instance in Ultralytics' format, with a `data.yaml`."""

    METHOD = 1
    needs_keypoints = True

    def _rows(self, dataset: "Dataset", found: Instances, view: "View") -> Iterable[list[float]]:
        from absynth_dsl.dataset.projections import keypoints_of

        points = keypoints_of(dataset, view, found) / np.array([*view.size, 1])
        return ([*box, *own.flat] for box, own in zip(super()._rows(dataset, found, view), points, strict=True))

    def _settings(self, dataset: "Dataset") -> dict[str, Any]:
        names = dict.fromkeys(range(len(dataset.classes.names)), dataset.keypoint_names)
        return {"kpt_shape": [len(dataset.keypoint_names), 3], "kpt_names": names}
