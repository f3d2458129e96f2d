"""The training loop. Ultralytics' own allows neither `channels_last` nor bfloat16 on a CPU, pads with grey, and
cannot draw an image afresh."""

import math
import time
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from absynth_dsl.plugin import AbsynthError, History, Training
from absynth_plugins.learning import checkpoint, hardware
from absynth_plugins.learning.device import choose
from absynth_plugins.learning.optimizer import make_optimizers, set_rates, trapezoid
from absynth_plugins.yolo import library, networks
from absynth_plugins.yolo.batches import Batch, Batches
from absynth_plugins.yolo.crops import log_lengths
from absynth_plugins.yolo.detector import Settings, YoloDetector
from absynth_plugins.yolo.model_names import is_blank
from absynth_plugins.yolo.novelty import Novelty, moments_of

if TYPE_CHECKING:
    from absynth_plugins.yolo import Yolo

DEFAULT_EPOCHS = 10
CURVE_POINTS = 60
CLASS_GAIN = 1.5  # three times Ultralytics': parts are easier to find than to tell apart


@dataclass
class State:
    step: int = 0
    seconds: float = 0
    losses: dict[str, list[float]] = field(default_factory=dict)  # of every step
    moments: Tensor | None = None  # of the frozen features in every box so far


def train(options: "Yolo", training: Training) -> History:
    device = choose(options.device)
    network: Any
    network, architecture = networks.pretrained(options.model, len(training.classes), options.task)
    network.to(device, memory_format=torch.channels_last).train()
    pretrained = "backbone." if isinstance(architecture, str) or is_blank(options.model) else ""
    # Some of Ultralytics' losses change from epoch to epoch. They see our schedule as 100 of them.
    network.args = library.get_cfg(overrides={"epochs": 100, "cls": CLASS_GAIN})
    criterion, optimizers = network.init_criterion(), make_optimizers(network, float(options.lr), pretrained)

    path, learners = training.scratch / "checkpoint.pt", [network, *optimizers]
    state = State(**checkpoint.restore(path, learners))

    epochs = options.epochs or (math.inf if options.minutes else DEFAULT_EPOCHS)
    steps, budget = epochs * len(training.examples) / options.batch, 60 * (options.minutes or math.inf)
    started, saved_at = time.monotonic() - state.seconds, state.seconds
    with hardware.helpers(busy=hasattr(network, "frozen")) as threads:
        batches = Batches(options, training, network, threads).starting_at(state.step)
        while (done := max(state.step / steps, state.seconds / budget)) < 1:
            set_rates(optimizers, trapezoid(done))
            while getattr(criterion, "updates", 100) < int(100 * done):
                criterion.update()
            for name, value in _step(network, criterion, optimizers, batch := next(batches)).items():
                state.losses.setdefault(name, []).append(value)
            for features in batch.inputs[1:]:
                moments = moments_of(features, batch.targets)
                state.moments = moments if state.moments is None else moments.add_(state.moments.to(moments.device))
            state.step, state.seconds = state.step + 1, time.monotonic() - started
            expected = max(state.step, math.ceil(min(steps, state.step * budget / state.seconds)))
            training.report(state.step * options.batch, expected * options.batch)
            if state.seconds - saved_at > checkpoint.SECONDS_BETWEEN:
                saved_at = state.seconds
                checkpoint.save(path, learners, asdict(state))

    scales = [options.scale * factor for factor in options.pyramid or getattr(network, "pyramid", [1])]
    classes, masks = len(training.classes), options.task == "segment"
    lengths = log_lengths(training.examples, classes, options.crop, options.scale)
    settings = Settings(architecture, classes, options.crop, scales, training.line_drawings, masks, lengths)
    novelty = None
    if state.moments is not None:
        labels = sum(len(example.boxes) for example in training.examples)
        novelty = Novelty.fit(state.moments, min(labels, state.moments[-1, -1].item() / network.reuse))
    YoloDetector(network, settings, novelty).save(training.folder)
    spans = np.array_split(np.arange(state.step), min(CURVE_POINTS, state.step))
    curves = {name: [float(np.take(values, span).mean()) for span in spans] for name, values in state.losses.items()}
    curves = {name: values for name, values in curves.items() if any(values)}  # some heads lack a loss's term
    return History(hardware.describe(device), [int(span[-1] + 1) * options.batch for span in spans], curves)


def _step(network: Any, criterion: Any, optimizers: list[torch.optim.Optimizer], batch: Batch) -> dict[str, float]:
    with hardware.autocast(batch.inputs[0].device):
        predictions = network(*batch.inputs)
    loss, parts = criterion(_in_float32(predictions), batch.targets)
    if not loss.isfinite().all():
        raise AbsynthError("training diverged; lower `train.lr`")
    network.zero_grad()
    (loss.sum() / len(batch.inputs[0])).backward()
    torch.nn.utils.clip_grad_norm_(network.parameters(), 10, foreach=True)
    for optimizer in optimizers:
        optimizer.step()
    return {name: float(value) for name, value in parts.items()}


def _in_float32(value: Any) -> Any:
    if isinstance(value, tuple):
        return tuple(map(_in_float32, value))
    if isinstance(value, dict):
        return {key: _in_float32(item) for key, item in value.items()}
    return value.float() if isinstance(value, Tensor) else value
