import numpy as np
import pytest
import trimesh

import absynth_dsl as absynth
from absynth_dsl.assets import cad
from absynth_dsl.assets.geometry import shapes
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_plugins.layouts.collision import solid
from stage import DATA, ROOT, meshes, needs_data


@pytest.mark.parametrize(
    ("suffix", "unit", "side"),
    [(".stl", "mm", 40), (".STL", "inch", 40 / 25.4), (".obj", "cm", 4), (".ply", "m", 0.04), (".glb", None, 0.04)],
)
def test_a_40_mm_cube_is_40_mm_in_any_format_and_unit(project, suffix, unit, side):
    [model] = cad.load_models(project.part("block", trimesh.creation.box([side] * 3), suffix), unit)
    assert model.size_mm == pytest.approx([40] * 3, rel=1e-5)


def test_a_step_file_states_its_own_unit():
    [motor] = cad.load_models(ROOT / "scenes/parts/motor.step", "inch")
    assert motor.size_mm == pytest.approx([46, 46, 96], rel=1e-4)


def test_a_glb_that_places_one_mesh_twice_spans_both(project):
    scene = trimesh.Scene()
    scene.add_geometry(trimesh.creation.box([0.01] * 3), geom_name="box")
    scene.graph.update("again", matrix=trimesh.transformations.translation_matrix([0.05, 0, 0]), geometry="box")
    assert cad.load_models(project.part("pair", scene, ".glb"), None)[0].size_mm == pytest.approx([60, 10, 10])


@pytest.mark.parametrize("suffix", [".stl", ".step", ".obj", ".ply", ".glb", ".3mf", ".igs"])
@pytest.mark.parametrize("content", [b"", b"not a part\n" * 20], ids=["empty", "text"])
def test_a_damaged_file_is_named(project, suffix, content, capfd):
    with pytest.raises(absynth.AbsynthError, match=f"bad{suffix}: (cannot be read|holds no surfaces)"):
        cad.load_models(project.write(content, f"bad{suffix}"), "mm")
    assert capfd.readouterr() == ("", "")


def test_a_wrong_unit_is_caught_by_the_size_it_gives(project):
    with pytest.raises(absynth.AbsynthError, match="check `unit`"):
        cad.load_models(project.folder / "cube.stl", "m")


def test_two_different_files_cannot_be_one_part(project):
    project.part("cube", trimesh.creation.box([1, 2, 3]), ".obj")
    with pytest.raises(absynth.SceneError, match="would both be the part 'cube'"):
        absynth.validate(project.scene(objects=[{"file": "cube.*", "unit": "mm"}]))


def test_convex_pieces_are_cached_by_content(project):
    ring = trimesh.creation.annulus(10, 14, 5)
    pieces = solid(project.mesh("ring", ring), meshes()).pieces_file
    made = pieces.stat().st_mtime_ns
    solid.cache_clear()
    assert solid(project.mesh("renamed", ring), meshes()).pieces_file.stat().st_mtime_ns == made
    assert pieces.read_text().count("\no ") > 1
    assert solid(project.mesh("ring", trimesh.creation.annulus(10, 15, 5)), meshes()).pieces_file != pieces


def test_only_a_solid_wound_outwards_counts_as_closed(project):
    inverted = trimesh.creation.box([9, 9, 9])
    inverted.invert()
    assert Mesh.load(cad.load_models(project.folder / "cube.stl", "mm")[0].mesh_path).closed
    assert not meshes()[project.mesh("inverted", inverted)].closed


@pytest.mark.parametrize("seed", range(0, 600, 50))
def test_a_generated_shape_is_one_long_and_centred(seed):
    shape = shapes.shape(seed)
    assert shape.size_mm.max() == pytest.approx(1)
    assert np.abs(shape.vertices).max() == pytest.approx(0.5)


@needs_data
@pytest.mark.parametrize(
    ("name", "unit", "size"),
    [
        ("featuretype.STEP", None, (127, 63.5, 34.9)),
        ("featuretype.3MF", None, (127, 63.5, 34.9)),
        ("featuretype.STL", "inch", (127, 63.5, 34.9)),
        ("box_sides.STEP", None, (184.15, 114.3, 95.25)),
        ("as1-oc-214.stp", None, (200, 150, 84)),
        ("T_Joint.stp", None, (47.5, 58.4, 36.6)),
        ("microstrip.igs", None, (50, 100, 1.6)),
        ("pins.glb", None, (254, 254, 25.4)),
        ("TestScene.gltf", None, (10000, 2552.9, 10000)),
        ("angle_block.STL", "inch", (34, 25.4, 34.3)),
        ("fuze.obj", "m", (72.6, 73.5, 215.1)),
        ("negative_indices.obj", "cm", (20, 20, 20)),
        ("reference.ply", "mm", (148.3, 188.6, 103.3)),
        ("material.stp", None, (69.95, 25.4, 60.36)),
        ("colored.step", None, (7.6, 7.59, 16.2)),
        ("BoxTextured.glb", None, (1000, 1000, 1000)),
        ("20mm-xyz-cube.stl", "mm", (20, 20, 20)),
        ("multibody.stl", "inch", (16.2, 27.6, 8.6)),
        ("Spider_ascii.stl", "cm", (62.3, 80, 33)),
        ("quadknot.obj", "mm", (170.7, 133.7, 181.3)),
        ("fuze_ascii.ply", "m", (72.6, 73.5, 215.1)),
        ("fixed_top.ply", "mm", (120, 10, 120)),
        ("ballA.off", "mm", (13.8, 13.8, 13.9)),
    ],
)
def test_public_cad_files_load_at_their_true_size(name, unit, size):
    assert cad.load_models(DATA / "cad" / name, unit)[0].size_mm == pytest.approx(size, abs=0.1)


def test_a_file_of_loose_bodies_can_be_split(project):
    both = trimesh.creation.box([10, 20, 30]) + trimesh.creation.box([5, 5, 5]).apply_translation([50, 0, 0])
    project.part("kit", both)
    parts = absynth.validate(project.scene(objects=[{"file": "kit.stl", "unit": "mm", "split": True}])).parts()
    assert {name: model.size_mm for name, model in parts.items()} == {"kit.1": (10, 20, 30), "kit.2": (5, 5, 5)}


@needs_data
def test_a_step_assembly_splits_into_its_different_parts():
    models = cad.load_models(DATA / "cad/as1-oc-214.stp", None, split=True)
    assert sorted(round(max(model.size_mm)) for model in models) == [20, 37, 100, 180, 200]


def test_a_folder_of_folders_stands_for_the_files_in_them(project):
    for name in "sorted/nuts/m4", "sorted/screws/long/m3":
        project.write((project.folder / "cube.stl").read_bytes(), f"{name}.stl")
    assert [path.stem for path in cad.find_files(project.folder / "sorted")] == ["m4", "m3"]
    assert [path.stem for path in cad.find_files(project.folder)] == ["cube", "rod"]
