"""Training a classifier. With only the last layer to train, the time goes into the features of as many images as it
allows, on which that layer is then fitted in seconds."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cache
from itertools import count
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from absynth_dsl import images
from absynth_dsl.plugin import History, Image, Rng, Training
from absynth_plugins.learning import checkpoint, hardware
from absynth_plugins.learning.device import choose
from absynth_plugins.yolo.classify import bodies
from absynth_plugins.yolo.classify.classifier import Classifier, Settings
from absynth_plugins.yolo.classify.fitting import DECAY, Batch, Fit
from absynth_plugins.yolo.model_names import is_blank

if TYPE_CHECKING:
    from absynth_plugins.yolo import Yolo

Item = tuple[int, Callable[[Rng], Image]]
"""A class, and what draws an image of it."""
DEFAULT_EPOCHS = 3
HELD_OUT, MOST_HELD_OUT = 0.06, 400  # for early stopping
MOST_FEATURES, FEATURES_A_FILE = 200_000, 1024
HEAD_BATCH, HEAD_PASSES = 128, 10


@dataclass
class _Source:
    items: Sequence[Item]
    classifier: Classifier
    seed: int
    threads: ThreadPoolExecutor

    def __post_init__(self) -> None:
        self._order = cache(lambda epoch: np.random.default_rng([self.seed, epoch]).permutation(len(self.items)))

    def batch(self, first: int, size: int) -> Batch:
        """Each image follows from its number alone, so a resumed run goes on where it stopped."""
        classes, pictures = zip(*self.threads.map(self._drawn, range(first, first + size)), strict=True)
        return self.classifier.batch(pictures), torch.tensor(classes, device=self.classifier.device)

    def _drawn(self, number: int) -> tuple[int, Image]:
        epoch, place = divmod(number, len(self.items))
        (label, draw), rng = self.items[self._order(epoch)[place]], np.random.default_rng([self.seed, number, 2])
        image = draw(rng)
        return label, image if self.classifier.settings.line_drawings or rng.random() > 0.4 else _in_low_light(
            image, rng
        )

    @torch.no_grad()
    def features(self, first: int, size: int) -> Batch:
        squares, classes = self.batch(first, size)
        with hardware.autocast(squares.device):
            return self.classifier.body.eval()(squares).half(), classes


def _in_low_light(image: Image, rng: Rng) -> Image:
    """The noise may be coarse, since a crop is often enlarged."""
    height, width = image.shape[:2]
    noise = rng.standard_normal((*images.fitted(height, width, int(rng.integers(40, 130))), 3), np.float32)
    dark = image * rng.uniform(0.15, 0.5) + images.resize(noise, width, height) * rng.uniform(1, 5)
    return dark.clip(0, 255).astype(np.uint8)


def train_classifier(options: "Yolo", training: Training, items: Sequence[Item], classes: int) -> History:
    """The last of the items are held out: they are of the last scenes, whose views training never sees."""
    device = choose(options.device)
    body, architecture = bodies.pretrained(options.model)
    classifier: Any = Classifier(body, Settings(architecture, classes, options.size, training.line_drawings))
    classifier.to(device, memory_format=torch.channels_last)
    held = min(MOST_HELD_OUT, int(HELD_OUT * len(items))) if len(items) >= 500 else 0
    wanted = (options.epochs or (math.inf if options.minutes else DEFAULT_EPOCHS)) * (len(items) - held)
    seconds, blank = 60 * (options.minutes or math.inf), is_blank(options.model)

    with ThreadPoolExecutor(min(8, torch.get_num_threads())) as threads:
        source, apart = (_Source(some, classifier, training.seed, threads) for some in _split(items, held))
        spans = [(first, min(16, held - first)) for first in range(0, held, 16)]
        if (options.layers or ("all" if blank else "last")) == "last":
            held_out = [(vectors.float(), labels) for vectors, labels in (apart.features(*span) for span in spans)]
            features, labels = _features(source, min(wanted, MOST_FEATURES), 0.95 * seconds, training)
            fit, size, seconds = Fit(classifier.head, []), HEAD_BATCH, math.inf
            steps = max(200.0, HEAD_PASSES * len(labels) / size)

            def batches(step: int) -> Iterator[Batch]:
                for number in count(step):
                    chosen = np.random.default_rng([training.seed, number]).integers(len(labels), size=size)
                    yield features[chosen].float(), labels[chosen]
        else:
            held_out, size = [apart.batch(*span) for span in spans], options.batch
            fit = Fit(classifier, [] if blank else list(body.parameters()))
            steps = wanted / size

            def batches(step: int) -> Iterator[Batch]:
                return (source.batch(number * size, size) for number in count(step))

        def report(step: int, total: int) -> None:
            if fit.network is classifier:  # otherwise the features were the work
                training.report(step * size, total * size)

        test = fit.range_test(batches(0), int(np.clip(steps / 3, 20, 100))) if options.lr == "auto" else None
        rates = (test.first, test.last) if test else (float(options.lr), float(options.lr) / DECAY)
        state = fit.run(batches, held_out, rates, (steps, seconds), options.patience, training.scratch, report)
    classifier.save(training.folder)
    curves = {"loss": state.losses} | (
        {"held-out loss": state.held_out, "held-out top-1": state.accuracy} if held else {}
    )
    return History(hardware.describe(device), [step * size for step in state.steps], curves, test)


def _split(items: Sequence[Item], held: int) -> tuple[Sequence[Item], Sequence[Item]]:
    return items[: len(items) - held], items[len(items) - held :]


def _features(source: _Source, wanted: float, seconds: float, training: Training) -> Batch:
    """They are saved as they come, which is this phase's checkpoint."""
    done, spent = list[Batch](), 0.0
    for path in sorted(training.scratch.glob("features-*.pt")):
        spent, batches = checkpoint.read(path)
        done += [
            (vectors.to(source.classifier.device), labels.to(source.classifier.device)) for vectors, labels in batches
        ]
    started, size, unsaved = time.monotonic() - spent, 16, FEATURES_A_FILE // 16
    while not done or (len(done) * size < wanted and spent < seconds):
        done.append(source.features(len(done) * size, size))
        seen, spent = len(done) * size, time.monotonic() - started
        training.report(seen, max(seen, math.ceil(min(wanted, seen * seconds / spent))))
        if len(done) % unsaved == 0:
            checkpoint.write(training.scratch / f"features-{len(done):08d}.pt", [spent, done[-unsaved:]])
    return torch.cat([vectors for vectors, _ in done]), torch.cat([labels for _, labels in done])
