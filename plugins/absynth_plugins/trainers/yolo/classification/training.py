"""Training a classifier. For a linear probe, the time goes into the features of as many images as it allows, on which
the last layer is then fitted in seconds."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import count, islice
from typing import TYPE_CHECKING, Any

import numpy as np
import torch

from absynth_dsl.plugin import History, Image, Rng, Training, images
from absynth_plugins.nn import hardware
from absynth_plugins.nn.device import choose
from absynth_plugins.nn.loading import batches_ahead, chunks, prefetched, shuffled
from absynth_plugins.nn.schedule import Budget, Schedule, read_checkpoint, write_checkpoint
from absynth_plugins.trainers.yolo.cascade.pretrained import adapt_to_drawings
from absynth_plugins.trainers.yolo.classification import bodies
from absynth_plugins.trainers.yolo.classification.classifier import Classifier, Settings
from absynth_plugins.trainers.yolo.classification.fitting import DECAY, Batch, Fit
from absynth_plugins.trainers.yolo.inheritance import inherit
from absynth_plugins.trainers.yolo.model_names import is_blank

if TYPE_CHECKING:
    from absynth_plugins.trainers.yolo import Yolo

Item = tuple[int, Callable[[Rng], Image]]
"""A class, and what draws an image of it."""
DEFAULT_EPOCHS = 3
HELD_OUT, MOST_HELD_OUT = 0.06, 400  # for early stopping
MOST_FEATURES, FEATURES_BATCH, BATCHES_A_FILE = 200_000, 16, 64
HEAD_BATCH, HEAD_PASSES = 128, 10


@dataclass(frozen=True)
class _Source:
    items: Sequence[Item]
    classifier: Classifier
    seed: int
    threads: Executor

    def batches(self, first: int, size: int, most: int | None = None) -> Iterator[Batch]:
        samples = chunks(islice(shuffled(len(self.items), self.seed, first), most), size) if self.items else iter(())
        for drawn in prefetched(self.threads, self._draw, samples, batches_ahead(self.classifier.device)):
            classes, pictures = zip(*drawn, strict=True)
            yield self.classifier.batch(pictures), torch.tensor(classes, device=self.classifier.device)

    def _draw(self, sample: tuple[int, int, int]) -> tuple[int, Image]:
        number, _, index = sample
        label, draw = self.items[index]
        image = draw(rng := np.random.default_rng([self.seed, number, 2]))
        is_dark = not self.classifier.settings.line_drawings and rng.random() <= 0.4
        return label, _in_low_light(image, rng) if is_dark else image

    @torch.no_grad()
    def features(self, batch: Batch) -> Batch:
        with hardware.autocast(batch[0].device):
            return self.classifier.body.eval()(batch[0]).half(), batch[1]


def _in_low_light(image: Image, rng: Rng) -> Image:
    """The noise may be coarse, since a crop is often enlarged."""
    height, width = image.shape[:2]
    noise = rng.standard_normal(
        (*images.fitted(np.array([height, width]), int(rng.integers(40, 130))).astype(int), 3), dtype=np.float32
    )
    dark = image * rng.uniform(0.15, 0.5) + images.resize(noise, width, height) * rng.uniform(1, 5)
    return dark.clip(0, 255).astype(np.uint8)


def train_classifier(options: "Yolo", training: Training, items: Sequence[Item], classes: int) -> History:
    """The last of the items are held out: they are of the last scenes, whose views training never sees."""
    device = choose(options.device)
    classifier: Any = _to_begin_with(options, training, classes)
    classifier.to(device, memory_format=torch.channels_last)
    held = min(MOST_HELD_OUT, int(HELD_OUT * len(items))) if len(items) >= 500 else 0
    budget = Budget.of(options.epochs, options.minutes, len(items) - held, DEFAULT_EPOCHS)
    blank = is_blank(options.model)

    with ThreadPoolExecutor(min(8, torch.get_num_threads())) as threads:
        source = _Source(items[: len(items) - held], classifier, training.seed, threads)
        apart = replace(source, items=items[len(items) - held :]).batches(0, FEATURES_BATCH, held)
        if (options.layers or ("all" if blank else "last")) == "last":
            held_out = [(vectors.float(), labels) for vectors, labels in map(source.features, apart)]
            features, labels = _features(
                source, Budget(min(budget.images, MOST_FEATURES), 0.95 * budget.seconds), training
            )
            fit = Fit(classifier.head, [])
            size = HEAD_BATCH
            budget = Budget(max(200 * size, HEAD_PASSES * len(labels)))

            def batches(step: int) -> Iterator[Batch]:
                for number in count(step):
                    chosen = np.random.default_rng([training.seed, number]).integers(len(labels), size=size)
                    yield features[chosen].float(), labels[chosen]
        else:
            held_out = list(apart)
            fit = Fit(classifier, [] if blank else list(classifier.body.parameters()))
            size = options.batch

            def batches(step: int) -> Iterator[Batch]:
                return source.batches(step * size, size)

        test = (
            fit.range_test(batches(0), int(np.clip(budget.images / size / 3, 20, 100)))
            if options.lr == "auto"
            else None
        )
        rates = (test.first, test.last) if test else (float(options.lr), float(options.lr) / DECAY)
        report = training.report if fit.network is classifier else lambda *_: None  # else the features were the work
        schedule = fit.schedule(budget, size, report, training.scratch)
        fit.run(batches, held_out, rates, options.patience, schedule, training.scratch / "best.pt")
    classifier.save(training.folder)
    titles = {"losses": "loss"} | ({"held_out": "held-out loss", "accuracy": "held-out top-1"} if held else {})
    curves = {title: schedule.state[name] for name, title in titles.items()}
    return History(hardware.describe(device), [step * size for step in schedule.state["steps"]], curves, test)


def _to_begin_with(options: "Yolo", training: Training, classes: int) -> Classifier:
    if training.start:
        earlier = Classifier.load(training.start.folder, "cpu")
        classifier = Classifier(earlier.body, replace(earlier.settings, classes=classes, side=options.size))
        inherit(classifier, earlier.state_dict(), training.start)
        return classifier
    body, architecture = bodies.pretrained(options.model)
    if training.line_drawings and architecture == "dinov2":
        adapt_to_drawings(body)
    return Classifier(body, Settings(architecture, classes, options.size, training.line_drawings))


def _features(source: _Source, budget: Budget, training: Training) -> Batch:
    """They are saved as they come, which is this phase's checkpoint."""
    done: list[Batch] = []
    seconds = 0.0
    device = source.classifier.device
    for path in sorted(training.scratch.glob("features-*.pt")):
        seconds, saved = read_checkpoint(path)
        done += [(vectors.to(device), labels.to(device)) for vectors, labels in saved]
    schedule = Schedule(budget, FEATURES_BATCH, training.report, step=len(done), seconds=seconds)
    batches = source.batches(len(done) * FEATURES_BATCH, FEATURES_BATCH)
    while schedule.done < 1:
        done.append(source.features(next(batches)))
        schedule.advance()
        if len(done) % BATCHES_A_FILE == 0:
            write_checkpoint(
                training.scratch / f"features-{len(done):08d}.pt", [schedule.seconds, done[-BATCHES_A_FILE:]]
            )
    return torch.cat([vectors for vectors, _ in done]), torch.cat([labels for _, labels in done])
