"""The views of a part that each method embeds."""

import numpy as np

from absynth_dsl.plugin import Array, Mesh, images, portrait, transforms
from absynth_plugins.clustering.axes import own_axes

ROTATIONS = transforms.cube_rotations()
AFTER = np.abs((ROTATIONS[None] @ ROTATIONS[:, None])[:, :, None] - ROTATIONS).sum((3, 4)).argmin(2)
"""`AFTER[t, v]` is the view that shows of a part what view `v` shows of it once it is rotated by `ROTATIONS[t]`."""
STABLE_SIDE, PUBLISHED_SIDE = 98, 224


def extent(mesh: Mesh) -> tuple[Array, Array, float]:
    """The part's own axes, the middle of its box along them, and its radius around that."""
    axes = own_axes(mesh)
    along = mesh.vertices @ axes.T
    middle = (along.min(0) + along.max(0)) / 2
    return axes, middle @ axes, float(np.linalg.norm(along - middle, axis=1).max())


def stable(mesh: Mesh) -> Array:
    """One slanting view of each of the 24 ways to set the part square, so another choice of axes only reorders them."""
    axes, centre, radius = extent(mesh)
    slant = transforms.looking_from(-60, 30)
    return np.array(
        [
            images.as_rgb(portrait.shaded(mesh, slant @ rotation @ axes, centre, radius, STABLE_SIDE))
            for rotation in ROTATIONS
        ]
    )


def published(mesh: Mesh) -> Array:
    """Front, back, top, bottom, left and right, with the longest side scaled to 1, lit from the viewpoint, on a
    checkerboard."""
    checks = (np.indices((PUBLISHED_SIDE,) * 2) // 16).sum(0) % 2 * 255
    views = []
    for azimuth, elevation in (-90, 0), (90, 0), (-90, 90), (-90, -90), (180, 0), (0, 0):
        rotation = transforms.looking_from(azimuth, elevation)
        seen = portrait.gbuffer(mesh, rotation, np.zeros(3), 1.1 * mesh.size_mm.max(), PUBLISHED_SIDE)
        views.append(images.as_rgb(np.where(seen.body > 0, 190 * np.abs(seen.normal[2]), checks).astype(np.uint8)))
    return np.array(views)


VIEWS = {"stable": stable, "published": published}
