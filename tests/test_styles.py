import os
import pickle
import shutil

import cv2
import numpy as np
import pytest
import torch
import trimesh
from torch.nn import functional

import absynth_dsl as absynth
from absynth_dsl.conformance import check
from absynth_dsl.imaging import codecs, images
from absynth_dsl.imaging.photos import find_photos, read_photo
from absynth_dsl.plugin import photos
from absynth_plugins.geometric.targets import true_lines
from absynth_plugins.nn import tensors
from absynth_plugins.nn.tensors import as_batch, normalised
from absynth_plugins.styles.canny import Canny
from absynth_plugins.styles.geometric import Geometric
from absynth_plugins.styles.published import Anime, Brad, Contour, Hed, OpenSketch
from absynth_plugins.styles.sobel import Sobel
from stage import DATA, ROOT, body, command, from_above, needs_data, python, render_job

RGB = images.resize(np.random.default_rng(0).integers(256, size=(8, 8, 3), dtype=np.uint8), 64, 64)


@pytest.mark.parametrize("style", [Canny(), Sobel(), Geometric()], ids=lambda style: type(style).__name__)
def test_our_styles_conform(style):
    check(style)


@pytest.mark.parametrize("picture", [RGB, RGB[..., 0], RGB[3:50:2, ::-1], RGB[:1, :1]], ids=lambda p: str(p.shape))
def test_canny_draws_what_opencv_s_does(picture):
    assert (Canny(low=20, high=60, blur=0)(picture) == ~cv2.Canny(picture, 20, 60)).all()


def test_sobel_draws_a_slope_as_dark_as_it_is_steep():
    ramp = np.zeros((8, 20, 3), np.uint8)
    ramp[..., 1] = 10 * np.arange(20)
    assert (Sobel(black=40)(ramp)[:, 1:-1] == 191).all()


def test_the_true_lines_are_a_cube_s_edges_and_a_cylinder_shows_no_facets(project):
    job = from_above(body(size=(60, 60, 20), at=(0, 0, 10)), body("plane", (900, 900, 1), part=None))
    lines = true_lines(render_job(job), job.cameras[0])
    assert np.flatnonzero(lines[60] > 0.5).tolist() == [48, 49, 110, 111]
    rod = project.mesh("rod", trimesh.creation.cylinder(radius=40, height=300, sections=24))
    job = from_above(body(rod), elevation=0)
    assert true_lines(render_job(job), job.cameras[0])[:, 50:110].max() == 0


def test_geometric_draws_the_geometry_and_not_the_shadow_or_the_texture():
    from absynth_dsl.core.job import Light, Texture

    sun = Light(type="sun", position_mm=(900, 200, 900), color=(2, 2, 2), softness_deg=4)
    floor = body("plane", (9000, 9000, 1), part=None, texture=Texture(image=2, size_mm=200, offset=(0, 0), strength=1))
    block = body(size=(50, 60, 50), at=(0, 0, 25), color=(0.5, 0.1, 0.1))
    job = from_above(block, floor, shading="lit", lights=(sun,), elevation=50, width=240, height=160, cx=119.5, cy=90)
    frame = render_job(job)
    truth = true_lines(frame, job.cameras[0])
    ours, cannys = (np.corrcoef(truth.ravel(), ~style(frame.rgb).ravel())[0, 1] for style in (Geometric(), Canny()))
    assert ours > max(0.75, cannys + 0.2)


@needs_data
def test_geometric_draws_a_dark_and_noisy_photograph_nearly_the_same():
    rng = np.random.default_rng(0)
    correlations = []
    for path in find_photos([DATA / "lmo/images"])[::20]:
        photo = read_photo(path)
        dark = (photo / 3 + rng.normal(0, 3, photo.shape)).round().clip(0, 255).astype(np.uint8)
        correlations.append(np.corrcoef(Geometric()(photo).ravel(), Geometric()(dark).ravel())[0, 1])
    assert np.mean(correlations) > 0.85


def test_the_shipped_weights_are_small():
    assert Geometric().files()["weights"].stat().st_size < 4e6


@pytest.fixture
def controlnet(monkeypatch):
    """It decorates an unrelated function with TorchScript, which torch no longer has."""
    monkeypatch.setattr(torch.jit, "script", lambda function: function, raising=False)


@pytest.mark.slow
@pytest.mark.parametrize("style", [Anime, OpenSketch, Contour])
def test_the_generators_draw_as_controlnet_aux_does(tmp_path, controlnet, style):
    from controlnet_aux.lineart import Generator

    torch.save((theirs := Generator(3, 1, 3).eval()).state_dict(), tmp_path / "g.pth")
    ours = style(weights=tmp_path / "g.pth")
    assert ours(RGB) == pytest.approx(255 * theirs(as_batch([RGB])).detach().numpy()[0, 0], abs=0.51)
    check(ours)


@pytest.mark.slow
def test_hed_and_brad_draw_as_controlnet_aux_s_hed_does(tmp_path, controlnet):
    """BrAD's network is the same but for its names, its input and the mixing of the side outputs."""
    from controlnet_aux.hed import ControlNetHED_Apache2, HEDdetector

    torch.manual_seed(0)
    theirs = ControlNetHED_Apache2().requires_grad_(False)
    theirs.norm += torch.tensor([104.00698793, 116.66876762, 122.67891434])[:, None, None]
    torch.save(theirs.state_dict(), tmp_path / "hed.pth")
    edges = HEDdetector(theirs)(RGB, detect_resolution=64, image_resolution=64, output_type="np")[..., 0]
    assert np.ptp(edges) > 50
    assert Hed(weights=tmp_path / "hed.pth")(RGB) == pytest.approx(255.0 - edges, abs=1.01)

    mixing = {"netCombine.0.weight": torch.randn(1, 5, 1, 1) / 30, "netCombine.0.bias": torch.randn(1)}
    weights = dict(mixing)
    for number, (name, block) in enumerate(zip(["One", "Two", "Thr", "Fou", "Fiv"], theirs.children(), strict=True)):
        layers = {f"netVgg{name}.{2 * place + (number > 0)}": conv for place, conv in enumerate(block.convs)}
        for key, layer in (layers | {f"netScore{name}": block.projection}).items():
            weights |= {f"{key}.weight": layer.weight, f"{key}.bias": layer.bias}
    saved = {"epoch": 1, "hed_state_dict": {f"module.edgeNet.{key}": value for key, value in weights.items()}}
    torch.save(saved, tmp_path / "brad.pth")
    sides = [functional.interpolate(side, 64, mode="bilinear") for side in theirs(255 * normalised(as_batch([RGB])))]
    expected = 255 - 255 * functional.conv2d(torch.cat(sides, 1), *mixing.values()).sigmoid()[0, 0].numpy()
    assert np.ptp(expected) > 50
    assert Brad(weights=tmp_path / "brad.pth")(RGB) == pytest.approx(expected, abs=0.51)


def test_a_checkpoint_runs_no_code_and_a_missing_one_names_its_source(tmp_path):
    class Trap:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "sprung"),)

    (tmp_path / "trap.pth").write_bytes(pickle.dumps(Trap(), 2))
    with pytest.raises(absynth.AbsynthError, match="holds more than weights"):
        Contour(weights=tmp_path / "trap.pth").check()
    assert not (tmp_path / "sprung").exists()
    with pytest.raises(absynth.AbsynthError, match=r"informative-drawings.*`weights`"):
        OpenSketch().check()


def test_abstract_draws_any_pictures_and_overwrites_none(project):
    project.write(codecs.encode(RGB), "in/a.png")
    project.write(codecs.encode(RGB, ".jpg"), "in/é b.JPG")
    project.write("nothing", "in/bad.jpg")
    result = command("abstract", "in", "--style", "{type: sobel, black: 9}", "--out", "in", cwd=project.folder)
    assert result.returncode == 1
    assert "bad.jpg: not a readable picture" in result.stderr
    assert (read_photo(project.folder / "in/a.png") == RGB).all()
    assert (read_photo(project.folder / "in/a-2.png")[..., 0] == Sobel(black=9)(RGB)).all()
    assert (project.folder / "in/é b.png").exists()
    [stacked] = absynth.abstract(project.folder / "in/a.png", ["canny", "sobel"], project.out, size=32).paths.values()
    assert codecs.decode(stacked.read_bytes()).shape == (32, 32, 3)
    for style, words in ("sobl", "did you mean 'sobel'"), ("{type: sobel, black: 0}", "more than 0"):
        with pytest.raises(absynth.AbsynthError, match=words):
            absynth.abstract(project.folder / "in", style, project.out)


@pytest.mark.slow
def test_a_model_keeps_its_style_s_weights_and_tells_no_path(project, third_party):
    weights = shutil.copy(Geometric().files()["weights"], project.folder / "mine.safetensors")
    project.run(style={"type": "geometric", "weights": "mine.safetensors"}, train={"type": "guess"})
    weights.unlink()
    moved = (project.out / "model").rename(project.folder / "elsewhere")
    assert len(absynth.load_model(moved)(RGB)) == 1
    assert str(project.folder) not in (moved / "model.json").read_text()


@pytest.mark.slow
def test_the_line_network_learns_through_its_command(tmp_path):
    program = """
import typer
from absynth_plugins.geometric import train
from absynth_plugins.nn.schedule import Budget
train.supply.CPU_BATCHES, train.CPU = 1, (8, 64)
train.loop.Budget = lambda *_: Budget(120)  # steps, which do not depend on the processor as minutes do
typer.run(train.main)
"""
    python(program, "--scenes", "0.02", "--out", tmp_path / "mine.safetensors")
    frame = render_job(
        from_above(
            body(size=(60, 50, 10), color=(0.6, 0.1, 0.1)), body("plane", (1e5, 1e5, 1), part=None), shading="lit"
        )
    )
    lines = Geometric(weights=tmp_path / "mine.safetensors")(frame.rgb)
    outline = cv2.morphologyEx((frame.instance > 0).astype(np.uint8), cv2.MORPH_GRADIENT, np.ones((3, 3))) > 0
    assert lines[outline].mean() < lines[~outline].mean() - 60


@pytest.mark.parametrize("options", [{}, {"blur": 0, "low": 90, "high": 20.5}, {"blur": 2.2, "low": 8, "high": 30}])
def test_canny_s_torch_form_draws_the_same_pixels(options):
    rgb = photos.read_photo(ROOT / "docs/pictures/drop.jpg")[:150, :201]
    style = Canny(**options)
    assert (style(rgb) == 0).mean() > 0.01
    assert (tensors.draw(style.torch_form(), rgb, torch.device("cpu")) != style(rgb)).mean() < 2e-4
