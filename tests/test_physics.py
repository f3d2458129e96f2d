"""Parts of awkward proportions."""

import numpy as np
import pytest
import trimesh

import absynth_dsl as absynth
from absynth_dsl.assets.geometry import transforms
from absynth_dsl.compiler import compile_job
from stage import meshes, render_job, world_vertices


def jobs(project, count, **sections):
    split = absynth.validate(project.scene(**sections)).splits["train"]
    return [compile_job("train", split, index, meshes()) for index in range(count)]


def test_a_large_part_among_small_ones_comes_to_rest_on_a_face(project):
    project.part("housing", trimesh.creation.box([400, 300, 150]))
    project.part("screw", trimesh.creation.cylinder(1.5, 12, sections=12))
    objects = [{"file": "housing.stl", "unit": "mm", "count": 1}, {"file": "screw.stl", "unit": "mm", "count": 5}]
    for job in jobs(project, 12, objects=objects, layout={"type": "drop"}):
        [housing] = (body for body in job.bodies if body.part == "housing")
        assert np.sort(world_vertices(housing)[:, 2])[3] < 10  # it may lie on a screw


@pytest.mark.slow
def test_thin_rods_do_not_pass_into_each_other(project):
    project.part("wire", trimesh.creation.cylinder(1, 200, sections=16))
    layout = {"count": 30, "container": {"size": [300, 250, 120]}}
    along = np.linspace(-100, 100, 801)
    for job in jobs(project, 2, objects=[{"file": "wire.stl", "unit": "mm"}], layout=layout):
        poses = np.array([transforms.world_from_mesh(body) for body in job.bodies[: job.labelled]])
        centres, axes = poses[:, :3, 3], poses[:, :3, 2]
        assert len(poses) == 30
        for rod in range(1, 30):
            offsets = (centres[rod] + along[:, None] * axes[rod])[:, None] - centres[:rod]
            nearest = (offsets * axes[:rod]).sum(2, keepdims=True).clip(-100, 100) * axes[:rod]
            assert np.linalg.norm(offsets - nearest, axis=2).min() > 1


@pytest.mark.parametrize("layout", ["rest", "drop"])
def test_both_engines_see_all_of_a_sheet_on_the_floor(project, blender, layout):
    project.part("sheet", trimesh.Trimesh([[0, 0, 0], [80, 0, 0], [80, 50, 0], [0, 50, 0]], [[0, 1, 2], [0, 2, 3]]))
    [job] = jobs(project, 1, objects=[{"file": "sheet.stl", "unit": "mm"}], layout={"type": layout, "count": 1})
    [fast], [traced] = render_job(job).labels, blender(job).labels
    assert traced.pixels_visible == pytest.approx(fast.pixels_visible, rel=0.01)
    assert fast.visible_fraction > 0.99
