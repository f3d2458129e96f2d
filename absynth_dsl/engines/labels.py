"""Labels from the instance pass."""

import numpy as np
from pycocotools import mask as coco_mask

from absynth_dsl.arrays import Array
from absynth_dsl.engines.surfaces import Silhouette
from absynth_dsl.frame import Label
from absynth_dsl.geometry import transforms
from absynth_dsl.job import Camera, Job


def label(job: Job, camera: Camera, instance: Array, silhouettes: list[Silhouette], amodal: bool) -> tuple[Label, ...]:
    """One sweep down the columns gives every instance's runs, however many instances there are."""
    height, width = instance.shape
    columns = instance.T.ravel()
    edges = np.concatenate([[0], np.flatnonzero(columns[1:] != columns[:-1]) + 1, [columns.size]])
    owners = columns[edges[:-1]]
    runs = np.flatnonzero(owners)
    runs = runs[np.argsort(owners[runs], kind="stable")]
    ids, firsts = np.unique(owners[runs], return_index=True)
    labels, camera_from_world = [], transforms.matrix(camera.camera_from_world)
    for number, own in zip(ids.tolist(), np.split(runs, firsts[1:]), strict=False):
        bounds = np.column_stack([edges[own], edges[own + 1]]).ravel()
        counts = np.trim_zeros(np.diff(bounds, prepend=0, append=columns.size).tolist(), "b")
        rle = coco_mask.frPyObjects({"counts": counts, "size": [height, width]}, height, width)
        x, y, w, h = map(int, coco_mask.toBbox(rle))
        pixels, whole = sum(counts[1::2]), silhouettes[number - 1]
        # Cycles and the rasteriser may differ by an edge pixel; the whole always holds what is visible.
        left, top, wide, high = whole.box() if whole.pixels else (x, y, w, h)
        x0, y0, x1, y1 = min(x, left), min(y, top), max(x + w, left + wide), max(y + h, top + high)
        body, amodal_rle = job.bodies[number - 1], None
        if amodal:
            amodal_rle = coco_mask.encode(np.asfortranarray(whole.mask(height, width) | (instance == number)))["counts"]
        camera_from_part = camera_from_world @ transforms.matrix(body.world_from_body)
        labels.append(
            Label(
                instance=number,
                part=str(body.part),
                box_visible=(x, y, w, h),
                box_amodal=(x0, y0, x1 - x0, y1 - y0),
                pixels_visible=pixels,
                pixels_amodal=max(pixels, whole.pixels),
                mask_rle=rle["counts"].decode(),
                amodal_rle=amodal_rle,
                camera_from_part=transforms.pose(camera_from_part[:3, :3].round(8), camera_from_part[:3, 3].round(5)),
                scale=body.scale[0],
            )
        )
    return tuple(labels)
