"""Labelled pictures, whatever format they came in."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from absynth_dsl.assets.calibration import Calibration
from absynth_dsl.core import Annotation, Array, Rle
from absynth_dsl.errors import AbsynthError
from absynth_dsl.imaging import images, masks
from absynth_dsl.imaging.photos import Header, read_header, read_photo


@dataclass(frozen=True)
class LabelledImage:
    path: Path
    annotations: tuple[Annotation, ...]
    size: tuple[int, int] | None = None  # the width and height that the labels refer to, if not the picture's own
    camera: Calibration | None = None
    depth: tuple[Path, float] | None = None  # with its millimetres for each unit
    sensor_depth: Path | None = None  # at that scale, if `depth` is exact
    ids: tuple[int, int] = (0, 0)  # of its scene and of itself

    def check_size(self, width: int, height: int) -> None:
        """The picture's own may be larger or smaller than the labels say, but not rotated."""
        stated_width, stated_height = self.size or (width, height)
        if (stated_width - stated_height) * (width - height) < 0:
            raise AbsynthError(
                f"{self.path} is {width}x{height} once rotated as its EXIF tag says, but its labels are for "
                f"{stated_width}x{stated_height}; remove the tag, or label the rotated picture"
            )

    def annotations_at(self, own: tuple[int, ...], shape: tuple[int, ...], with_masks: bool) -> list[Annotation]:
        """In the pixels of an array of `shape`, with masks as run lengths or not at all. `own` is the picture's."""
        self.check_size(own[1], own[0])
        stated_width, stated_height = self.size or own[1::-1]
        factors = np.array([shape[1] / stated_width, shape[0] / stated_height])
        return [
            replace(
                annotation,
                bbox=tuple((np.tile(factors, 2) * annotation.bbox).tolist()),
                segmentation=self._mask(annotation.segmentation, factors, shape) if with_masks else None,
            )
            for annotation in self.annotations
        ]

    def _mask(self, outline: Any, factors: Array, shape: tuple[int, ...]) -> Rle | None:
        if not outline:
            return None
        try:
            if isinstance(outline, list):
                outline = [(np.reshape(loop, (-1, 2)) * factors).ravel().tolist() for loop in outline]
            is_file = isinstance(outline, Path)
            mask = read_photo(outline)[..., 0] if is_file else masks.from_coco(outline, *shape[:2])
        except (KeyError, TypeError, ValueError) as error:
            raise AbsynthError(f"{self.path} has a `segmentation` that cannot be read ({error})") from error
        return masks.encode(images.resize_exactly(mask, shape[1], shape[0]) > 0)


@dataclass(frozen=True)
class DatasetObject:
    """What a dataset's poses are of."""

    id: int
    centre_mm: tuple[float, ...] | None = None  # of the bounding box, in the poses' frame; None for the CAD file's
    info: dict[str, Any] | None = None  # its entry in BOP's `models_info.json`

    @classmethod
    def of(cls, number: int, info: dict[str, Any] | None, centre_mm: tuple[float, ...] | None) -> "DatasetObject":
        if info and "min_x" in info:
            centre_mm = tuple(info[f"min_{axis}"] + info[f"size_{axis}"] / 2 for axis in "xyz")
        return cls(number, centre_mm, info)


def camera_of(row: dict[str, Any]) -> Calibration | None:
    """From a picture's `cam_K`."""
    if (matrix := row.get("cam_K")) is None:
        return None
    size = (int(row["width"]), int(row["height"])) if "width" in row else None
    return Calibration(
        size, tuple(float(matrix[n]) for n in (0, 4, 2, 5)), tuple(map(float, row.get("distortion", ())))
    )


def models_info(folder: Path) -> dict[str, Any]:
    file = folder / "models/models_info.json"
    return json.loads(file.read_bytes()) if file.exists() else {}


@dataclass(frozen=True)
class LabelledImages:
    photos: tuple[LabelledImage, ...]
    names: tuple[str, ...]  # of the classes, in the order of their ids
    has_boxes: bool = True  # otherwise each picture has one label, which covers it
    notes: tuple[str, ...] = ()  # of what was passed over or taken once
    objects: Mapping[str, DatasetObject] = field(default_factory=dict)  # by the labels' part, or else their class

    def headers(self) -> list[Header]:
        """Raises, with a line for each picture that could not be read or is not the one that was labelled."""
        found, errors = [], []
        for photo in self.photos:
            try:
                found.append(header := read_header(photo.path))
                photo.check_size(*header.size)
            except AbsynthError as error:
                errors.append(str(error))
        if errors:
            raise AbsynthError("\n".join(errors[:20] + [f"and {len(errors) - 20:,} more"] * (len(errors) > 20)))
        return found

    def annotations(self) -> Iterator[Annotation]:
        return (annotation for photo in self.photos for annotation in photo.annotations)
