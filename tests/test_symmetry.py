"""The rotations that leave a part as it is: found, stated, exported, and used for one steady pose."""

import json

import numpy as np
import pytest
import trimesh
from hypothesis import given
from hypothesis import strategies as st

from absynth_dsl.assets import cad
from absynth_dsl.assets.geometry import symmetry, transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.assets.geometry.symmetry import CONTINUOUS, Symmetries
from stage import DATA, bracket, meshes, needs_data

SLANT = trimesh.transformations.rotation_matrix(0.7, [1, 2, 3])
Z, X = np.array([0, 0, 1.0]), np.array([1.0, 0, 0])


def counted(found):
    return len(found.discrete), len(found.axes)


@pytest.mark.parametrize(
    ("mesh", "expected"),
    [
        (trimesh.creation.box([10, 20, 30]), (4, 0)),
        (trimesh.creation.box([10, 20, 30], SLANT), (4, 0)),
        (trimesh.creation.box([20, 20, 20]), (24, 0)),
        (trimesh.creation.cylinder(10, 6, sections=6, transform=SLANT), (12, 0)),
        (trimesh.creation.annulus(4, 8, 1.6, transform=SLANT), (2, 1)),
        (trimesh.creation.cone(10, 30), (1, 1)),
        (trimesh.creation.icosphere(3, 10), (1, 2)),
        (bracket(), (1, 0)),
    ],
    ids=["box", "slanted box", "cube", "hexagon", "washer", "cone", "ball", "bracket"],
)
def test_shapes(project, mesh, expected):
    loaded = meshes()[project.mesh("shape", mesh)]
    found = symmetry.find(loaded)
    assert counted(found) == expected
    surface = trimesh.Trimesh(loaded.vertices, loaded.faces)
    moved = (found.transforms(5)[:, :3] @ np.insert(loaded.vertices[:20], 3, 1, 1).T).mT.reshape(-1, 3)
    assert trimesh.proximity.closest_point_naive(surface, moved[:200])[1].max() < 0.3


@needs_data
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("washers/ISO7092DIN433_M8FlatWasher", (2, 1)),
        ("washers/DIN93_M30TabWasher", (2, 0)),
        ("nuts/ISO4032_Hex_Nut_M8", (12, 0)),
        ("nuts/Nyloc-nut-M3", (6, 0)),
        ("screws/ISO4017_Hex_Head_Cap_Screw_M6x25", (6, 0)),
        ("screws/ISO4762_Hex_Socket_Head_Cap_Screw_M3x12", (6, 0)),
        ("bearings/608ZZ_Ball_Bearing", (2, 1)),
        ("retaining_rings/DIN471_CLASS_A_M10RetainingRings", (2, 0)),
        ("fans/blower-50x50mm", (1, 0)),
        ("switches/microswitch-ESS05-EGE", (1, 0)),
    ],
)
def test_real_parts(name, expected):
    [model] = cad.load_models(DATA / f"parts/{name}.stl", "mm")
    assert counted(symmetry.find(Mesh.load(model.mesh_path))) == expected


@pytest.mark.parametrize("axes", [[(Z, 6), (X, 2)], [(Z, CONTINUOUS)], [(Z, CONTINUOUS), (X, 2)]])
@given(angles=st.tuples(*[st.floats(0.1, 359)] * 3), pick=st.integers(0, 6))
def test_equivalent_poses_have_one_steady_pose(axes, angles, pick):
    own = Symmetries.generated(axes, np.array([1.0, 2, 3]))
    pose = transforms.shift([10, 20, 500])
    pose[:3, :3] = transforms.about(Z, angles[0]) @ transforms.about(X, angles[1]) @ transforms.about(Z, angles[2])
    steady = own.steady(pose)
    assert own.steady(pose @ own.transforms(7)[pick]) == pytest.approx(steady, abs=1e-6)
    assert np.abs(pose @ own.transforms(1440) - steady).max((1, 2)).min() < 0.02
    assert Symmetries.from_bop(own.as_bop()).steady(pose) == pytest.approx(steady, abs=1e-4)


def test_bop_has_those_found_and_those_stated(project):
    def exported(**cube):
        objects = [{"file": "cube.stl", "unit": "mm"} | cube, {"file": "rod.stl", "unit": "mm"}]
        run = project.run(objects=objects, export=["bop"], splits={"train": {"scenes": 1, "views": 1}})
        return run, *json.loads((project.out / "bop/models/models_info.json").read_text()).values()

    _, cube, rod = exported()
    assert np.shape(cube["symmetries_discrete"]) == (23, 16) and "symmetries_continuous" not in cube
    [spin], [flip] = rod["symmetries_continuous"], rod["symmetries_discrete"]
    assert [*np.abs(spin["axis"]), *spin["offset"], flip[10]] == pytest.approx([0, 0, 1, 0, 0, 0, -1], abs=1e-4)

    run, cube, _ = exported(symmetry=[{"axis": "x", "order": 2}])
    assert cube["symmetries_discrete"] == [pytest.approx(np.diag([1, -1, -1, 1]).ravel(), abs=1e-5)]
    assert not any(stage.startswith(("frames", "train")) for stage in run.redone)
    assert "symmetries_discrete" not in exported(symmetry="none")[1]
