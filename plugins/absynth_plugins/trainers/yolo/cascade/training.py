"""A cascade's training: the proposal network is fine-tuned, the crops that it picks are described once, and a small
head learns from their descriptors. DINOv2 stays as it was pretrained."""

import itertools
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from safetensors.torch import load_file, save

from absynth_dsl.plugin import History, Training, files
from absynth_plugins.nn.device import choose
from absynth_plugins.nn.loading import loader_threads, prefetched, shuffled
from absynth_plugins.nn.runtime import load_graph
from absynth_plugins.nn.schedule import Budget, Schedule
from absynth_plugins.trainers.yolo import library
from absynth_plugins.trainers.yolo.cascade import fitting, memory, search
from absynth_plugins.trainers.yolo.cascade.graphs import Trained
from absynth_plugins.trainers.yolo.cascade.pretrained import Networks
from absynth_plugins.trainers.yolo.cascade.samples import Sampler, Samples, joined
from absynth_plugins.trainers.yolo.cascade.storage import GRAPHS, Settings
from absynth_plugins.trainers.yolo.detection.losses import criterion_of
from absynth_plugins.trainers.yolo.detection.training import DEFAULT_EPOCHS, fit_boxes
from absynth_plugins.trainers.yolo.inheritance import inherit
from absynth_plugins.trainers.yolo.model_names import shipped

if TYPE_CHECKING:
    from absynth_plugins.trainers.yolo import Yolo

PYRAMID = 1 / 3, 1
PROPOSER_TIME, HEAD_TIME, CONTINUING_HEAD_TIME = 0.3, 0.08, 0.18  # of `minutes`; the crops take the rest
PROPOSER_LR_FACTOR = 0.5
PROPOSER_JITTER = 1.6
VIEWS_PER_EPOCH = 0.15  # of the examples, whose crops are described
MOST_CROPS, MOST_MASKS = 250_000, 4000  # which bound the memory
SHARD = 64  # views in a checkpoint's file
RANGE_SAMPLES = 12
REFINER_GRAPH = 1  # raise it when the same weights give another graph


def train_cascade(options: "Yolo", training: Training) -> History:
    device = choose(options.device)
    start = training.start
    networks = Trained.load(start.folder, "cpu") if start else Networks.pretrained(training.line_drawings)
    factors = tuple(options.scale * factor for factor in options.pyramid or PYRAMID)
    settings = Settings(
        len(training.classes), options.task == "segment", factors, training.line_drawings, options.true_size
    )
    trained = Trained(settings, networks.proposer, networks.refiner)
    if start:
        inherit(trained.head, networks.get_submodule("head").state_dict(), start)
    whole = Budget.of(options.epochs, options.minutes, len(training.examples), DEFAULT_EPOCHS)
    steps = 0, PROPOSER_TIME, 1 - (CONTINUING_HEAD_TIME if start else HEAD_TIME), 1
    progress = _Progress(training.report)
    reports = [progress.of(begin, end, counted=end < 1) for begin, end in itertools.pairwise(steps)]
    proposer_file, refiner_file, head_file = (training.folder / name for name in GRAPHS)

    budget = Budget(whole.images, whole.seconds * PROPOSER_TIME)
    history = _tune_proposer(trained, options, replace(training, report=reports[0]), budget)
    rng = np.random.default_rng([training.seed, 3])
    some = rng.permutation(len(training.examples))[:RANGE_SAMPLES]
    views = (training.examples[index].in_epoch(0).draw(rng) for index in some)
    files.write(proposer_file, trained.cpu().eval().proposer_graph([search.padded(view[:640, :640]) for view in views]))
    files.write(refiner_file, _refiner_graph(trained, training).read_bytes())
    trained.to(device)
    graphs = (
        [load_graph(file, 1) for file in (proposer_file, refiner_file)] if device.type == "cpu" else trained.in_torch()
    )
    budget = Budget(max(whole.images * VIEWS_PER_EPOCH, min(whole.images, 16)), whole.seconds * (steps[2] - steps[1]))
    samples = _collect(
        Sampler(graphs[0], graphs[1], factors), settings.masks, replace(training, report=reports[1]), budget
    )
    samples = joined([samples, *(memory.recall(start) if start else [])])
    memory.remember(samples, training.folder)
    fitting.fit(trained, samples, whole.seconds * (1 - steps[2]), reports[2], fresh=not start)

    files.write(head_file, trained.cpu().eval().head_graph())
    trained.write(training.folder)
    settings.write(training.folder)
    return history


def _refiner_graph(trained: Trained, training: Training) -> Path:
    if training.start:
        return training.start.folder / GRAPHS[1]
    key = files.digest(REFINER_GRAPH, files.file_digest(shipped(training.line_drawings)))
    return files.cached(f"weights/{key}.onnx", trained.refiner_graph)


@dataclass
class _Progress:
    """One count for the three steps: the images that the networks have seen, and the total that their time implies."""

    report: Callable[[int, int], None]
    counts: dict[float, int] = field(default_factory=dict)

    def of(self, start: float, end: float, counted: bool = True) -> Callable[[int, int], None]:
        def report(done: int, total: int) -> None:
            self.counts[start] = done * counted
            images = sum(self.counts.values())
            self.report(images, round(images / (start + (end - start) * min(1, done / total))))

        return report


def _tune_proposer(trained: Trained, options: "Yolo", training: Training, budget: Budget) -> History:
    """The backbone stays as it is, unless the images are line drawings, of which it has seen few."""
    proposer = trained.proposer.to(choose(options.device), memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    if not training.line_drawings:
        proposer.backbone.requires_grad_(False).eval()
    criterion = criterion_of(proposer, library.v8DetectionLoss)
    gentle = options.model_copy(update={"lr": float(options.lr) * PROPOSER_LR_FACTOR})
    return fit_boxes(proposer, criterion, "backbone.", gentle, training, budget, PROPOSER_JITTER)[0]


def _collect(sampler: Sampler, with_masks: bool, training: Training, budget: Budget) -> Samples:
    schedule = Schedule(budget, 1, training.report, training.scratch / "crops.pt", shards=0)

    def path(number: int) -> Path:
        return training.scratch / f"crops-{number}.safetensors"

    shards = [load_file(path(number)) for number in range(schedule.state["shards"])]

    def sample(item: tuple[int, int, int]) -> Samples:
        number, epoch, index = item
        rng = np.random.default_rng([training.seed, epoch, index, 4])
        drawn = training.examples[index].in_epoch(epoch).sample(rng)
        return sampler(drawn, rng, with_masks and 4 * number < MOST_MASKS)

    with loader_threads(busy=True) as threads:
        items = ([item] for item in shuffled(len(training.examples), training.seed + 1, schedule.step))
        ready = prefetched(threads, sample, items, 4 * torch.get_num_threads())
        while not shards or (schedule.done < 1 and sum(len(own["classes"]) for own in shards) < MOST_CROPS):
            views: list[Samples] = []
            while not views or (len(views) < SHARD and schedule.done < 1):
                views += next(ready)
                schedule.advance()
            shards.append(joined(views))
            files.write(path(len(shards) - 1), save(shards[-1]))
            schedule.state["shards"] = len(shards)
            schedule.save_if_due()
    return joined(shards)
