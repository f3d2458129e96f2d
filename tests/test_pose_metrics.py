"""BOP's errors, on cases whose answers follow from their definitions."""

import math
from dataclasses import replace

import numpy as np
import pytest
import trimesh

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.symmetry import CONTINUOUS, Symmetries
from absynth_dsl.imaging.observation import Observation
from absynth_dsl.pose.metrics import Errors
from stage import meshes

SEEN = Observation(np.zeros((480, 640, 3), np.uint8), (500, 500, 319.5, 239.5))
Z = np.array([0, 0, 1.0])
DIAMETER = math.hypot(100, 60, 2)


def at(x=0, z=501, spin=0):
    pose = transforms.shift([x, 0, z])
    pose[:3, :3] = transforms.about(Z, spin)
    return pose


@pytest.fixture
def plate(project):
    """100 x 60 x 2 mm. At 501 mm, a millimetre of its near face is a pixel."""
    mesh = meshes()[project.mesh("plate", trimesh.creation.box([100, 60, 2]))]
    return lambda *axes: Errors(mesh, Symmetries.generated(axes, np.zeros(3)), DIAMETER)


def test_mssd_and_mspd_are_the_largest_distances(plate):
    assert plate().mssd(at(7), at()) == pytest.approx(7)
    assert plate().mspd(at(7), at(), SEEN) == pytest.approx(7)
    assert plate().mssd(at(z=1001), at()) == pytest.approx(500)
    assert plate().mspd(at(z=1001), at(), SEEN) == pytest.approx(math.hypot(50, 30) / 2)
    assert plate().mssd(at(spin=60), at()) == pytest.approx(math.hypot(50, 30))


def test_they_allow_for_symmetry(plate):
    assert plate().mssd(at(spin=180), at()) == pytest.approx(math.hypot(100, 60))
    assert plate((Z, 2)).mssd(at(3, spin=180), at()) == pytest.approx(3)
    assert plate((Z, 2)).mspd(at(3, spin=180), at(), SEEN) == pytest.approx(3)
    assert plate((Z, CONTINUOUS)).mssd(at(spin=37), at()) < 0.01 * DIAMETER  # BOP's bound on its steps


def test_vsd_compares_only_what_is_visible(plate):
    depth = np.full((480, 640), 900, np.float32)
    depth[210:270, 270:370] = 500
    seen = replace(SEEN, depth=depth)
    assert plate().vsd(at(), at(), seen) == pytest.approx([0] * 10)
    assert plate().vsd(at(20), at(), seen) == pytest.approx([1 - 80 / 120] * 10)
    farther = plate().vsd(at(z=521), at(), seen)  # 20 mm is between the third tolerance and the fourth
    assert farther == pytest.approx([1] * 3 + [1 - (500 / 520) ** 2] * 7, abs=0.01)
    depth[:, 320:] = 300  # something hides the right half
    assert plate().vsd(at(20), at(), seen) == pytest.approx([1 - 30 / 50] * 10)
    depth[:, 320:] = 0  # but a hole hides nothing
    assert plate().vsd(at(20), at(), seen) == pytest.approx([1 - 80 / 120] * 10)


def test_a_recall_is_the_mean_over_ten_thresholds(plate):
    assert plate().hits([at(21)], [at()], SEEN) == {"mssd": 0.7, "mspd": 0.6}
    wide = Observation(np.zeros((960, 1280, 3), np.uint8), (1000, 1000, 639.5, 479.5))
    assert plate().hits([at(21)], [at()], wide) == {"mssd": 0.7, "mspd": 0.6}


def test_a_truth_is_matched_once(plate):
    assert plate().hits([at(), at(1)], [at(), at(200)], SEEN) == {"mssd": 1, "mspd": 1}
    assert plate().hits([at(200), at(1)], [at(), at(200)], SEEN) == {"mssd": 2, "mspd": 2}
    assert plate().hits([], [at()], SEEN) == {"mssd": 0, "mspd": 0}
