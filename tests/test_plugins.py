import json
import subprocess
import sys

import numpy as np
import pytest

import absynth_dsl as absynth
from absynth_dsl.imaging import codecs, images
from absynth_dsl.plugin import Sample, StyleStack
from absynth_plugins.augmentations.line_fusion import LineFusion
from absynth_plugins.styles.canny import Canny
from stage import body, contents, from_above, render_job


def test_a_third_party_supplies_a_style_an_augmentation_a_clusterer_and_a_trainer(project, third_party):
    augment = [{"type": "brighten"}, {"type": "brighten", "bake": False}]
    project.run(
        style={"type": "flat", "level": 7}, augment=augment, cluster={"type": "everything"}, train={"type": "guess"}
    )
    greys = {name[12:15]: codecs.decode(png).max() for name, png in contents(project.out, "yolo/images/*/*").items()}
    assert greys == {"tra": 8, "val": 7}
    assert (project.out / "model/seen").read_text() == "9"
    assert json.loads((project.out / "class_map.json").read_text()) == {"classes": {"cube+rod": ["cube", "rod"]}}
    [found] = absynth.load_model(project.out)(np.zeros((960, 1280, 3), np.uint8))
    assert found.class_name == "cube+rod"
    assert found.score == 0.7
    assert found.bbox == (80, 160, 240, 480)


def test_a_plugin_s_options_are_in_the_schema_and_checked(project, third_party):
    assert absynth.schema()["$defs"]["styles.flat"]["properties"]["level"]["maximum"] == 255
    with pytest.raises(absynth.SceneError, match=r"style\.levl: unknown key; did you mean 'level'"):
        absynth.validate(project.scene(style={"type": "flat", "levl": 1}))


@pytest.mark.parametrize(("name", "words"), [("broken", "of third 1.0 is broken"), ("canny", "absynth .* and third")])
def test_a_broken_or_clashing_plugin_breaks_only_its_scenes(project, third_party, name, words):
    assert absynth.validate(project.scene(style={"type": "flat"})).scene.style[0].package == "third 1.0"
    assert name in {plugin.name for plugin in absynth.plugins() if plugin.broken}
    with pytest.raises(absynth.SceneError, match=words):
        absynth.validate(project.scene(style={"type": name}))


def test_a_style_that_would_misplace_the_labels_is_stopped(project, third_party):
    with pytest.raises(absynth.AbsynthError, match=r"Half must give a uint8 array of shape \(96, 128\)"):
        project.run(style={"type": "half"})


@pytest.mark.slow
def test_a_new_version_of_a_plugin_redoes_its_stage(project, third_party):
    project.run(style={"type": "flat"})
    third_party("1.1")
    assert "yolo" in project.run(style={"type": "flat"}).redone


def test_canny_draws_dark_outlines_on_white():
    picture = np.zeros((40, 40, 3), np.uint8)
    picture[:, 20:, 2] = 200
    lines = Canny()(picture)
    assert set(np.unique(lines)) == {0, 255}
    assert set(np.nonzero(lines == 0)[1]) <= {19, 20}


def test_styles_stack_as_channels():
    rgb = np.random.default_rng(0).integers(80, size=(32, 32, 3), dtype=np.uint8)
    fine, coarse = Canny(low=5, high=10), Canny(blur=2)
    assert (StyleStack((fine, coarse))(rgb)[..., :2] == np.dstack([fine(rgb), coarse(rgb)])).all()


@pytest.mark.parametrize("where", ["background", "foreground"])
@pytest.mark.parametrize("photographs", [False, True])
def test_fusion_only_darkens_and_only_where_it_is_asked_to(project, where, photographs):
    noise = images.resize(np.random.default_rng(0).integers(256, size=(40, 40, 3), dtype=np.uint8), 300, 300)
    folder = project.write(codecs.encode(noise, ".jpg"), "photos/a.JPG").parent if photographs else None
    frame = render_job(from_above(body(size=(90, 70, 10))))
    style = StyleStack((Canny(),))
    sample = Sample(style(frame.rgb), frame, style)
    fusion = LineFusion(**{"background": 0, "foreground": 0, "images": folder} | {where: 1})
    fused = np.array([fusion(sample, np.random.default_rng(seed)).image for seed in range(8)])
    assert (sample.image == style(frame.rgb)).all()
    assert (fused <= sample.image).all()
    changed = (fused != sample.image).any(0)
    assert changed.sum() > 1000
    assert set(frame.instance[changed]) == {int(where == "foreground")}


def test_early_warp_moves_with_the_surface():
    def added(x):
        frame = render_job(from_above(body("plane", (80, 80, 1), (x, 0, 0))))
        style = StyleStack((Canny(),))
        blank = Sample(np.full((120, 160), 255, np.uint8), frame, style)
        return np.array(
            [LineFusion(background=0, foreground=1)(blank, np.random.default_rng(n)).image for n in range(6)]
        )

    left = added(-15)
    right = np.roll(added(15), -30, axis=2)
    assert (left == 0).sum() > 500
    assert (left != right).sum() < 0.02 * (left == 0).sum()


def test_listing_the_plugins_and_their_schema_loads_no_heavy_library():
    """`plugins`, `schema`, `examples` and `init` would take seconds longer."""
    code = "import sys, absynth_dsl; absynth_dsl.plugins(); absynth_dsl.schema(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert {"torch", "numba", "trimesh", "absynth_plugins.styles.published"} & set(loaded) == {
        "absynth_plugins.styles.published"
    }
