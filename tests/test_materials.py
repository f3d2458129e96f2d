"""Textures, decals, finishes, glass, reflections and the light at the camera, on both engines."""

import numpy as np
import pytest
import trimesh
from PIL import Image

from absynth_dsl.core.job import Light
from stage import body, from_above, render_job

STILL = {"exposure": 0, "tint": 0, "blur": 0, "noise": 0, "jpeg": 0}
EVEN = {"intensity": 0, "ambient": 1}
QUARTERS = np.array([[[255, 0, 0], [0, 255, 0]], [[0, 0, 255], [255, 255, 0]]], np.uint8).repeat(32, 0).repeat(32, 1)


def seen(project, render, entry, position=(0, 0, 100), rotation=(0, 0, 0), **sections):
    """One part, from a camera that 40 mm fill 80 pixels of."""
    placement = {"type": "fixed", "poses": [{"position": position, "look_at": [0, 0, 20]}]}
    camera = {"resolution": [128, 128], "fov": 56, "effects": STILL, "placement": placement}
    pose = {"part": entry["file"].partition(".")[0], "position": [0, 0, 20], "rotation": rotation}
    scene = {"layout": {"type": "fixed", "poses": [pose]}, "camera": camera, "lighting": EVEN, "render": {}}
    return render(project.job(objects=[{"unit": "mm"} | entry], **scene | sections))


def hues(rgb, points):
    return [tuple((rgb[y, x] > 0.6 * rgb[y, x].max()).astype(int)) for x, y in points]


CORNERS = [(48, 48), (80, 48), (48, 80), (80, 80)]
RED, GREEN, BLUE, YELLOW, WHITE = (1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 0), (1, 1, 1)


@pytest.mark.parametrize("suffix", [".obj", ".glb"])
def test_a_file_s_texture_shows_between_its_vertices(project, render, suffix):
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1]])
    look = trimesh.visual.material.SimpleMaterial(Image.fromarray(QUARTERS), diffuse=[255] * 4)
    visual = trimesh.visual.TextureVisuals(corners * [2, 1], look)  # twice across
    project.part(
        "card", trimesh.Trimesh(np.insert(corners * 60.0, 2, 0, 1), [[0, 1, 2], [0, 2, 3]], visual=visual), suffix
    )
    rgb = seen(project, render, {"file": f"card{suffix}", "color": "file", "material": "matte"}).rgb
    assert hues(rgb, [(x, 45) for x in (30, 53, 75, 98)]) == [RED, GREEN, RED, GREEN]
    assert hues(rgb, [(x, 83) for x in (30, 53)]) == [BLUE, YELLOW]


@pytest.mark.parametrize(
    ("decal", "position", "expected"),
    [
        ({"face": "+z"}, (0, 0, 100), [RED, GREEN, BLUE, WHITE]),
        ({"face": "+z", "rotation": 90}, (0, 0, 100), [GREEN, WHITE, RED, BLUE]),
        ({"face": "+z", "width": 16, "offset": [-4, 4]}, (0, 0, 100), [RED, WHITE, WHITE, WHITE]),
        ({"face": "+x"}, (80, 0, 20), [RED, GREEN, BLUE, WHITE]),
        ({"face": "-z"}, (0, 0, 100), [WHITE] * 4),
    ],
)
def test_a_decal_is_on_its_face_the_right_way_up(project, render, decal, position, expected):
    rgba = np.insert(QUARTERS, 3, 255, 2)
    rgba[32:, 32:, 3] = 0
    Image.fromarray(rgba).save(project.folder / "label.png")
    entry = {"file": "cube.stl", "color": "white", "material": "matte", "decals": [{"image": "label.png"} | decal]}
    assert hues(seen(project, render, entry, position, background={"pictures": "plain"}).rgb, CORNERS) == expected


def test_each_finish_has_its_own_marks(project, render):
    project.part("disc", trimesh.creation.cylinder(30, 4, sections=64))
    project.part("slab", trimesh.creation.box([70, 60, 4]))

    def steps(name, material):
        """Between neighbours along x and y, right of the middle and above it."""
        grey = seen(project, render, {"file": f"{name}.stl", "material": material, "color": "gray"}).rgb[..., 1]
        patches = grey[61:67, 84:104].astype(float), grey[24:44, 61:67].astype(float)
        return np.array([[np.abs(np.diff(own, axis=axis)).mean() for axis in (1, 0)] for own in patches])

    plain = steps("slab", "metal").max() + 0.2
    brushed, turned, cast = steps("slab", "brushed"), steps("disc", "turned"), steps("slab", "cast")
    assert (brushed[:, 1] > 2 * brushed[:, 0]).all() and brushed.max() > 2 * plain
    assert turned[0, 0] > 1.5 * turned[0, 1] and turned[1, 1] > 1.5 * turned[1, 0]
    assert cast.min() > plain and cast.max() < 2.5 * cast.min()
    assert steps("slab", "galvanised").mean() > plain


def test_rubber_is_dark_and_dull(project):
    look = project.job(objects=[{"file": "cube.stl", "unit": "mm", "material": "rubber"}]).bodies[0].material
    assert max(look.color) < 0.06 and look.roughness > 0.6 and not look.metallic


def test_what_is_behind_glass_shows_but_is_not_labelled(render):
    pane = body(size=(100, 100, 3), at=(0, 0, 60), color=(1, 1, 1), roughness=0.02, clear=True)
    under = body(size=(30, 30, 30), at=(0, 0, 15), color=(0.8, 0, 0))
    floor = body("plane", (1e4, 1e4, 1), part=None, color=(0, 0.3, 0))
    frame, bare = (render(from_above(*own, under, floor, shading="lit")) for own in ([pane], []))
    assert hues(frame.rgb, [(80, 60), (110, 60)]) == [RED, GREEN]
    assert int(frame.rgb[60, 80, 0]) == pytest.approx(int(bare.rgb[60, 80, 0]), rel=0.15)
    assert [label.instance for label in frame.labels] == [1] and frame.depth[60, 80] == pytest.approx(438.5, abs=0.01)


@pytest.mark.parametrize("mirror", [{"metallic": 1, "part": "steel"}, {"metallic": 0, "part": None}])
def test_a_mirror_image_is_where_path_tracing_has_it_and_has_no_label(blender, mirror):
    color = (0.8, 0.8, 0.8) if mirror["metallic"] else (0.01, 0.01, 0.01)
    wall = body(size=(4, 200, 200), at=(52, 0, 100), color=color, roughness=0.05, **mirror)
    cube = body(size=(24, 24, 24), at=(30, 0, 12), color=(0.9, 0, 0))
    floor = body("plane", (1e4, 1e4, 1), part=None, color=(0.1, 0.1, 0.1))
    job = from_above(cube, wall, floor, shading="lit", width=320, height=240, fx=1000, fy=1000, cx=100, cy=119.5)
    job = job.model_copy(update={"lighting": job.lighting.model_copy(update={"intensity": 0, "ambient": (1, 1, 1)})})
    frames = render_job(job), render_job(job.model_copy(update={"reflections": True})), blender(job)
    none, fast, traced = (
        (own.rgb[..., 0] > 1.25 * own.rgb[..., 1].astype(float) + 5) & (own.depth < 495) & (np.arange(320) > 200)
        for own in frames
    )
    assert not none.any() and traced.sum() > 800 and (fast & traced).sum() > 0.7 * (fast | traced).sum()
    assert frames[1].labels == frames[0].labels and (frames[1].instance[fast] != 1).all()


@pytest.mark.parametrize(
    ("more", "expected"),
    [({}, False), ({"material": "turned"}, True), ({"bodies": {"1": {"material": "glass"}}}, True)],
)
def test_reflections_cost_only_the_scenes_that_ask_for_them(project, more, expected):
    objects = [{"file": "cube.stl", "unit": "mm"} | more]
    assert project.job(objects=objects).reflections == expected
    assert project.job(objects=objects, render={"reflections": not expected}).reflections != expected


def test_a_light_at_the_camera_follows_it(project):
    lighting = {"lights": [{"type": "spot", "at": "camera"}]}
    job = project.job(lighting=lighting, camera={"placement": {"aim_jitter": 1}})
    for camera, change in zip(job.cameras, job.changes, strict=True):
        [light] = change.lighting.lights
        rotation, shift = np.array(camera.camera_from_world.rotation), camera.camera_from_world.translation_mm
        assert rotation @ light.position_mm + shift == pytest.approx(0, abs=1e-6)
        assert (rotation @ light.target_mm + shift)[:2] == pytest.approx(0, abs=1e-6)
    assert job.changes[0].lighting.lights[0].color == job.changes[1].lighting.lights[0].color


def test_a_spot_lights_its_target(render):
    spot = Light(
        type="spot", position_mm=(0, 0, 500), target_mm=(50, 0, 0), color=(1, 1, 1), softness_deg=1, cone_deg=5
    )
    floor = body("plane", (1e4, 1e4, 1), part=None)
    lit = render(from_above(floor, shading="lit", lights=[spot], sky=0)).rgb[..., 1] > 60
    assert np.argwhere(lit).mean(0) == pytest.approx((59.5, 129.5), abs=1.5)
