"""The views of a part that each method embeds."""

import numpy as np

from absynth_dsl import images
from absynth_dsl.arrays import Array
from absynth_dsl.engines.portrait import look, portrait
from absynth_dsl.geometry import transforms
from absynth_dsl.geometry.mesh import Mesh
from absynth_dsl.geometry.similar import CUBE_TURNS as TURNS
from absynth_plugins.clustering.axes import own_axes

AFTER = np.abs((TURNS[None] @ TURNS[:, None])[:, :, None] - TURNS).sum((3, 4)).argmin(2)
"""`AFTER[t, v]` is the view that shows of a part what view `v` shows of it once it is turned by `TURNS[t]`."""
STABLE_SIDE, PUBLISHED_SIDE = 98, 224


def extent(mesh: Mesh) -> tuple[Array, Array, float]:
    """The part's own axes, the middle of its box along them, and its radius around that."""
    axes = own_axes(mesh)
    along = mesh.vertices @ axes.T
    middle = (along.min(0) + along.max(0)) / 2
    return axes, middle @ axes, float(np.linalg.norm(along - middle, axis=1).max())


def stable(mesh: Mesh) -> Array:
    """One slanting view of each of the 24 ways to set the part square, so another choice of axes only reorders them."""
    (axes, centre, radius), slant = extent(mesh), transforms.looking_from(-60, 30)
    return np.array([images.as_rgb(portrait(mesh, slant @ turn @ axes, centre, radius, STABLE_SIDE)) for turn in TURNS])


def published(mesh: Mesh) -> Array:
    """Front, back, top, bottom, left and right, with the longest side scaled to 1, lit from the viewpoint, on a
    checkerboard."""
    checks, views = (np.indices((PUBLISHED_SIDE,) * 2) // 16).sum(0) % 2 * 255, []
    for azimuth, elevation in (-90, 0), (90, 0), (-90, 90), (-90, -90), (180, 0), (0, 0):
        rotation = transforms.looking_from(azimuth, elevation)
        seen = look(mesh, rotation, np.zeros(3), 1.1 * mesh.size_mm.max(), PUBLISHED_SIDE)
        views.append(images.as_rgb(np.where(seen.body > 0, 190 * np.abs(seen.normal[2]), checks).astype(np.uint8)))
    return np.array(views)


VIEWS = {"stable": stable, "published": published}
