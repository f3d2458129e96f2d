"""What is in a cell: kinds, bins, grids, fixtures and assemblies."""

import numpy as np
import pytest
import trimesh
import yaml

import absynth_dsl as absynth
from absynth_dsl import engines
from absynth_dsl.assets.geometry import transforms
from absynth_dsl.compiler import compile_job
from absynth_dsl.imaging.colors import linear_from_srgb
from absynth_dsl.tasks.passes import frame_with
from stage import ROOT, iou, meshes, render_job, world_vertices

CUBE, ROD = ({"file": f"{name}.stl", "unit": "mm"} for name in ("cube", "rod"))
ABOVE = {"resolution": [160, 120], "placement": {"type": "fixed", "poses": [{"position": [0, 0, 500]}]}}
PARTS = ROOT / "scenes/parts"


def jobs(project, count, **sections):
    split = absynth.validate(project.scene(**sections)).splits["train"]
    return [compile_job("train", split, index, meshes()) for index in range(count)]


def parts(job):
    return job.bodies[: job.labelled]


def bounds(body):
    points = world_vertices(body)
    return np.array([points.min(0), points.max(0)])


def refused(project, **sections):
    with pytest.raises(absynth.SceneError) as caught:
        absynth.validate(project.scene(**sections))
    return str(caught.value)


def test_a_scene_has_that_many_kinds_and_each_looks_alike(project):
    project.part("slab", trimesh.creation.box([50, 30, 10]))
    objects = [CUBE, ROD, {"file": "slab.stl", "unit": "mm", "weight": 1e-3}]
    for kinds in 1, 2:
        made = jobs(project, 12, objects=objects, layout={"type": "rest", "count": 4, "kinds": kinds})
        assert all(job.labelled == 4 and len({body.part for body in parts(job)}) == kinds for job in made)
        assert {body.part for job in made for body in parts(job)} == {"cube", "rod"}
        assert all(len({body.material.color for body in parts(job)}) == kinds for job in made)


def test_a_kind_keeps_its_own_count(project):
    made = jobs(project, 8, objects=[CUBE | {"count": 2}, ROD | {"count": 5}], layout={"kinds": 1, "container": {}})
    assert {tuple(body.part for body in parts(job)) for job in made} == {("cube",) * 2, ("rod",) * 5}


def test_a_bin_has_its_look_and_its_sloping_walls_hold_the_parts(project):
    container = {"size": [90, 90, 120], "slope": 25, "color": "blue", "material": "glossy"}
    [job] = jobs(project, 1, objects=[CUBE], layout={"count": 16, "container": container})
    vessel = job.bodies[job.labelled]
    assert (job.labelled, job.reflections, vessel.material.color) == (16, True, (0, 0, 1))
    assert vessel.material.roughness <= 0.3 and meshes()[vessel.mesh].closed
    top = 45 + 2 + 120 * np.tan(np.radians(25))
    assert bounds(vessel) == pytest.approx(np.array([[-top, -top, -2], [top, top, 120]]), abs=1e-3)
    points = np.concatenate([world_vertices(body) for body in parts(job)])
    beyond = np.abs(points[:, :2]).max(1) - 45 - points[:, 2] * np.tan(np.radians(25))
    assert np.abs(points[:, :2]).max() > 60 and -1 < beyond[points[:, 2] < 120].max() < 1


def test_a_bin_is_emptied_from_the_top_under_other_lights(project):
    layout = {"count": 12, "container": {"size": [100, 90, 200]}, "between_views": {"remove_top": 3, "relight": True}}
    [job] = jobs(project, 1, objects=[CUBE], layout=layout, camera=ABOVE, splits={"train": {"views": 6}})
    assert [len(change.removed) for change in job.changes] == [0, 3, 6, 9, 12, 12]
    assert len({change.lighting for change in job.changes}) == 6
    boxes = np.array([bounds(body) for body in parts(job)])
    centres = boxes.mean(1)
    for change in job.changes:
        for gone in change.removed:
            on_it = (np.abs(centres - centres[gone])[:, :2].max(1) < 20) & (centres[:, 2] > centres[gone, 2])
            assert set(np.flatnonzero(on_it)) <= set(change.removed)
    frames = list(engines.render(job, meshes()))
    for frame, change in zip(frames, job.changes, strict=True):
        assert not {label.instance - 1 for label in frame.labels} & set(change.removed)
        for label in frame.labels:
            position = job.bodies[label.instance - 1].world_from_body.translation_mm
            assert label.camera_from_part.translation_mm == pytest.approx(
                (position[0], -position[1], 500 - position[2]), abs=1e-4
            )
    assert len(frames[3].labels) == 3 and not frames[4].instance.any()


def test_a_removed_part_is_gone_on_both_engines(project, render):
    poses = [{"part": "cube", "position": [0, 0, z]} for z in (60, 20)]
    layout = {"type": "fixed", "poses": poses, "between_views": {"remove_top": 1}}
    frame = render(project.job(layout=layout, camera=ABOVE).of_view(1))
    assert [label.instance for label in frame.labels] == [2] and frame.depth.min() == pytest.approx(460, abs=0.01)


def test_passes_that_are_found_again_show_the_same_view(project):
    sections = {
        "layout": {"count": 4, "between_views": {"remove_top": 2}},
        "splits": {"train": {"scenes": 1, "views": 2}},
    }
    for view in project.run(**sections, export=[]).dataset.views("train"):
        frame = frame_with(view, ["object_coordinates"], meshes())
        assert (frame.object_coordinates.any(2) == (frame.instance > 0)).all()


@pytest.mark.slow
def test_a_pile_of_200_settles(project):
    objects = [{"file": str(PARTS / "cell/pin.stl"), "unit": "mm"}]
    [job] = jobs(project, 1, objects=objects, layout={"count": 200, "container": {"size": [165, 100, 90]}})
    poses = transforms.matrices(parts(job))
    axes = poses[:, None, :3, 3] + np.linspace(-11.5, 11.5, 12)[:, None] * poses[:, None, :3, 2]
    gaps = np.linalg.norm(axes[:, None, :, None] - axes[None, :, None], axis=4).min((2, 3)) + 99 * np.eye(200)
    assert len(poses) == 200 and gaps.min() > 8.5 and poses[:, 2, 3].max() < 90
    assert (gaps.min(1) < 11)[poses[:, 2, 3] > 17].all()  # none hangs in the air


def test_a_grid_has_empty_places_and_jitter(project):
    layout = {"type": "grid", "shape": [4, 3], "pitch": [80, 60], "present": 0.75, "jitter": 2}
    made = jobs(project, 40, objects=[CUBE], layout=layout)
    assert np.mean([job.labelled for job in made]) == pytest.approx(9, abs=0.6)
    for job in made:
        centres = transforms.matrices(parts(job))[:, :3, 3]
        places = ((centres[:, :2] + [120, 60]) / [80, 60]).round()
        assert len(np.unique(places, axis=0)) == job.labelled and (places >= 0).all() and (places <= [3, 2]).all()
        assert 0.3 < np.abs(centres[:, :2] + [120, 60] - places * [80, 60]).max() <= 2
        assert centres[:, 2] == pytest.approx(20)


@pytest.mark.parametrize(("position", "floor"), [([0, 0], 3), ([0, 0, 206], 203)])
def test_a_grid_s_parts_sit_in_the_pockets_of_a_tray(project, position, floor):
    tray = {"file": str(PARTS / "cell/tray.stl"), "unit": "mm", "position": position}
    objects = [{"file": str(PARTS / "gear.stl"), "unit": "mm"}]
    job = project.job(objects=objects, fixtures=[tray], layout={"type": "grid", "pitch": [80, 80], "jitter": 1})
    assert [bounds(body)[0, 2] for body in parts(job)] == pytest.approx([floor] * 12, abs=0.01)


@pytest.mark.parametrize("layout", ["drop", "rest", "float", "grid"])
def test_no_part_passes_through_a_fixture(project, layout):
    project.part("block", trimesh.creation.box([70, 70, 30]))
    fixture = {"file": "block.stl", "unit": "mm", "position": [10, 0], "rotation": [0, 0, 30]}
    options = {"shape": [3, 2]} if layout == "grid" else {"count": 6}
    inner = np.random.default_rng(0).uniform(-19, 19, (2000, 3))
    for job in jobs(project, 3, objects=[CUBE], fixtures=[fixture], layout={"type": layout} | options):
        block = job.bodies[job.labelled]
        assert block.part is None and block.world_from_body.translation_mm == pytest.approx((10, 0, 15))
        for motion in np.linalg.inv(transforms.matrix(block.world_from_body)) @ transforms.matrices(parts(job)):
            assert not (np.abs(inner @ motion[:3, :3].T + motion[:3, 3]) < [35, 35, 15]).all(1).any()


def test_a_part_hides_behind_a_fixture(project, render):
    project.part("bar", trimesh.creation.box([200, 200, 2]))
    bar = {"file": "bar.stl", "unit": "mm", "position": [100, 0, 150]}
    job = project.job(objects=[CUBE], fixtures=[bar], layout={"type": "grid", "shape": [1, 1]}, camera=ABOVE)
    [label] = render(job).labels
    assert label.visible_fraction == pytest.approx(0.5, abs=0.04)


@pytest.fixture
def assembly(project):
    """A base with two pegs, of which one is a mirrored copy, and a lid."""
    scene = trimesh.Scene()
    scene.add_geometry(trimesh.creation.box([100, 60, 10]), geom_name="base")
    scene.add_geometry(trimesh.creation.box([20, 50, 4]).apply_translation([0, 0, 7]), geom_name="lid")
    peg = trimesh.creation.cone(8, 30, sections=8)
    scene.add_geometry(peg, geom_name="peg", transform=trimesh.transformations.translation_matrix([35, 10, 5]))
    mirrored = trimesh.transformations.translation_matrix([-35, -10, 5]) @ np.diag([-1, 1, 1, 1])
    scene.graph.update("other", matrix=mirrored, geometry="peg")
    scene.apply_translation([500, 0, 0]).export(project.folder / "jig.glb")
    return {"file": "jig.glb", "unit": "mm", "up": "z"}


def test_bodies_are_labelled_where_the_assembly_has_them(project, assembly, render):
    layout = {"type": "fixed", "poses": [{"part": "jig", "position": [5, 0, 60], "rotation": [20, 0, 30]}]}
    whole, apart = (
        project.job(objects=[assembly | {"scale": 1.5} | more], layout=layout, camera=ABOVE)
        for more in ({}, {"split": "in_place"})
    )
    assert sorted(body.part for body in parts(apart)) == ["jig.base", "jig.lid", "jig.peg", "jig.peg"]
    assert np.linalg.det(transforms.matrices(parts(apart))) == pytest.approx(1)
    one, several = render_job(whole), render(apart)
    assert iou(one.instance > 0, several.instance > 0) > 0.99 and len(several.labels) == 4
    assert np.quantile(np.abs(one.depth - several.depth), 0.99) < 0.01


def test_bodies_go_missing_as_often_as_stated(project, assembly):
    entry = assembly | {"split": "in_place", "missing": 0.3, "bodies": {"base": {"missing": 0}}}
    made = jobs(project, 100, objects=[entry], layout={"type": "rest", "count": 1})
    names = [body.part for job in made for body in parts(job)]
    assert names.count("jig.base") == 100 and names.count("jig.peg") == pytest.approx(140, abs=18)


@pytest.mark.parametrize("split", [False, True, "in_place"])
def test_each_body_has_its_own_look(project, assembly, split):
    entry = assembly | {"split": split, "color": "gray", "bodies": {"lid": {"color": "red", "material": "rubber"}}}
    job = project.job(objects=[entry], layout={"type": "rest", "count": 12 if split is True else 1})
    for body in job.in_pieces()[0].bodies[:-1]:
        is_lid = meshes()[body.mesh].size_mm[2] == pytest.approx(4)
        assert body.material.color == pytest.approx((1, 0, 0) if is_lid else linear_from_srgb(np.full(3, 128 / 255)))


def test_a_part_of_several_looks_is_one_instance(project, assembly, render):
    entry = assembly | {"color": "blue", "material": "matte", "bodies": {"lid": {"color": "red"}}}
    layout = {"type": "fixed", "poses": [{"part": "jig", "position": [0, 0, 20]}]}
    frame = render(project.job(objects=[entry], layout=layout, camera=ABOVE, render={"shading": "lit"}))
    [label] = frame.labels
    assert label.part == "jig" and label.visible_fraction > 0.98
    assert (frame.rgb[60, 80].argmax(), frame.rgb[66, 92].argmax()) == (0, 2)


def test_a_run_of_an_assembly_has_its_bodies_as_classes(project, assembly):
    sections = {"layout": {"count": 2}, "splits": {"train": {"scenes": 1, "views": 1}}, "export": ["bop"]}
    run = project.run(objects=[assembly | {"split": "in_place"}], **sections)
    assert run.dataset.class_map.names == ("jig.base", "jig.lid", "jig.peg")
    assert len(list(project.out.glob("bop/models/*.ply"))) == 3


@pytest.mark.parametrize(
    ("sections", "message"),
    [
        ({"layout": {"kinds": 3}}, "3 kinds of only 2 parts"),
        ({"layout": {"type": "grid", "count": 5}}, "`count` does not apply"),
        ({"layout": {"type": "grid", "pitch": [30, 80]}}, "'cube' covers 40 x 40 mm"),
        ({"layout": {"type": "grid", "shape": [100, 100]}}, "more places than the limit"),
        ({"layout": {"container": {"color": "file"}}}, "a bin has none"),
        ({"objects": [CUBE | {"missing": 0.1}]}, "needs `split: in_place`"),
        ({"objects": [CUBE | {"split": "inplace"}]}, "did you mean 'in_place'"),
        ({"objects": [{"file": "jig.glb", "unit": "mm", "bodies": {"lidd": {}}}]}, "did you mean 'lid'"),
        ({"fixtures": [{"file": "*.stl", "unit": "mm"}]}, "a fixture is one file"),
    ],
)
def test_what_cannot_be_is_named(project, assembly, sections, message):
    assert message in refused(project, **sections)


def test_a_layout_that_ignores_fixtures_is_refused(project, third_party):
    assert "would put parts through them" in refused(project, fixtures=[CUBE], layout={"type": "row"})


@pytest.mark.parametrize("name", ["metal_bin", "tray", "assembly_check"])
def test_the_scene_that_a_run_keeps_means_the_same(project, name):
    spec = absynth.validate(ROOT / f"scenes/{name}.yaml")
    again = absynth.validate(
        project.write(yaml.safe_dump(spec.scene.model_dump(mode="json", by_alias=True, exclude_none=True)))
    )
    assert again.splits["train"].model_dump() == spec.splits["train"].model_dump()
