"""Labels from the instance pass."""

import cv2
import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.core import Array, Camera, Job, Label, Pose, kernel
from absynth_dsl.engines.gbuffer import Silhouette
from absynth_dsl.engines.spans import spans
from absynth_dsl.imaging import masks


def label(job: Job, camera: Camera, instance: Array, silhouettes: list[Silhouette], amodal: bool) -> tuple[Label, ...]:
    """One sweep down the columns gives every instance's runs, however many instances there are."""
    height, width = instance.shape
    runs = spans(cv2.transpose(instance).reshape(1, -1))
    by_instance = runs.take(runs[:, 0].astype(np.uint16).argsort(kind="stable"), 0)  # 16 bits sort by radix
    text, facts = _run_lengths(by_instance, height, width, job.labelled)
    poses = transforms.matrix(camera.camera_from_world) @ transforms.matrices(job.bodies[: job.labelled])
    rotations, translations = poses[:, :3, :3].round(8).tolist(), poses[:, :3, 3].round(5).tolist()
    labels = []
    counts = text.tobytes().decode()
    for index, (first, last, pixels, x, y, right, bottom) in enumerate(facts.tolist()):
        if not pixels:
            continue
        whole, body = silhouettes[index], job.bodies[index]
        # Cycles and the rasteriser may differ by an edge pixel; the whole always holds what is visible.
        left, top, wide, high = whole.box() if whole.pixels else (x, y, 0, 0)
        x0 = min(x, left)
        y0 = min(y, top)
        x1 = max(right, left + wide)
        y1 = max(bottom, top + high)
        hidden_too = masks.encode(whole.mask(height, width) | (instance == index + 1))["counts"] if amodal else None
        labels.append(
            Label(
                instance=index + 1,
                part=str(body.part),
                box_visible=(x, y, right - x, bottom - y),
                box_amodal=(x0, y0, x1 - x0, y1 - y0),
                pixels_visible=pixels,
                pixels_amodal=max(pixels, whole.pixels),
                mask_rle=counts[first:last],
                amodal_rle=hidden_too,
                camera_from_part=Pose(rotation=rotations[index], translation_mm=translations[index]),
                scale=body.scale[0],
            )
        )
    return tuple(labels)


@kernel
def _run_lengths(runs: Array, height: int, width: int, instances: int) -> tuple[Array, Array]:
    """COCO's compressed counts of all instances in one text; and for each its span there, its pixels, and its edges."""
    text = np.empty(14 * len(runs) + 7 * instances, np.uint8)
    length = 0
    at = np.count_nonzero(runs[:, 0] == 0)
    facts = np.zeros((instances, 7), np.int64)
    counts = np.empty(2 * len(runs) + 1, np.int64)
    for index in range(instances):
        end = size = pixels = right = bottom = 0
        left, top, first = width, height, length
        while at < len(runs) and runs[at, 0] == index + 1:
            start, stop = runs[at, 2], runs[at, 3]
            counts[size], counts[size + 1] = start - end, stop - start
            end = stop
            size = size + 2
            pixels = pixels + stop - start
            at = at + 1
            left = min(left, start // height)
            right = (stop - 1) // height + 1
            wraps = start // height != (stop - 1) // height
            top = min(top, 0 if wraps else start % height)
            bottom = max(bottom, height if wraps else (stop - 1) % height + 1)
        counts[size] = height * width - end
        for i in range(size + (end < height * width)):
            value = counts[i] - (counts[i - 2] if i > 2 else 0)
            more = True
            while more:  # five bits to a character, as in pycocotools' `rleToString`
                bits, value = value & 31, value >> 5
                more = value != (-1 if bits & 16 else 0)
                text[length], length = 48 + bits + 32 * more, length + 1
        facts[index] = first, length, pixels, left, top, right, bottom
    return text[:length], facts
