"""The `geometric` style's speed against the Informative Drawings generator, how steady it is in low light, and how
well it draws polished parts.

uv run python benchmarks/styles.py [WEIGHTS]
"""

import sys
import timeit
from pathlib import Path

import cv2
import numpy as np
from sklearn.metrics import average_precision_score

import absynth_dsl as absynth
from absynth_dsl.imaging import images
from absynth_dsl.imaging.photos import find_photos, read_photo
from absynth_plugins.geometric.targets import true_lines
from absynth_plugins.nn.tensors import draw
from absynth_plugins.styles.canny import Canny
from absynth_plugins.styles.geometric import Geometric
from absynth_plugins.styles.published.networks import Generator


def steadiness(style, photo: np.ndarray) -> float:
    dark = (photo / 3 + np.random.default_rng(0).normal(0, 3, photo.shape)).round().clip(0, 255).astype(np.uint8)
    return np.nan_to_num(np.corrcoef(style(photo).ravel(), style(dark).ravel())[0, 1])


def on_polished_parts(*styles) -> list[float]:
    """The average precision of each one's ink for the true lines, on the parts and just around them."""
    truths, inks = [], []
    for view in absynth.run(Path(__file__).parent / "scenes/polished.yaml").dataset.views("val"):
        frame = view.frame()
        near = cv2.dilate(np.uint8(frame.instance > 0), np.ones((9, 9))) > 0
        truths.append(true_lines(frame, view.camera)[near] > 0.5)
        inks.append([255 - style(frame.rgb)[near] for style in styles])
    truth = np.concatenate(truths)
    return [average_precision_score(truth, ink) for ink in np.hstack(inks)]


if __name__ == "__main__":
    geometric = Geometric(weights=next(iter(sys.argv[1:]), None))
    data = Path(__file__).parent / "data"
    generator = Generator().eval()
    photo = read_photo(find_photos([data / "lmo/images"])[0])
    ours = min(timeit.repeat(lambda: geometric(photo), number=1, repeat=10))
    theirs = min(timeit.repeat(lambda: draw(generator, photo), number=1, repeat=3))
    print(f"640x480: geometric {1000 * ours:.0f} ms, the generator {1000 * theirs:.0f} ms, {theirs / ours:.0f}x")
    for name in ("lmo/images", "lego_real/images", "photos"):
        photos = [images.resize_long_side(read_photo(path), 640) for path in find_photos([data / name])[::5]]
        means = [np.mean([steadiness(style, photo) for photo in photos]) for style in (geometric, Canny())]
        print(f"{name}, at a third of the brightness with noise: geometric {means[0]:.2f}, canny {means[1]:.2f}")
    precisions = on_polished_parts(geometric, Canny())
    print(f"Polished parts, AP: geometric {precisions[0]:.2f}, canny {precisions[1]:.2f}")
