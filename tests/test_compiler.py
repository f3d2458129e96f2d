import numpy as np
import pybullet
import pytest
import trimesh

import absynth_dsl as absynth
from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.textures import texture
from absynth_dsl.compiler import compile_job
from absynth_dsl.core import Job
from stage import BIN_PICKING, iou, meshes, render_job, world_vertices


def parts(job):
    return job.bodies[: job.labelled]


def test_a_job_is_plain_json_and_a_function_of_its_index(project):
    job = project.job(7)
    project.job(3)
    assert Job.model_validate_json(job.model_dump_json()) == job == project.job(7)
    assert job.bodies != project.job(7, seed=1).bodies
    assert job.bodies != project.job(7, "val").bodies


def test_editing_the_camera_or_the_light_leaves_the_pile(project):
    edited = project.job(camera={"fov": {"uniform": [20, 70]}}, lighting={"hdri": "night", "lights": [{}]})
    assert edited.bodies == project.job().bodies


@pytest.mark.parametrize("layout", ["drop", "rest"])
def test_a_thin_washer_lies_on_the_floor_though_its_origin_is_far_away(project, layout):
    project.part("washer", trimesh.creation.annulus(4, 9, 1).apply_translation([1000, 0, 0]))
    for index in range(4):
        job = project.job(index, objects=[{"file": "washer.stl", "unit": "mm"}], layout={"type": layout, "count": 1})
        heights = world_vertices(job.bodies[0])[:, 2]
        assert heights.min() == pytest.approx(0, abs=0.01)
        assert np.ptp(heights) == pytest.approx(1, abs=0.2) or np.ptp(heights) == pytest.approx(18, abs=0.5)


@pytest.mark.parametrize("side", [3, 1000])
def test_cubes_of_any_size_come_to_rest_on_a_face(project, side):
    for index in range(3):
        job = project.job(index, objects=[{"file": "cube.stl", "unit": "mm", "size": side}], layout={"count": 1})
        assert np.sort(world_vertices(job.bodies[0])[:, 2]) / side == pytest.approx([0] * 4 + [1] * 4, abs=0.01)


def test_thirty_small_screws_stay_within_thin_walls(project):
    head = trimesh.creation.cylinder(2.75, 3, sections=16).apply_translation([0, 0, 7.5])
    project.part("screw", trimesh.creation.cylinder(1.5, 12, sections=12) + head)
    layout = {"count": 30, "container": {"type": "bin", "size": [50, 40, 30], "wall": 2}}
    split = absynth.validate(project.scene(objects=[{"file": "screw.stl", "unit": "mm"}], layout=layout)).splits[
        "train"
    ]
    for index in range(20):
        job = compile_job("train", split, index, meshes())
        points = np.concatenate([world_vertices(body) for body in parts(job)])
        assert job.labelled == 30
        assert (np.abs(points[:, :2]).max(0) < [25.2, 20.2]).all()
        assert -1e-3 < points[:, 2].min() < points[:, 2].max() < 30


def test_a_pile_is_at_rest_even_without_damping():
    split = absynth.validate(BIN_PICKING).splits["train"]
    moved = []
    for index in range(5):
        compile_job("train", split, index, meshes())
        handles = [pybullet.getBodyUniqueId(number) for number in range(pybullet.getNumBodies())]
        handles = [handle for handle in handles if pybullet.getDynamicsInfo(handle, -1)[0]]
        before = np.array([pybullet.getBasePositionAndOrientation(handle)[0] for handle in handles])
        for handle in handles:
            pybullet.changeDynamics(handle, -1, linearDamping=0, angularDamping=0)
        for _ in range(60):
            pybullet.stepSimulation()
        after = np.array([pybullet.getBasePositionAndOrientation(handle)[0] for handle in handles])
        moved += np.linalg.norm(after - before, axis=1).tolist()
    assert np.quantile(moved, 0.95) < 0.03  # of a part's length


def test_bins_vary_within_their_range(project):
    layout = {"count": 1, "container": {"size": [{"uniform": [200, 300]}, 150, 80]}}
    floors = np.array([project.job(index, layout=layout).bodies[-2].scale for index in range(5)])
    assert 204 <= floors[:, 0].min() < floors[:, 0].max() <= 304
    assert (floors[:, 1] == 154).all()


@pytest.mark.parametrize(
    ("count", "size", "words"), [(40, [90, 90, 40], "40 parts do not fit"), (1, [30, 30, 30], "'cube' .* does not fit")]
)
def test_what_does_not_fit_is_said(project, count, size, words):
    with pytest.raises(absynth.AbsynthError, match=words):
        project.job(objects=[{"file": "cube.stl", "unit": "mm"}], layout={"count": count, "container": {"size": size}})


@pytest.mark.parametrize("layout", [{}, {"container": {}}, {"type": "rest"}])
def test_with_no_distance_the_camera_frames_the_scene(project, layout):
    for index in range(4):
        job = project.job(index, layout=layout | {"count": 6})
        camera = job.cameras[0]
        points = np.concatenate([world_vertices(body) for body in job.bodies[:-1]])
        x, y, z = transforms.matrix(camera.camera_from_world)[:3] @ np.insert(points, 3, 1, axis=1).T
        reach = max(abs(x / z * camera.fx).max() / 64, abs(y / z * camera.fy).max() / 48)
        assert 0.6 < reach <= 1


def test_cameras_are_even_over_the_hemisphere_s_area(project):
    placement = {"distance": 500, "elevation": {"uniform": [0, 90]}}
    job = project.job(camera={"placement": placement}, splits={"train": {"views": 1000}})
    heights = -np.array([camera.camera_from_world.rotation[2][2] for camera in job.cameras])
    assert np.histogram(heights, 4, (0, 1))[0] == pytest.approx([250] * 4, abs=45)


def test_distractors_are_there_but_unlabelled(project):
    job = project.job(distractors={"count": 5})
    assert [body.part is None for body in job.bodies] == [False] * 4 + [True] * 6
    assert render_job(job).instance.max() <= 4
    from_files = project.job(distractors={"count": 2, "files": [{"file": "rod.stl", "unit": "cm"}]})
    assert [meshes()[body.mesh].size_mm.max() for body in from_files.bodies[4:6]] == [700, 700]


@pytest.mark.parametrize("color", ["file", "red"])
def test_some_distractors_take_the_colour_of_a_part(project, color):
    (red := trimesh.creation.box([20, 30, 40])).visual.vertex_colors = [255, 0, 0]
    red.export(project.folder / "red.ply")
    scene = {"objects": [{"file": "red.ply", "unit": "mm", "color": color}], "layout": {"type": "rest", "count": 1}}
    for share in 0, 0.5:
        bodies = project.job(**scene, distractors={"count": 100, "alike": share}).bodies[1:]
        assert sum(body.material.color == (1, 0, 0) for body in bodies) == pytest.approx(100 * share, rel=0.25)


def test_an_empty_scene_has_only_distractors(project):
    job = project.job(layout={"type": "rest", "empty": 1}, distractors={"count": 3})
    assert job.labelled == 0
    assert len(job.bodies) == 4
    assert render_job(job).labels == ()


def test_weights_set_how_often_parts_are_drawn(project):
    objects = [{"file": "cube.stl", "unit": "mm", "weight": 3}, {"file": "rod.stl", "unit": "mm"}]
    job = project.job(objects=objects, layout={"type": "rest", "count": 400})
    assert sum(body.part == "cube" for body in job.bodies) == pytest.approx(300, abs=30)


def test_a_marked_part_has_several_colours_unless_one_is_stated(project):
    objects = [{"file": f"{part}.stl", "unit": "mm", "marked": 1, "count": 5} for part in ("cube", "rod")]
    objects[1]["color"] = "red"
    split = absynth.validate(project.scene(objects=objects, layout={"type": "rest"})).splits["train"]
    bodies = compile_job("train", split, 0, meshes()).bodies
    liveries = [texture(body.material.texture.image) for body in bodies if body.part == "cube"]
    assert [picture.std((0, 1)).max() > 10 for picture in liveries] == [True] * 5
    assert [body.material.texture for body in bodies if body.part == "rod"] == [None] * 5


def test_resting_parts_are_stable_and_apart(project):
    job = project.job(layout={"type": "rest", "count": 60, "density": 1})
    heights = {(body.part, round(np.ptp(world_vertices(body)[:, 2]))) for body in parts(job)}
    assert heights == {("cube", 40), ("rod", 16), ("rod", 70)}
    outlines = [world_vertices(body)[:, :2] for body in parts(job)]
    directions = np.array([transforms.direction(angle, 0)[:2] for angle in range(0, 360, 5)]).T
    low, high = (
        np.array([extreme(points @ directions, axis=0) for points in outlines]) for extreme in (np.min, np.max)
    )
    assert ((low[:, None] > high).any(2) | np.eye(60, dtype=bool)).all()


def test_stacked_distractors_lie_on_a_part_and_hide_some_of_it(project):
    scene = {"objects": [{"file": "cube.stl", "unit": "mm"}], "distractors": {"count": 1, "size": 0.5}}
    scene["camera"] = {"placement": {"type": "hemisphere", "elevation": 90}}
    for index in range(5):
        job = project.job(index, layout={"type": "rest", "count": 1, "stacked": 1}, **scene)
        cube, distractor = map(world_vertices, job.bodies[:2])
        assert [cube[:, 2].min(), distractor[:, 2].min()] == pytest.approx([0, 40], abs=0.01)
        assert render_job(job).labels[0].visible_fraction < 1


def test_without_a_part_stacked_distractors_lie_on_the_floor(project):
    job = project.job(layout={"type": "rest", "empty": 1, "stacked": 1}, distractors={"count": 3})
    assert [world_vertices(body)[:, 2].min() for body in job.bodies[:3]] == pytest.approx([0] * 3, abs=0.01)


def test_upright_parts_stand_on_their_up_axis(project):
    job = project.job(objects=[{"file": "rod.stl", "unit": "mm", "up": "-y"}], layout={"type": "rest", "upright": True})
    assert [body.world_from_body.rotation[2][1] for body in parts(job)] == pytest.approx([-1] * job.labelled)


def test_an_object_s_own_count_is_kept(project):
    objects = [{"file": "cube.stl", "unit": "mm", "count": 2}, {"file": "rod.stl", "unit": "mm"}]
    job = project.job(objects=objects, layout={"type": "rest", "count": 3})
    assert sorted(body.part for body in parts(job)) == ["cube"] * 2 + ["rod"] * 3


@pytest.mark.parametrize("part", ["cube", "washer"])
def test_a_part_dropped_into_a_concave_mesh_lies_on_its_inner_floor(project, part):
    profile = [[0, 0], [100, 0], [100, 80], [98, 80], [98, 2], [0, 2]]
    project.part("bowl", trimesh.creation.revolve(profile, sections=24))
    project.part("washer", trimesh.creation.annulus(4, 9, 1))
    layout = {"count": 1, "container": {"type": "mesh", "file": "bowl.stl", "unit": "mm"}}
    for index in range(4):
        job = project.job(index, objects=[{"file": f"{part}.stl", "unit": "mm"}], layout=layout)
        assert world_vertices(job.bodies[0])[:, 2].min() == pytest.approx(2, abs=0.2)
        assert world_vertices(job.bodies[1])[:, 2].max() == pytest.approx(80)


def test_floating_parts_keep_apart_and_within_their_angles(project):
    tilt = {"uniform": [-10, 10]}
    job = project.job(layout={"type": "float", "count": 12, "angles": [tilt, 0, {"uniform": [0, 360]}]})
    centres = np.array([body.world_from_body.translation_mm for body in job.bodies])
    assert job.floor is None
    assert len(job.bodies) == 12
    assert np.linalg.norm(centres[:, None] - centres, axis=2)[~np.eye(12, dtype=bool)].min() > 69
    assert np.cos(np.radians(10)) < min(body.world_from_body.rotation[2][2] for body in job.bodies) < 1
    with pytest.raises(absynth.AbsynthError, match="do not fit within 20 mm"):
        project.job(layout={"type": "float", "count": 12, "radius": 20})


def test_fixed_parts_and_cameras_are_where_the_scene_says(project):
    layout = {"type": "fixed", "poses": [{"part": "rod", "position": [50, 20, 8], "rotation": [90, 0, 90]}]}
    views = [{"position": [50, 20, 500], "look_at": [50, 20, 0]}, {"position": [300, 0, 100]}]
    job = project.job(layout=layout, camera={"placement": {"type": "fixed", "poses": views}})
    points = world_vertices(job.bodies[0])
    assert [*points.min(0), *points.max(0)] == pytest.approx([15, 12, 0, 85, 28, 16], abs=1e-3)
    world_from_camera = [np.linalg.inv(transforms.matrix(camera.camera_from_world)) for camera in job.cameras]
    assert world_from_camera[0][:3] == pytest.approx(np.array([[1, 0, 0, 50], [0, -1, 0, 20], [0, 0, -1, 500]]))
    assert world_from_camera[1][:3, 2] == pytest.approx(-np.array([3, 0, 1]) / 10**0.5)


def test_a_top_down_camera_looks_straight_down(project):
    frame = render_job(job := project.job(camera={"placement": {"type": "top_down", "distance": 900}}))
    assert np.array(job.cameras[0].camera_from_world.rotation) == pytest.approx(np.diag([1, -1, -1]))
    assert np.ptp(frame.depth[frame.instance == 0]) < 0.01


def test_a_mesh_finer_than_the_camera_is_simplified_without_changing_its_mask(project):
    project.part("ring", trimesh.creation.torus(30, 10, 400, 200))
    job = project.job(objects=[{"file": "ring.stl", "unit": "mm"}], layout={"type": "float", "count": 1})
    whole = job.bodies[0].model_copy(update={"mesh": job.bodies[0].mesh.split(":", 2)[2]})
    assert len(meshes()[job.bodies[0].mesh].faces) < 17_000 < 160_000 == len(meshes()[whole.mesh].faces)
    assert iou(render_job(job).instance, render_job(job.model_copy(update={"bodies": (whole,)})).instance) > 0.995
