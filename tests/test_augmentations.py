import json
from dataclasses import replace

import cv2
import numpy as np
import pytest

import absynth_dsl as absynth
from absynth_dsl.assets import textures
from absynth_dsl.assets.geometry import transforms
from absynth_dsl.conformance import check
from absynth_dsl.imaging import codecs, images, masks
from absynth_dsl.imaging.crop_flip import CropFlip
from absynth_dsl.imaging.crops import cut
from absynth_dsl.pipeline.context import Context
from absynth_dsl.pipeline.training_data import training_examples
from absynth_dsl.plugin import Augmentation, Goal, Progress, Sample, Style, StyleStack
from absynth_dsl.tasks import task_of
from absynth_plugins.augmentations.crop_flip import Crop, Flip
from absynth_plugins.augmentations.line_fusion import LineFusion, fuse
from absynth_plugins.augmentations.random_erase import RandomErase
from absynth_plugins.styles.sobel import Sobel
from stage import body, from_above, render_job

F = StyleStack((Sobel(),))


@pytest.fixture(scope="module")
def sample():
    frame = render_job(from_above(body(size=(70, 60, 30), rotation=transforms.from_angles([20, 30, 10]))))
    return Sample(F(frame.rgb), frame, F)


@pytest.mark.parametrize(
    "augmentation",
    [LineFusion(whole=0.5, foreground=1, warp=warp) for warp in ("naive", "late", "early")]
    + [RandomErase(), Flip(vertical=0.5), Crop()],
    ids=repr,
)
def test_our_augmentations_conform(augmentation):
    check(augmentation)


def test_the_check_finds_what_breaks_the_rules():
    class Meddling(Augmentation):
        """It changes its input."""

        def __call__(self, sample, rng):
            sample.image[:] = 0
            return sample

    class Unseeded(Style):
        """It is random."""

        def __call__(self, rgb):
            return np.random.default_rng().integers(255, size=rgb.shape[:2], dtype=np.uint8)

    class Sly(Augmentation):
        """It does not say that it moves."""

        def __call__(self, sample, rng):
            return sample.flipped(horizontal=True)

    for plugin, words in (Meddling, "not change"), (Unseeded, "same result"), (Sly, "moves = True"):
        plugin.__qualname__, globals()[plugin.__name__] = plugin.__name__, plugin
        with pytest.raises(AssertionError, match=words):
            check(plugin())


@pytest.mark.parametrize("form", ["whole", "background"])
def test_fusion_with_another_drawing_follows_its_formula(sample, form):
    rng = np.random.default_rng(3)
    rng.random()
    other = fuse.other_drawing(sample, fuse.pick(None, rng), rng)
    fused = LineFusion(**{"background": 0, "foreground": 0} | {form: 1})(sample, np.random.default_rng(3)).image
    where = (sample.frame.instance == 0) | (form == "whole")
    assert (other < sample.image).mean() > 0.1
    assert (fused == np.where(where, np.minimum(sample.image, other), sample.image)).all()


@pytest.mark.parametrize("warp", ["naive", "late", "early"])
def test_fusion_on_a_part_follows_its_formula(sample, warp):
    [label] = sample.frame.labels
    picture = textures.texture(0)
    rng = np.random.default_rng(1)
    rng.random()
    box = label.box_visible
    inside = cut(sample.frame.instance, label.box_visible) == 1
    if warp == "naive":
        x, y = rng.integers(textures.SIDE, size=2)
        reflected = np.pad(F(picture), (0, 512), "symmetric")
        lines = cut(reflected, (x, y, *box[2:]))
    else:
        lookup = fuse.through_uv(sample.frame, label, rng)
        uv = np.c_[cut(sample.frame.uv, box)[inside, :2], np.ones(inside.sum())]
        assert uv @ np.linalg.lstsq(uv, lookup[inside], rcond=None)[0] == pytest.approx(lookup[inside], abs=0.01)
        lines = fuse.looked_up(F(picture), lookup) if warp == "late" else F(fuse.looked_up(picture, lookup))
    if warp == "early":
        inside = cv2.erode(inside.view(np.uint8), np.ones((3, 3)), borderValue=0) > 0
    expected = sample.image.copy()
    cut(expected, box)[inside] = np.minimum(cut(expected, box), lines)[inside]
    assert (expected != sample.image).sum() > 500
    assert (fuse.foreground(sample.image, sample, 0, warp, 1, np.random.default_rng(1)) == expected).all()


@pytest.mark.parametrize("styles", [(), F.styles])
def test_random_erase_blanks_one_rectangle_of_the_stated_area(sample, styles):
    dark = replace(sample, image=np.zeros((120, 160) if styles else (120, 160, 3), np.uint8), style=StyleStack(styles))
    erased = RandomErase(chance=1, area=0.1)(dark, np.random.default_rng(0)).image
    rows, columns = np.nonzero(images.as_rgb(erased).any(2))
    assert len(rows) == (np.ptp(rows) + 1) * (np.ptp(columns) + 1) == pytest.approx(1920, rel=0.03)
    assert not styles or erased.max() == 255


def test_random_erase_leaves_no_label_on_a_part_that_it_hides():
    frame = render_job(from_above(body(size=(20, 20, 5))))
    dark = Sample(np.zeros((120, 160), np.uint8), frame, F)
    erased = [RandomErase(chance=1, area=0.2)(dark, np.random.default_rng(seed)).image for seed in range(40)]
    assert 0 < max((image[frame.instance == 1] > 0).mean() for image in erased) <= 0.5
    assert all(image.any() for image in erased)


@pytest.mark.parametrize("mirror", [(False, False), (True, False), (False, True), (True, True)])
def test_a_moved_frame_is_what_the_moved_camera_would_see(mirror):
    turned = transforms.from_angles([20, 30, 10])
    job = from_above(body(size=(70, 40, 30), at=(20, 9, 0), rotation=turned), body(size=(30,) * 3, at=(-20, 0, 60)))
    crop_flip = CropFlip(window=(50, 20, 80, 70), size=(80, 70), mirror=mirror)
    frame = crop_flip.frame(render_job(job))
    camera = crop_flip.camera(job.cameras[0])
    rays = np.dstack([*np.meshgrid(*transforms.rays(camera)), np.ones((70, 80))])
    for label, own in zip(frame.labels, job.bodies, strict=True):
        mask = frame.instance == label.instance
        assert (masks.decode(label.mask_rle, 70, 80) == mask).all()
        assert label.box_visible == cv2.boundingRect(mask.view(np.uint8))
        assert label.pixels_visible == mask.sum()
        pose = transforms.matrix(label.camera_from_part)
        in_part = (rays[mask] * frame.depth[mask, None] - pose[:3, 3]) @ pose[:3, :3]
        assert in_part == pytest.approx((frame.object_coordinates[mask] / 65535 - 0.5) * max(own.scale), abs=0.01)
        normals = (frame.normal[mask] / 32767.5 - 1) @ pose[:3, :3]
        assert np.abs(normals).max(1) == pytest.approx(1, abs=0.001)
    assert frame.labels[1].visible_fraction < 0.9


def test_baked_flips_and_crops_reach_every_export(project):
    augment = [{"type": "flip", "horizontal": 1}, {"type": "crop", "size": 0.7}]
    scene = {"layout": {"type": "rest", "count": 4}, "render": {"shading": "false_color", "passes": ["semantic"]}}
    plain = next(project.run(**scene).dataset.views("train")).rgb()
    view = next(project.run(augment=augment, **scene).dataset.views("train"))
    picture = codecs.decode(view.image.read_bytes())
    coco = json.loads((project.out / "coco/train.json").read_text())
    assert cv2.matchTemplate(plain[:, ::-1].copy(), picture, cv2.TM_SQDIFF_NORMED).min() < 1e-5
    assert (picture == view.frame().rgb).all()
    assert (coco["images"][0]["width"], coco["images"][0]["height"]) == picture.shape[1::-1] == (90, 67)
    semantic = codecs.decode((project.out / "semantic/train/000000_0000.png").read_bytes())
    rows = np.loadtxt(project.out / "yolo/labels/train/000000_0000.txt", ndmin=2)
    for row, annotation in zip(rows, [a for a in coco["annotations"] if a["image_id"] == 1], strict=True):
        mask = masks.from_coco(annotation["segmentation"], 67, 90) > 0
        assert (mask == (view.frame().instance == annotation["instance"])).all()
        assert set(semantic[mask]) == {annotation["category_id"]}
        assert row[1:3] * [90, 67] - row[3:] * [45, 33.5] == pytest.approx(annotation["bbox"][:2], abs=0.01)
    with pytest.raises(absynth.AbsynthError, match="mirrored image has no pose in BOP"):
        project.run(augment=augment, export=["bop"], **scene)


@pytest.mark.parametrize("moves", [[], [{"type": "flip"}]])
def test_a_first_epoch_takes_the_baked_image_unless_that_has_moved(project, moves):
    augment = [{"type": "line_fusion", "whole": 1}, *moves]
    view = next(project.run(style={"type": "sobel"}, augment=augment).dataset.views("train"))
    spec = absynth.validate(project.out / "spec.yaml")
    run = Context(spec, project.out, Progress(), class_map=spec.stated_classes())
    example = training_examples(run, task_of(Goal()))[0][0]
    first, second = (example.in_epoch(epoch).sample(np.random.default_rng(1)) for epoch in (0, 1))
    stored = codecs.decode(view.image.read_bytes())
    assert not np.array_equal(second.image, stored)
    assert np.array_equal(first.image, second.image if moves else stored)
    assert np.array_equal(first.boxes, second.boxes)
