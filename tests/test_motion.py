"""Video, flow, stereo and the blur of a lens."""

import cv2
import numpy as np
import pytest

import absynth_dsl as absynth
from absynth_dsl import engines
from absynth_dsl.assets.geometry import transforms
from absynth_dsl.imaging import codecs
from absynth_dsl.imaging.crop_flip import CropFlip
from absynth_dsl.imaging.observation import Observation
from stage import body, from_above, meshes, world_vertices

BELT = {"type": "conveyor", "width": 200, "speed": 600, "count": 8}
ABOVE = {"resolution": [160, 120], "fov": 40, "placement": {"type": "top_down", "distance": 400}}
PASSES = "depth", "object_coordinates", "forward_flow", "backward_flow"


def filmed(project, views=3, **sections):
    return project.job(**{"video": {"fps": 30}, "camera": ABOVE, "splits": {"train": {"views": views}}} | sections)


def frames_of(job):
    return list(engines.render(job, meshes(), PASSES))


def flow_error(job, frame, view, step):
    """Against each visible point of a part, carried by its poses in the two frames."""
    camera, other = job.cameras[view], job.of_view(view + step)
    seen = Observation(frame.rgb, transforms.lens(camera), camera.distortion)
    errors = []
    for label in frame.labels:
        rows, columns = np.nonzero(cv2.erode((frame.instance == label.instance).view(np.uint8), np.ones((3, 3))))
        if rows.size and not (moved := other.bodies[label.instance - 1]).absent:
            points = seen.rays(pixels := np.column_stack([columns, rows])) * frame.depth[rows, columns, None]
            then = transforms.matrix(other.cameras[0].camera_from_world) @ transforms.matrix(moved.world_from_body)
            motion = then @ np.linalg.inv(transforms.matrix(label.camera_from_part))
            flow = (frame.forward_flow if step > 0 else frame.backward_flow)[rows, columns]
            errors.append(np.abs(pixels + flow - seen.projected(points @ motion[:3, :3].T + motion[:3, 3])).max())
    return max(errors)


@pytest.mark.parametrize(
    "sections",
    [
        {"layout": BELT},
        {"layout": BELT, "camera": ABOVE | {"distortion": [-0.2, 0.05]}},
        {"layout": {"type": "drop", "count": 5}, "camera": {"resolution": [160, 120]}, "video": {"fps": 60}},
        {"layout": {"type": "rest", "count": 5}, "video": {"orbit": 90, "travel": [100, 0, -200]}},
    ],
)
def test_flow_carries_each_point_onto_itself(project, sections):
    _, frame, _ = frames_of(job := filmed(project, **sections))
    assert (frame.forward_flow.dtype, frame.forward_flow.shape) == (np.float32, (120, 160, 2))
    assert np.abs(frame.forward_flow[frame.instance > 0]).max() > 0.3
    assert max(flow_error(job, frame, 1, step) for step in (1, -1)) < 0.1


def test_a_belt_and_its_parts_move_at_its_speed_and_its_frame_stands_still(project, render):
    job = filmed(project, layout=BELT).of_view(1)
    frame = render(job)
    ahead = job.cameras[0].fx * 600 / 30 / frame.depth
    riding = np.abs(np.arange(120) - 59.5) < 35
    assert frame.forward_flow[riding, :, 0] == pytest.approx(ahead[riding], abs=0.02)
    assert frame.backward_flow[riding, :, 0] == pytest.approx(-ahead[riding], abs=0.02)
    assert np.abs(frame.forward_flow[[0, -1]]).max() < 1e-3
    assert all(job.bodies[label.instance - 1].part == label.part for label in frame.labels) and frame.labels


def test_the_flow_of_one_frame_finds_the_same_surface_in_the_next(project):
    first, second, _ = frames_of(filmed(project, layout=BELT))
    ends = (np.dstack(np.meshgrid(np.arange(160), np.arange(120))) + first.forward_flow).astype(np.float32)
    inner = cv2.erode(first.instance, np.ones((3, 3))) * (ends[..., 0] < 158) > 0
    assert (cv2.remap(second.instance, ends, None, cv2.INTER_NEAREST) == first.instance)[inner].mean() > 0.98


def test_a_long_belt_stays_as_full_as_a_short_one(project):
    job = filmed(project, 300, layout=BELT)
    present = [job.labelled - len(change.removed) for change in job.changes]
    assert job.labelled > 60 and 6 < np.mean(present) < 9
    assert min(world_vertices(own)[:, 2].min() for own in job.bodies[: job.labelled]) == pytest.approx(0, abs=0.01)
    assert max(np.abs(world_vertices(own)[:, 1]).max() for own in job.bodies[: job.labelled]) <= 100.01


def test_parts_fall_at_the_rate_of_gravity_into_the_pile_that_they_have_without_video(project):
    layout = {"type": "drop", "count": 12, "container": {"size": [110, 110, 200]}}
    job = filmed(project, 200, layout=layout, video={"fps": 50})
    heights = np.array([transforms.matrices(job.of_view(view).bodies[:12])[:, 2, 3] for view in (0, 2, 199)])
    assert (heights[0] - heights[1]).max() == pytest.approx(9810 * 0.04**2 / 2, rel=0.2)
    assert heights[2] == pytest.approx(transforms.matrices(project.job(layout=layout).bodies[:12])[:, 2, 3], abs=1e-6)
    assert not filmed(project, layout=layout | {"settled": True}).moments[0].moves


def test_the_camera_moves_where_nothing_else_does_unless_it_is_fixed(project):
    def places(**sections):
        cameras = filmed(project, **sections).cameras
        return np.array([np.linalg.inv(transforms.matrix(own.camera_from_world))[:3, 3] for own in cameras])

    still, poses = {"type": "rest"}, [{"position": [0, 0, 400]}, {"position": [100, 0, 400]}]
    assert np.ptp(places(layout=still, camera={"placement": {"elevation": 40}}), axis=0).max() > 1
    assert np.ptp(places(layout=BELT), axis=0).max() == 0
    assert np.ptp(places(layout=still, camera={"placement": {"type": "fixed", "poses": poses[:1]}}), axis=0).max() == 0
    assert places(layout=still, camera={"placement": {"type": "fixed", "poses": poses}})[:, 0] == pytest.approx(
        [0, 50, 100], abs=1e-6
    )


def test_flow_follows_flips_and_crops_and_its_file_is_kitti_s(project):
    frame = frames_of(filmed(project, layout={"type": "rest"}, video={"travel": [300, 200, 0]}))[0]
    moved = CropFlip(window=(10, 20, 100, 80), size=(100, 80), mirror=(True, False)).frame(frame)
    assert (moved.forward_flow == frame.forward_flow[20:100, 109:9:-1] * [-1, 1]).all()
    halved = CropFlip(window=(0, 0, 160, 120), size=(80, 60), mirror=(False, True)).frame(frame)
    assert halved.backward_flow.mean((0, 1)) == pytest.approx(frame.backward_flow.mean((0, 1)) * [0.5, -0.5], rel=0.02)
    path = project.write(codecs.encode_pass("forward_flow", frame.forward_flow), "a.png")
    valid, down, across = cv2.split(cv2.imread(path, cv2.IMREAD_UNCHANGED))
    assert (valid == 1).all()
    assert (np.dstack([across, down]) - 2.0**15) / 64 == pytest.approx(frame.forward_flow, abs=1 / 127)
    long = np.float32([[[0, -511.5], [700.3, -2], [-3000.7, 2999.2]]])
    assert codecs.decode_pass("forward_flow", codecs.encode_pass("forward_flow", long)) == pytest.approx(long, abs=0.05)


@pytest.mark.parametrize("shading", ["lit", "false_color"])
@pytest.mark.parametrize("effect", [{"shutter": 0.02}, {"f_number": 1, "focus": 150, "sensor_width": 20}])
def test_blur_is_in_the_colour_pass_alone(project, effect, shading):
    plain = {"noise": 0, "jpeg": 0, "blur": 0}
    sharp, blurred = (
        frames_of(filmed(project, 1, layout=BELT, camera=ABOVE | {"effects": own}, render={"shading": shading}))[0]
        for own in (plain, plain | effect)
    )
    steepest = [
        np.sort(np.abs(np.diff(own.rgb[25:95].astype(int), axis=1)), None)[-100:].mean() for own in (sharp, blurred)
    ]
    assert steepest[1] < 0.6 * steepest[0] and abs(blurred.rgb.mean() - sharp.rgb.mean()) < 10
    assert sharp.labels == blurred.labels and (sharp.depth == blurred.depth).all()


def test_a_streak_is_as_long_as_the_motion_during_the_exposure():
    picture, depth = np.zeros((9, 60, 3), np.float32), np.full((9, 60), 500, np.float32)
    picture[:, 20:40], depth[:, 20:40] = 1, 400
    streaks = np.dstack([10 * picture[..., 0], 0 * depth])
    row = engines.optics.motion_blurred(picture, depth, streaks)[4, :, 0]
    assert row == pytest.approx(np.interp(np.arange(60), [14.5, 24.5, 34.5, 44.5], [0, 1, 1, 0]), abs=0.1)


def test_what_is_in_focus_stays_sharp_and_the_rest_has_the_thin_lens_s_circle(project):
    camera = project.job(camera=ABOVE | {"effects": {"f_number": 1, "sensor_width": 20}}).cameras[0]
    picture = np.zeros((120, 160, 3), np.float32)
    picture[60, 80] = 1
    spots = [engines.optics.defocused(picture, np.full((120, 160), z, np.float32), camera)[..., 0] for z in (400, 200)]
    diameter = camera.fx * (camera.fx / 160 * 20) * (1 / 200 - 1 / 400)
    assert spots[0].max() == pytest.approx(1)
    assert 1 / spots[1].max() == pytest.approx(np.pi * diameter**2 / 4, rel=0.1)


def test_a_stereo_pair_has_exact_disparity(render):
    job = from_above(body(size=(60, 40, 100), at=(0, 0, 50), hue_shift=0.3), body("plane", (9000, 9000, 1), part=None))
    frame = render(job.model_copy(update={"cameras": (job.cameras[0].model_copy(update={"baseline_mm": 20}),)}))
    assert frame.disparity[[60, 2], 80] == pytest.approx([25, 20], abs=0.01)
    on_top = [
        np.flatnonzero(np.abs(own[60].astype(int) - frame.rgb[60, 80]).max(1) < 6) for own in (frame.rgb, frame.right)
    ]
    assert on_top[0].min() - on_top[1].min() == pytest.approx(25, abs=1) and 70 < len(on_top[0]) < 80
    assert CropFlip(window=(0, 0, 160, 120), size=(160, 120), mirror=(True, False)).frame(frame).disparity.max() < 0


def test_a_block_matcher_finds_the_stored_disparity(project):
    camera = ABOVE | {"resolution": [256, 192], "stereo": {"baseline": 12}, "effects": {"noise": 0, "jpeg": 0}}
    sections = {"layout": {"type": "rest", "count": 5}, "render": {"shading": "lit"}, "export": []}
    textured = {"background": {"pictures": "panoramas"}, "splits": {"train": {"scenes": 1, "views": 1}}}
    frame = next(project.run(camera=camera, **sections, **textured).dataset.views("train")).frame()
    found = cv2.StereoSGBM.create(0, 32, 5, 600, 2400).compute(frame.rgb, frame.right) / 16
    assert np.median(np.abs(found - frame.disparity)[found > 0]) < 0.4


@pytest.mark.parametrize(
    ("sections", "words"),
    [
        ({"render": {"passes": ["forward_flow"]}}, "add `video"),
        ({"camera": {"effects": {"shutter": 0.01}}}, "nothing moves without `video`"),
        ({"camera": {"effects": {"shutter": 1}}, "video": {}}, "it is in seconds"),
        ({"camera": {"effects": {"focus": 300}}}, "set `f_number`"),
        ({"camera": {"stereo": {"baseline": 50}, "distortion": [0.1]}}, "is rectified"),
        ({"render": {"passes": ["disparity"]}}, "set `camera.stereo`"),
        ({"export": ["mot"]}, "is for videos"),
        ({"export": ["yolo_pose"]}, "is for keypoints"),
        ({"objects": [{"file": "cube.stl", "unit": "mm", "keypoints": {"a": [0, 0, 9000]}}]}, "is far from cube"),
        ({"layout": BELT | {"width": 30}}, "wider than a belt"),
        ({"layout": {"between_views": {"relight": True}}, "video": {}}, "remove one of the two"),
        ({"layout": BELT, "video": {"fps": 1}, "splits": {"train": {"views": 9000}}}, "parts may pass"),
    ],
)
def test_what_cannot_be_done_is_refused(project, sections, words):
    with pytest.raises(absynth.SceneError, match=words):
        absynth.validate(project.scene(**sections))
