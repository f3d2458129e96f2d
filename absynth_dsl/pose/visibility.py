"""How much of each posed part the camera sees."""

from collections.abc import Sequence

import numpy as np

from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.core import Array, Camera, Pose
from absynth_dsl.core.job import Effects
from absynth_dsl.engines.raster import Canvas
from absynth_dsl.imaging import images
from absynth_dsl.imaging.observation import Observation
from absynth_dsl.kinds import Hypothesis

SIDE = 800  # of the picture that they are drawn in, at most
HIDING_FIT = 0.2  # a pose that is less sure hides no other


def pinhole(observation: Observation, factor: float = 1) -> Camera:
    """Of the picture at that size, without its distortion."""
    width, height = np.ceil(images.size_of(observation.rgb) * factor).astype(int).tolist()
    fx, fy, cx, cy = np.multiply(np.add(observation.intrinsics, [0, 0, 0.5, 0.5]), factor) - [0, 0, 0.5, 0.5]
    return Camera(
        width=width, height=height, fx=fx, fy=fy, cx=cx, cy=cy, camera_from_world=Pose(), near_mm=1, effects=Effects()
    )


def visible_fractions(
    meshes: Sequence[Mesh], poses: Sequence[Array], hypotheses: Sequence[Hypothesis], observation: Observation
) -> Array:
    """By the other poses and the picture's edges, and no more than the estimator says."""
    canvas = Canvas(pinhole(observation, min(1, SIDE / max(observation.rgb.shape))))
    fractions = np.ones(len(meshes))
    order = np.argsort([-own.fit for own in hypotheses])
    sure = sum(own.fit >= HIDING_FIT for own in hypotheses)
    for drawn in order[:sure], order[sure:]:
        first = len(canvas.silhouettes)
        for row in drawn:
            canvas.draw(meshes[row], poses[row], silhouette=True)
        if drawn.size:
            shown = np.bincount(canvas.gbuffer().body.ravel(), minlength=len(canvas.silhouettes) + 1)[first + 1 :]
            fractions[drawn] = shown / np.maximum([own.pixels for own in canvas.silhouettes[first:]], 1)
    return np.minimum(fractions, [1 if own.visible_fraction is None else own.visible_fraction for own in hypotheses])
