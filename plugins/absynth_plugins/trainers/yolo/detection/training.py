"""The training loop. Ultralytics' own allows neither `channels_last` nor bfloat16 on a CPU, pads with grey, and
cannot draw an image afresh."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from absynth_dsl.plugin import History, Training
from absynth_plugins.nn import hardware
from absynth_plugins.nn.device import choose
from absynth_plugins.nn.loading import loader_threads
from absynth_plugins.nn.optimizer import make_optimizers, set_rates, trapezoid
from absynth_plugins.nn.schedule import Budget, Schedule
from absynth_plugins.trainers.yolo import networks
from absynth_plugins.trainers.yolo.cascade.pretrained import adapt_to_drawings
from absynth_plugins.trainers.yolo.detection import calibration, ood
from absynth_plugins.trainers.yolo.detection.batches import Batch, Batches
from absynth_plugins.trainers.yolo.detection.crops import JITTER, log_lengths
from absynth_plugins.trainers.yolo.detection.losses import criterion_of, in_float32
from absynth_plugins.trainers.yolo.detection.settings import Settings
from absynth_plugins.trainers.yolo.detection.storage import PREDICTORS, load_detector, save_detector
from absynth_plugins.trainers.yolo.inheritance import inherit
from absynth_plugins.trainers.yolo.model_names import is_blank

if TYPE_CHECKING:
    from absynth_plugins.trainers.yolo import Yolo

DEFAULT_EPOCHS = 10
CURVE_POINTS = 60


def train_detector(options: "Yolo", training: Training) -> History:
    network: Any
    earlier = training.start and load_detector(training.start.folder, options.task, "cpu")
    if training.start and earlier:
        architecture = earlier.settings.architecture
        network = networks.build(architecture, len(training.classes), options.task)
        inherit(network, earlier.network.state_dict(), training.start)
    else:
        network, architecture = networks.pretrained(options.model, len(training.classes), options.task)
        if training.line_drawings:
            adapt_to_drawings(network)
    network.to(choose(options.device), memory_format=torch.channels_last).train()
    pretrained = "backbone." if isinstance(architecture, str) or is_blank(options.model) else ""
    budget = Budget.of(options.epochs, options.minutes, len(training.examples), DEFAULT_EPOCHS)
    history, moments = fit_boxes(network, criterion_of(network), pretrained, options, training, budget)

    scales = [options.scale * factor for factor in options.pyramid or getattr(network, "pyramid", [1])]
    lengths = log_lengths(training.examples, len(training.classes), options.crop, options.scale)
    settings = Settings(architecture, len(training.classes), options.crop, scales, training.line_drawings, lengths)
    inliers = None
    if moments is not None:
        labels = sum(len(example.boxes) for example in training.examples)
        inliers = ood.Inliers.fit(moments, min(labels, moments[-1, -1].item() / network.reuse))
    predictor = PREDICTORS[options.task](network.eval(), settings, inliers or (earlier.inliers if earlier else None))
    settings = replace(settings, calibration=calibration.fit(predictor.predict, training))
    save_detector(replace(predictor, settings=settings), training.folder)
    return history


def fit_boxes(
    network: Any,
    criterion: Any,
    pretrained: str,
    options: "Yolo",
    training: Training,
    budget: Budget,
    jitter: float = JITTER,
) -> tuple[History, Tensor | None]:
    """Also the moments of the frozen features in the boxes, if the network has any. The names of its pretrained
    weights start with `pretrained`."""
    optimizers = make_optimizers(network, float(options.lr), pretrained)
    path = training.scratch / "checkpoint.pt"
    schedule = Schedule(budget, options.batch, training.report, path, [network, *optimizers], losses={}, moments=None)
    state = schedule.state
    with loader_threads(busy=hasattr(network, "frozen")) as threads:
        batches = Batches(options, training, network, threads, jitter).starting_at(schedule.step)
        while schedule.done < 1:
            set_rates(optimizers, trapezoid(schedule.done))
            while getattr(criterion, "updates", 100) < int(100 * schedule.done):
                criterion.update()
            loss, terms = _step(network, criterion, optimizers, batch := next(batches))
            for name, value in terms.items():
                state["losses"].setdefault(name, []).append(float(value))
            for features in batch.inputs[1:]:
                moments = ood.moments_of(features, batch.targets)
                earlier = state["moments"]
                state["moments"] = moments if earlier is None else moments.add_(earlier.to(moments.device))
            schedule.advance(loss)
            schedule.save_if_due()
    spans = np.array_split(np.arange(schedule.step), min(CURVE_POINTS, schedule.step))
    curves = {name: [float(np.take(values, span).mean()) for span in spans] for name, values in state["losses"].items()}
    curves = {name: values for name, values in curves.items() if any(values)}  # some heads lack a loss's term
    seen = [int(span[-1] + 1) * options.batch for span in spans]
    return History(hardware.describe(next(network.parameters()).device), seen, curves), state["moments"]


def _step(network: Any, criterion: Any, optimizers: list[torch.optim.Optimizer], batch: Batch) -> tuple[float, Any]:
    with hardware.autocast(batch.inputs[0].device):
        predictions = network(*batch.inputs)
    loss, parts = criterion(in_float32(predictions), batch.targets)
    network.zero_grad()
    (loss.sum() / len(batch.inputs[0])).backward()
    torch.nn.utils.clip_grad_norm_(network.parameters(), 10)
    for optimizer in optimizers:
        optimizer.step()
    return loss.sum().item(), parts
