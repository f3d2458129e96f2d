"""A labelled picture as a frame, so that it is styled, exported and trained on like a render."""

from collections.abc import Collection, Iterator

import numpy as np

from absynth_dsl.core import Annotation, Array, Camera, Frame, Label, Pass, Pose, boxes
from absynth_dsl.core.job import Effects
from absynth_dsl.dataset.formats.records import LabelledImage
from absynth_dsl.imaging import codecs, images, masks
from absynth_dsl.imaging.crops import around, cut
from absynth_dsl.imaging.erasing import erased
from absynth_dsl.imaging.photos import read_photo


def as_frame(photo: LabelledImage, long_side_px: int, passes: Collection[Pass], erase_ignored: bool = False) -> Frame:
    original = read_photo(photo.path)
    rgb = images.resize_long_side(original, long_side_px)
    labelled = list(_labels(photo.annotations_at(original.shape, rgb.shape, with_masks=True), *rgb.shape[:2]))
    if erase_ignored:
        ignored, kept = ([label.box_visible for label, _ in labelled if label.crowd == own] for own in (True, False))
        rgb = erased(rgb, boxes.from_xywh(ignored), boxes.from_xywh(kept))
    instance, uv = np.zeros(rgb.shape[:2], np.uint16), np.zeros(rgb.shape, np.uint16)
    for label, mask in sorted(labelled, key=lambda pair: -pair[0].pixels_visible):
        box = label.box_visible
        inside = cut(mask, box) > 0
        cut(instance, box)[inside] = label.instance
        if "uv" in passes:  # nothing is known of the surface, so it is taken to face the camera
            cut(uv, box)[inside, :2] = np.argwhere(inside)[:, ::-1] * 65535 // max(box[2:])
    content = photo.path.read_bytes()
    unchanged = content.startswith(b"\xff\xd8") and np.array_equal(codecs.decode(content), rgb)
    return Frame(
        rgb=rgb,
        instance=instance,
        labels=tuple(label for label, _ in labelled),
        uv=uv if "uv" in passes else None,
        jpeg=content if unchanged else None,
        photo=codecs.fingerprint(original),
    )


def _labels(annotations: list[Annotation], height: int, width: int) -> Iterator[tuple[Label, Array]]:
    for number, annotation in enumerate(annotations, 1):
        x, y, w, h = annotation.bbox
        if min(x + w, width) <= max(x, 0) or min(y + h, height) <= max(y, 0):
            continue
        box = around(boxes.from_xywh(annotation.bbox)[0], (width, height), 0)
        mask = np.zeros((height, width), np.uint8)
        if annotation.segmentation:
            mask = masks.decode(annotation.segmentation["counts"], height, width)
        if not (has_mask := bool(mask.any())):
            cut(mask, box)[:] = 1
        label = Label(
            instance=number,
            part=annotation.class_name,
            box_visible=box,
            box_amodal=box,
            pixels_visible=(pixels := int(np.count_nonzero(mask))),
            pixels_amodal=pixels,
            mask_rle=masks.encode(mask)["counts"],
            amodal_rle=None,
            camera_from_part=None,
            scale=1,
            has_mask=has_mask,
            crowd=annotation.ignored,
            exact_part=annotation.part,
        )
        yield label, mask


def unknown_camera(frame: Frame) -> Camera:
    """Only its width and height mean anything."""
    height, width = frame.instance.shape
    return Camera(
        width=width, height=height, fx=0, fy=0, cx=0, cy=0, camera_from_world=Pose(), near_mm=0, effects=Effects()
    )
