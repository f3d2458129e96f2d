"""Optical flow, from the depth and from how each body and the camera move. It is exact, and needs no second render."""

import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.core import Array, Camera, Job, kernel
from absynth_dsl.engines.gbuffer import GBuffer
from absynth_dsl.errors import AbsynthError
from absynth_dsl.imaging.kitti import PER_PIXEL
from absynth_dsl.imaging.observation import distorted

STEPS = {"backward_flow": 0, "forward_flow": 2}  # in the moments of a job of one view


def flow(name: str, gbuffer: GBuffer, job: Job, pinhole: Camera, distortion: tuple[float, ...] = ()) -> Array:
    """(H, W, 2) over the pinhole's pixels, in those of the lens, rounded as it is stored. The sky is infinitely far."""
    if not job.moments:
        raise AbsynthError(f"`{name}` is the motion between the frames of a video; add `video`")
    now, then = job.moments[1], job.moments[STEPS[name]]
    camera_from_world = transforms.matrix(pinhole.camera_from_world)
    camera_moves = np.linalg.inv(transforms.matrix(now.camera_from_world)) @ transforms.matrix(then.camera_from_world)
    motions = then.motions(len(job.bodies)) @ np.linalg.inv(now.motions(len(job.bodies)))
    # The right camera of a pair moves with the left one.
    table = camera_from_world @ camera_moves @ np.insert(motions, 0, np.eye(4), 0) @ np.linalg.inv(camera_from_world)
    ray_x, ray_y = transforms.rays(pinhole)
    lens = np.array([pinhole.fx, pinhole.fy, pinhole.near_mm], np.float32)
    found = _flow(gbuffer.spans, gbuffer.depth, table.astype(np.float32), (ray_x, ray_y), lens, pinhole.orthographic)
    if not any(distortion):
        return found
    starts = np.dstack(np.meshgrid(ray_x, ray_y))
    ends = distorted(starts + found / lens[:2], distortion)
    return np.rint((ends - distorted(starts, distortion)) * lens[:2] * PER_PIXEL).astype(np.float32) / PER_PIXEL


@kernel
def _flow(spans: Array, depth: Array, table: Array, rays: tuple[Array, Array], lens: Array, parallel: bool) -> Array:
    ray_x, ray_y = rays
    result = np.empty((*depth.shape, 2), np.float32)
    fx, fy, near = lens
    zero, one, steps = np.float32(0), np.float32(1), np.float32(PER_PIXEL)
    for at in range(len(spans)):
        body, y = spans[at, 0], spans[at, 1]
        m, dy = table[body], ray_y[y]
        for x in range(np.uint64(spans[at, 2]), np.uint64(spans[at, 3])):
            dx, z = ray_x[x], depth[y, x]
            if parallel:
                u = m[0, 0] * dx + m[0, 1] * dy + m[0, 2] * z + m[0, 3] if body else dx
                v = m[1, 0] * dx + m[1, 1] * dy + m[1, 2] * z + m[1, 3] if body else dy
            else:
                nearness = one / z if body else zero
                w = max(m[2, 0] * dx + m[2, 1] * dy + m[2, 2] + m[2, 3] * nearness, near * nearness + np.float32(1e-6))
                u = (m[0, 0] * dx + m[0, 1] * dy + m[0, 2] + m[0, 3] * nearness) / w
                v = (m[1, 0] * dx + m[1, 1] * dy + m[1, 2] + m[1, 3] * nearness) / w
            result[y, x, 0] = np.rint(fx * steps * (u - dx)) / steps
            result[y, x, 1] = np.rint(fy * steps * (v - dy)) / steps
    return result
