"""The `geometric` style's speed against the Informative Drawings generator, and how steady it is in low light.

uv run python benchmarks/styles.py
"""

import timeit
from pathlib import Path

import numpy as np

from absynth_dsl.imaging import images
from absynth_dsl.imaging.photos import find_photos, read_photo
from absynth_plugins.nn.tensors import draw
from absynth_plugins.styles.canny import Canny
from absynth_plugins.styles.geometric import Geometric
from absynth_plugins.styles.published.networks import Generator


def steadiness(style, photo: np.ndarray) -> float:
    dark = (photo / 3 + np.random.default_rng(0).normal(0, 3, photo.shape)).round().clip(0, 255).astype(np.uint8)
    return np.nan_to_num(np.corrcoef(style(photo).ravel(), style(dark).ravel())[0, 1])


if __name__ == "__main__":
    data = Path(__file__).parent / "data"
    generator = Generator().eval()
    photo = read_photo(find_photos([data / "lmo/images"])[0])
    ours = min(timeit.repeat(lambda: Geometric()(photo), number=1, repeat=10))
    theirs = min(timeit.repeat(lambda: draw(generator, photo), number=1, repeat=3))
    print(f"640x480: geometric {1000 * ours:.0f} ms, the generator {1000 * theirs:.0f} ms, {theirs / ours:.0f}x")
    for name in ("lmo/images", "lego_real/images", "photos"):
        photos = [images.resize_long_side(read_photo(path), 640) for path in find_photos([data / name])[::5]]
        means = [np.mean([steadiness(style, photo) for photo in photos]) for style in (Geometric(), Canny())]
        print(f"{name}, at a third of the brightness with noise: geometric {means[0]:.2f}, canny {means[1]:.2f}")
