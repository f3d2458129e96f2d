"""Where the scene has its parts resting on one floor, they must agree on it. That settles what a half-hidden part does
not show, and its distance, which a picture tells worst."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from absynth_dsl.plugin import Array, Mesh, transforms

MOST_RESTING, LEAST_SHARE = 8, 0.9  # poses that a part may have, and the share of its instances that they must hold
SAME_DEG, AGREEING_DEG = 3, 14
LEAST_PARTS, LEAST_FIT = 3, 0.5
MOST_SHIFT = 0.15  # of the distance, beyond which a part is not on the floor
TRUST = 0.75, 0.6  # in the floor, against the picture: for a part's tilt, and for its distance


def resting_poses(mesh: Mesh, floors: Array, symmetries: Array) -> Array:
    """(N, 4): the floor's normal in the mesh's frame, and the origin's height. There are none if it lies in piles, or
    in too many ways."""
    lowest = np.array([(mesh.vertices @ up).min() for up in floors[:200, :3]])
    left = floors[:200][np.abs(floors[:200, 3] + lowest) < 0.02 * mesh.size_mm.max()]
    found = []
    for _ in range(MOST_RESTING):
        if not len(left):
            break
        alike = left[:, :3] @ left[:, :3].T > np.cos(np.radians(SAME_DEG))
        found.append((left[best := alike.sum(1).argmax()], alike[best].sum()))
        left = left[~alike[best]]
    if len(floors) < 10 or sum(count for _, count in found) < LEAST_SHARE * min(200, len(floors)):
        return np.empty((0, 4))
    ups = np.concatenate([symmetries @ floor[:3] for floor, _ in found])
    ups = ups[np.unique(ups.round(2), axis=0, return_index=True)[1]]
    return np.array([[*up, -(mesh.vertices @ up).min()] for up in ups])


class Floor(NamedTuple):
    """The points p of the camera's frame with normal . p = offset."""

    normal: Array
    offset_mm: float

    @classmethod
    def agreed(cls, poses: Sequence[Array], fits: Array, resting: Sequence[Array]) -> "Floor | None":
        """The one that the well-fitted parts imply, if most of them do."""
        rows = [n for n in np.argsort(-fits)[:30] if fits[n] >= LEAST_FIT and len(resting[n])]
        if len(rows) < LEAST_PARTS:
            return None
        fits = fits**4  # a pose that is only likely right is often tilted
        normals = [resting[n][:, :3] @ poses[n][:3, :3].T for n in rows]
        tried = np.concatenate([own[own @ poses[n][:3, 3] < 0] for own, n in zip(normals, rows, strict=True)])
        if not len(tried):
            return None
        cosines = np.array([(own @ tried.T).max(0) for own in normals])
        agreeing = cosines > np.cos(np.radians(AGREEING_DEG))
        best = (fits[rows] @ (agreeing * cosines**30)).argmax()
        weights = fits[rows] * agreeing[:, best]
        if agreeing[:, best].sum() < LEAST_PARTS or weights.sum() < 0.6 * fits[rows].sum():
            return None
        ways = [(own @ tried[best]).argmax() for own in normals]
        normal = weights @ [own[way] for own, way in zip(normals, ways, strict=True)]
        normal /= np.linalg.norm(normal)
        offsets = [normal @ poses[n][:3, 3] - resting[n][way, 3] for n, way in zip(rows, ways, strict=True)]
        middle = np.quantile(offsets, [0.3, 0.5, 0.7], weights=weights, method="inverted_cdf")
        return cls(normal, float(middle.mean()))

    def tilts_deg(self, rotations: Array, resting: Array) -> Array:
        """Of (..., 3, 3) rotations, from the nearest resting pose."""
        return np.degrees(np.arccos((self.normal @ rotations @ resting[:, :3].T).max(-1).clip(-1, 1)))

    def settled(self, pose: Array, resting: Array) -> Array:
        """Nearer to lying on it, if it nearly does."""
        ups = resting[:, :3] @ pose[:3, :3].T
        way = (ups @ self.normal).argmax()
        tilt = float(self.tilts_deg(pose[:3, :3], resting))
        factor = (self.offset_mm + resting[way, 3]) / min(self.normal @ pose[:3, 3], -1e-9)
        settled = pose.copy()
        if 1e-3 < tilt < AGREEING_DEG:
            settled[:3, :3] = transforms.about(np.cross(ups[way], self.normal), TRUST[0] * tilt) @ pose[:3, :3]
        if tilt < AGREEING_DEG and abs(factor - 1) < MOST_SHIFT:
            settled[:3, 3] *= 1 + TRUST[1] * (factor - 1)
        return settled
