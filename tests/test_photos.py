"""Whatever a camera or a program gives is read as the same picture in 8 bits."""

import io
import json
import os

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image

import absynth_dsl as absynth
from absynth_dsl.imaging import codecs
from absynth_dsl.imaging.photos import as_photo, find_photos, read_header, read_photo
from stage import ROOT, Project, command

ROWS, COLUMNS = np.mgrid[:48, :64]
RGB = np.dstack([4 * COLUMNS, 5 * ROWS, 250 - 2 * COLUMNS - ROWS]).astype(np.uint8)
MODEL = ROOT / "tests/released/format_1/run"
PHOTO = MODEL / "frames/val/000000/0000.rgb.png"
DEPTHS = {f"{bits} bits": lambda pixels, bits=bits: pixels.astype(np.uint16) << (bits - 8) for bits in (8, 10, 12, 16)}
DEPTHS |= {"0 to 1": lambda pixels: np.float32(pixels / 255), "0 to 255": np.float32}


@pytest.mark.parametrize("pixels", [RGB, RGB[..., 0]], ids=["colour", "grey"])
@pytest.mark.parametrize("depth", DEPTHS)
def test_every_depth_reads_alike_from_files_and_arrays(tmp_path, depth, pixels):
    deep = DEPTHS[depth](pixels)
    if depth in ("10 bits", "12 bits"):
        deep[5, 7] = 65535  # a hot pixel
    paths = [tmp_path / f"a{suffix}" for suffix in [".tif", ".png"][: 1 + (deep.dtype == np.uint16)]]
    for path in paths:
        cv2.imwrite(str(path), deep[..., ::-1] if deep.ndim == 3 else deep, [cv2.IMWRITE_TIFF_COMPRESSION, 1])
    for source in deep, *paths:
        assert (as_photo(source) != np.atleast_3d(pixels)).any(2).sum() <= 1


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("factor", [1, 257])
def test_a_picture_of_any_depth_is_turned_once(tmp_path, suffix, factor):
    exif = Image.Exif()
    grey = RGB[..., 0]
    exif[0x0112] = 6
    lying = np.rot90(grey if factor == 1 else grey.astype(np.uint16) * factor)
    Image.fromarray(lying.copy()).save(path := tmp_path / f"a{suffix}", exif=exif)
    assert read_header(path).size == (64, 48)
    assert read_photo(path)[..., 0].tolist() == grey.tolist()


def test_phones_formats_and_linked_folders_are_read_and_other_pictures_are_named(tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (folder := tmp_path / "photos").mkdir()
    Image.fromarray(RGB).save(elsewhere / "a.avif", quality=95)
    pillow_heif.from_pillow(Image.fromarray(RGB)).save(folder / "b.HEIC", quality=95)
    (folder / "c.dng").touch()
    (folder / "linked").symlink_to(elsewhere)
    (elsewhere / "back").symlink_to(folder)
    found = find_photos([folder], (notes := []).append)
    assert [path.name for path in found] == ["b.HEIC", "a.avif"]
    assert "c.dng" in "".join(notes)
    assert max(np.abs(read_photo(path) - RGB.astype(int)).mean() for path in found) < 3


@pytest.mark.parametrize(("name", "dtype"), [("a.tif", np.uint8), ("a.tif", np.uint16), ("a.gif", np.uint8)])
def test_further_pages_are_not_passed_over(tmp_path, name, dtype):
    first, *others = (Image.fromarray(RGB[..., channel].astype(dtype)) for channel in range(3))
    first.save(tmp_path / name, save_all=True, append_images=others)
    with pytest.raises(absynth.AbsynthError, match="it has 3 pages or frames"):
        read_photo(tmp_path / name)


def test_a_model_takes_what_predict_reads_and_refuses_the_rest():
    model = absynth.load_model(MODEL)
    rgb = read_photo(PHOTO)
    opaque = np.dstack([rgb, np.full(rgb.shape[:2], 255, np.uint8)])
    for picture in (
        rgb.astype(np.uint16) * 257,
        rgb / 255,
        opaque,
        Image.open(io.BytesIO(PHOTO.read_bytes())),
        str(PHOTO),
    ):
        assert model(picture, 0.2) == model(rgb, 0.2) != []
    for wrong in rgb.transpose(2, 0, 1), rgb[None], rgb[:0], rgb / 127 - 1, None, "nowhere.png":
        with pytest.raises(absynth.AbsynthError):
            model(wrong)


@pytest.mark.slow
def test_a_file_name_that_is_not_utf_8_has_its_results(tmp_path):
    (folder := tmp_path / "photos").mkdir()
    paths = [folder / os.fsdecode(name) for name in (b"Geh\xe4use.png", b"plain.png")]
    for path in paths:
        path.write_bytes(PHOTO.read_bytes())
    result = command("predict", MODEL, folder, "--min-score", 0.2, "--out", tmp_path / "out")
    assert result.returncode == 0
    rows = json.loads((tmp_path / "out/predictions.json").read_text("utf-8"))
    assert {row["file_name"] for row in rows} == set(map(str, paths))


@pytest.mark.slow
def test_a_project_whose_files_have_such_names_runs_whole(tmp_path, third_party):
    odd = os.fsdecode(b"Geh\xe4use")
    (tmp_path / odd / "parts").mkdir(parents=True)
    project = Project(tmp_path / odd)
    (project.folder / "cube.stl").rename(project.folder / f"parts/{odd}.stl")
    project.write(codecs.encode(RGB), f"floors/{odd}.png")
    sections = {"objects": [{"file": "parts", "unit": "mm"}], "background": {"images": "floors"}}
    run = project.run(**sections, render={"shading": "lit"}, train={"type": "guess"})
    assert run.dataset.class_map.names == ("Geh\ufffduse",)
    project.write(codecs.encode(RGB), f"real/{odd}.png")
    project.write("0 0.5 0.5 0.2 0.2", f"real/{odd}.txt")
    project.write("Geh\ufffduse", "real/classes.txt")
    absynth.evaluate(project.out, project.folder / "real", out=project.folder / "results")
    written = json.loads((project.folder / "results/evaluation.json").read_text("utf-8"))
    assert written["worst"] == [str(project.folder / f"real/{odd}.png")]
    started = absynth.init(project.folder / "parts", "mm", project.folder / "starter.yaml")
    assert list(absynth.validate(started).parts()) == ["Geh\ufffduse"]
