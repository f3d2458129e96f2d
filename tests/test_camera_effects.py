"""Each effect, from its key in a scene to the picture."""

import io

import cv2
import numpy as np
import pytest
from PIL import Image

from absynth_dsl.imaging.colors import linear_from_srgb
from stage import render_job

NONE = {"exposure": -1, "tint": 0, "blur": 0, "noise": 0, "jpeg": 0}


@pytest.fixture
def frame(project):
    def render(**effects):
        camera = {"resolution": [128, 96], "effects": NONE | effects}
        return render_job(project.job(camera=camera, render={"shading": "lit"}))

    return render


def gains(picture, plain):
    """Of each channel's linear value, where neither is dark or in the response's shoulder."""
    usable = (np.minimum(picture, plain) > 30).all(2) & (np.maximum(picture, plain) < 190).all(2)
    assert usable.sum() > 500
    return linear_from_srgb(picture[usable] / 255) / linear_from_srgb(plain[usable] / 255)


def test_a_stop_of_exposure_doubles_the_light(frame):
    assert np.median(gains(frame(exposure=0).rgb, frame().rgb), axis=0) == pytest.approx([2, 2, 2], rel=0.02)


def test_tint_gives_each_channel_one_gain(frame):
    found = gains(frame(tint=0.3).rgb, frame().rgb)
    assert np.ptp(np.median(found, axis=0)) > 0.1
    assert (found.std(0) / found.mean(0)).max() < 0.03


def test_blur_is_a_gaussian_of_that_sigma_and_leaves_the_labels(frame):
    plain, blurred = frame(), frame(blur=2)
    sharp, soft = (linear_from_srgb(own.rgb / 255) for own in (plain, blurred))
    errors = {sigma: np.abs(cv2.GaussianBlur(sharp, (0, 0), sigma) - soft).mean() for sigma in (1.5, 2, 2.5)}
    assert min(errors, key=errors.get) == 2
    assert blurred.labels == plain.labels


def test_noise_has_that_deviation_in_grey_levels(frame):
    plain = frame().rgb.astype(float)
    assert (frame(noise=5).rgb - plain)[plain > 20].std() == pytest.approx(5, rel=0.05)


def test_no_saturation_is_grey(frame):
    assert not np.ptp(frame(saturation=0).rgb, axis=2).any()


def test_contrast_scales_the_distance_from_middle_grey(frame):
    assert frame(contrast=0.5).rgb == pytest.approx(64 + frame().rgb / 2, abs=0.51)


def test_the_picture_is_that_of_a_jpeg_file_of_that_quality(frame):
    plain, compressed = frame(), frame(jpeg=30)
    Image.fromarray(plain.rgb).save(expected := io.BytesIO(), "JPEG", quality=30)
    assert Image.open(io.BytesIO(compressed.jpeg)).quantization == Image.open(expected).quantization
    assert np.abs(np.asarray(Image.open(expected), float) - compressed.rgb).mean() < 1
    assert plain.jpeg is None
