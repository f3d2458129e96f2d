import cv2
import numpy as np
import pytest
import trimesh
from pycocotools import mask as coco_mask

import absynth_dsl as absynth
from absynth_dsl.assets.geometry import transforms
from absynth_dsl.compiler import compile_job
from absynth_dsl.core.job import Light
from absynth_dsl.engines.spans import spans
from absynth_plugins.styles.canny import Canny
from stage import BIN_PICKING, body, from_above, iou, meshes, render_job

FLOOR = body("plane", (1e5, 1e5, 1), part=None)


def plate(width, height, x=0, y=0, z=0, **more):
    return body("plane", (width, height, 1), (x, y, z), **more)


def test_a_plane_at_500_mm_reads_500_in_the_corner(render):
    assert render(from_above(FLOOR, fx=100, fy=100)).depth == pytest.approx(500, abs=0.01)


def test_data_passes_are_not_smoothed(render):
    job = from_above(plate(50, 30, z=100, rotation=transforms.about_z(30)), plate(1e3, 1e3, z=-100), shading="lit")
    frame = render(job)
    assert set(frame.depth.round(1).ravel()) == {400, 600}
    assert ((frame.instance == 1) == (frame.depth < 500)).all()


@pytest.mark.parametrize(("width", "height"), [(640, 480), (480, 640)])
def test_markers_land_where_the_intrinsics_say(render, width, height):
    spots = [(-150, 100), (100, -120), (0, 0)]
    markers = [plate(40, 40, x, y, rotation=transforms.about_z(25)) for x, y in spots]
    frame = render(from_above(*markers, width=width, height=height, fx=600, fy=640, cx=290, cy=260))
    for number, (x, y) in enumerate(spots, 1):
        row, column = np.argwhere(frame.instance == number).mean(0)
        assert (column, row) == pytest.approx((290 + 600 * x / 500, 260 - 640 * y / 500), abs=0.1)


def test_a_floor_that_passes_behind_the_camera_is_clipped_and_keeps_its_depth(render):
    depth = render(from_above(FLOOR, elevation=10, fx=100, fy=100)).depth
    rows = (np.arange(120) - 59.5) / 100
    angle = np.radians(10)
    expected = 500 * np.sin(angle) / (np.sin(angle) + rows * np.cos(angle))
    assert depth[45:, 7] == pytest.approx(expected[45:], rel=1e-3)
    assert not depth[:41].any()


def test_uv_is_correct_in_perspective(render):
    """Along the middle column of a steeply seen plate, v is the true position on it."""
    frame = render(from_above(plate(400, 400), elevation=25, fx=200, fy=200))
    rows = np.flatnonzero(frame.instance[:, 80])
    angle = np.radians(25)
    slope = (rows - 59.5) / 200
    true_y = -500 * slope / (np.sin(angle) + slope * np.cos(angle))
    assert frame.uv[rows, 80, 1] / 65535 == pytest.approx(true_y / 400 + 0.5, abs=1e-3)


def test_a_cylinder_shows_no_facets_and_a_cube_no_diagonals(render, project):
    rod = project.mesh("rod", trimesh.creation.cylinder(50, 300, sections=16))
    frame = render(from_above(body(rod, rotation=transforms.about((1, 0, 0), 90))))
    assert np.abs(np.diff(frame.normal[60, 45:115] / 32767.5, axis=0)).max() < 0.04
    assert Canny()(frame.rgb)[:, 45:115].all()
    frame = render(from_above(body(size=(60, 60, 60), rotation=transforms.about((1, 2, 0), 40))))
    assert len(np.unique(frame.normal[frame.instance == 1] >> 6, axis=0)) == 3


def test_false_colour_is_the_normal_times_its_cosine(render):
    tilted = plate(300, 300, rotation=transforms.about((0, 1, 0), 60))
    normal = np.array([np.sin(np.pi / 3), 0, -0.5])
    assert render(from_above(tilted, cx=80, cy=60)).rgb[60, 80] == pytest.approx(255 * (normal + 1) / 2 * 0.5, abs=1.1)
    shifted = tilted.model_copy(update={"material": tilted.material.model_copy(update={"hue_shift": 1 / 3})})
    rgb = render(from_above(shifted, cx=80, cy=60)).rgb[60, 80]
    assert rgb == pytest.approx(np.roll(255 * (normal + 1) / 2 * 0.5, 1), abs=1.1)


def test_a_surface_seen_from_behind_faces_the_camera(render):
    frame = render(from_above(plate(99, 99, rotation=transforms.about((1, 0, 0), 180))))
    assert frame.normal[60, 80] / 32767.5 - 1 == pytest.approx([0, 0, -1], abs=1e-3)


@pytest.mark.parametrize("hidden", [0, 0.5, 0.95, 1])
def test_labels_say_how_much_is_hidden(render, hidden):
    cover = plate(200, 200, x=-140 + 80 * hidden, z=0.01, part=None)
    labels = render(from_above(plate(80, 40), cover)).labels
    assert len(labels) == (hidden < 1)
    for label in labels:
        assert label.visible_fraction == pytest.approx(1 - hidden)
        assert label.box_visible == (40 + round(80 * hidden), 40, round(80 * (1 - hidden)), 40)
        assert label.box_amodal == (40, 40, 80, 40)
        assert coco_mask.toBbox({"size": [120, 160], "counts": label.amodal_rle}).tolist() == [40, 40, 80, 40]


def test_what_the_frame_cuts_off_counts_as_hidden(render):
    [label] = render(from_above(plate(80, 40, x=100))).labels
    assert label.visible_fraction == 0.25
    assert label.box_visible == (140, 40, 20, 40)
    assert label.box_amodal == (140, 40, 80, 40)


def test_three_hundred_copies_have_three_hundred_ids(render):
    frame = render(from_above(*(plate(6, 6, 8 * x - 76, 8 * y - 56) for x in range(20) for y in range(15))))
    assert [(label.instance, label.pixels_visible) for label in frame.labels] == [(n, 36) for n in range(1, 301)]


def test_a_washer_cut_in_two_keeps_its_hole_in_the_mask(project):
    washer = body(project.mesh("washer", trimesh.creation.annulus(20, 45, 1)))
    frame = render_job(from_above(washer, plate(10, 200, z=5, part=None)))
    mask = coco_mask.decode({"size": [120, 160], "counts": frame.labels[0].mask_rle})
    assert (mask == frame.instance).all()
    assert mask[60, 50] == 1
    assert mask[60, 70] == 0
    assert mask[25, 80] == 0
    assert mask[60, 110] == 1


def test_a_file_s_own_colours_show(render, project):
    halves = [trimesh.creation.box([60, 60, 5]).apply_translation([x, 0, 0]) for x in (-31, 31)]
    halves[0].visual.vertex_colors, halves[1].visual.vertex_colors = [255, 0, 0, 255], [0, 255, 0, 255]
    mesh = project.mesh("halves", halves[0] + halves[1], ".ply")
    rgb = render(from_above(body(mesh, at=(0, 0, 5), color=None), FLOOR, shading="lit")).rgb.astype(int)
    assert rgb[60, 50, 0] > 2 * rgb[60, 50, 1]
    assert rgb[60, 110, 1] > 2 * rgb[60, 110, 0]


@pytest.mark.parametrize("kind", ["sun", "point", "spot", "area"])
def test_a_lamp_casts_a_shadow_away_from_itself_in_its_own_colour(render, kind):
    lamp = Light(type=kind, position_mm=(1000, 0, 1000), color=(1, 0.5, 0.1), softness_deg=2)
    rgb = render(from_above(body(size=(20, 40, 40), at=(0, 0, 20)), FLOOR, shading="lit", lights=[lamp], sky=0)).rgb
    red, green, blue = rgb[60, 110].astype(int)
    assert red > green + 30 > blue + 60
    assert rgb[60, 50].max() < red / 4


@pytest.mark.parametrize("kind", ["sun", "point", "spot", "area", "ambient"])
def test_a_light_is_as_bright_on_both_engines(blender, kind):
    lamp = Light(
        type=kind.replace("ambient", "sun"), position_mm=(0, 0, 300), color=(0.5,) * 3, softness_deg=2, cone_deg=40
    )
    job = from_above(FLOOR, shading="lit", sky=0, fx=200, fy=200)
    lighting = {"ambient": (0.5, 0.3, 0.1)} if kind == "ambient" else {"lights": (lamp,)}
    job = job.model_copy(update={"lighting": job.lighting.model_copy(update=lighting)})
    ours = render_job(job).rgb.astype(int)
    theirs = blender(job).rgb
    assert np.abs(ours - theirs).mean() < 4
    assert ours[60, 80, 0] > 100
    assert (ours[60, 10, 0] < 5) == (kind == "spot")


def test_with_no_floor_the_hdri_is_the_same_backdrop_on_both_engines(blender):
    job = from_above(body(size=(9, 9, 9)), elevation=10, shading="lit", fx=100, fy=100)
    job = job.model_copy(update={"lighting": job.lighting.model_copy(update={"rotation_deg": 70})})
    assert np.corrcoef(render_job(job).rgb.ravel(), blender(job).rgb.ravel())[0, 1] > 0.95


def test_an_orthographic_view_shows_near_and_far_alike(render):
    plates = plate(20, 10, x=-15, z=100), plate(20, 10, x=15, z=-100)
    frame = render(from_above(*plates, orthographic=True, fx=2, fy=2))
    assert [label.box_visible for label in frame.labels] == [(30, 50, 40, 20), (90, 50, 40, 20)]
    assert frame.depth[[50, 50], [30, 129]] == pytest.approx([400, 600], abs=0.01)
    assert frame.object_coordinates[50, 30] / 65535 == pytest.approx([0.0125, 0.7375, 0.5], abs=1e-3)
    assert frame.rgb[50, 30] == pytest.approx([127, 127, 0], abs=1)


def test_a_distorted_marker_lands_where_opencv_projects_it(render):
    distortion = (-0.25, 0.08, 0.003, -0.002, 0)
    lens = {"fx": 300, "fy": 320, "cx": 150, "cy": 125}
    marker = plate(24, 24, 190, -130, rotation=transforms.about_z(25))
    frame = render(from_above(marker, width=320, height=240, distortion=distortion, **lens))
    matrix = np.array([[300, 0, 150], [0, 320, 125], [0, 0, 1.0]])
    expected = cv2.projectPoints(np.array([[190, 130, 500.0]]), np.zeros(3), np.zeros(3), matrix, distortion)[0].ravel()
    assert np.argwhere(frame.instance).mean(0)[::-1] == pytest.approx(expected, abs=0.25)
    assert frame.labels[0].visible_fraction > 0.99


def test_a_distortion_that_folds_over_is_refused():
    with pytest.raises(absynth.AbsynthError, match="folds over"):
        render_job(from_above(FLOOR, fx=80, fy=80, distortion=(-0.9, 0, 0, 0, 0)))


def test_object_coordinates_pose_and_depth_name_the_same_points(render):
    frame = render(from_above(body(size=(60, 40, 20), at=(10, 5, 30), rotation=transforms.about((1, 2, 3), 50))))
    rows, columns = np.nonzero(frame.instance)
    pose = transforms.matrix(frame.labels[0].camera_from_part)
    points = (frame.object_coordinates[rows, columns] / 65535 - 0.5) * 60 @ pose[:3, :3].T + pose[:3, 3]
    rays = np.column_stack([(columns - 79.5) / 500, (rows - 59.5) / 500, np.ones(len(rows))])
    assert points == pytest.approx(rays * frame.depth[rows, columns, None], abs=0.02)


@pytest.fixture(scope="module")
def pile():
    return compile_job("val", absynth.validate(BIN_PICKING).splits["val"], 0, meshes())


def test_the_engines_agree_on_a_pile(blender, pile):
    job = pile.model_copy(update={"engine": "fast", "shading": "false_color"})
    ours = render_job(job)
    theirs = blender(job)
    assert [label.instance for label in ours.labels] == [label.instance for label in theirs.labels]
    assert min(iou(ours.instance == label.instance, theirs.instance == label.instance) for label in ours.labels) > 0.98
    assert np.quantile(np.abs(ours.depth - theirs.depth), 0.999) < 0.1
    for name, tolerance in {"rgb": 2, "normal": 300, "uv": 100}.items():
        assert np.quantile(np.abs(getattr(ours, name).astype(int) - getattr(theirs, name)), 0.995) <= tolerance


@pytest.mark.parametrize("material", [{"metallic": 1, "roughness": 0.15}, {"roughness": 0.8}], ids=["mirror", "matte"])
def test_a_ball_looks_on_the_fast_engine_as_it_does_path_traced(blender, project, material):
    ball = body(project.mesh("ball", trimesh.creation.icosphere(3, 50)), at=(0, 0, 50), **material)
    job = from_above(ball, FLOOR, elevation=70, shading="lit")
    job = job.model_copy(update={"lighting": job.lighting.model_copy(update={"rotation_deg": 70})})
    ours = render_job(job)
    theirs = blender(job)
    a, b = (frame.rgb[ours.instance == 1].ravel() for frame in (ours, theirs))
    assert np.corrcoef(a, b)[0, 1] > 0.9
    assert a.mean() == pytest.approx(b.mean(), rel=0.1)


@pytest.mark.parametrize("width", [1, 16, 17, 18, 33, 100])
def test_stretches_are_the_longest_runs_of_each_row(width):
    rng = np.random.default_rng(width)
    ids = (rng.random((40, width)) < rng.random((40, 1)) ** 4).cumsum(1).astype(np.uint16) % 3
    values, rows, starts, stops = spans(ids).T
    assert (values.repeat(stops - starts) == ids.ravel()).all()
    assert (ids[rows, starts] == values).all()
    assert len(values) == len(ids) + np.count_nonzero(np.diff(ids))
