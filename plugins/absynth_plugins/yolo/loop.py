"""The training loop. Ultralytics' own allows neither `channels_last` nor bfloat16 on a CPU, pads with grey, and
cannot draw an image afresh."""

import io
import math
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from absynth_dsl import files
from absynth_dsl.plugin import AbsynthError, History, Training
from absynth_plugins.yolo import hardware, library, networks
from absynth_plugins.yolo.batches import Batch, Batches
from absynth_plugins.yolo.detector import Settings, YoloDetector
from absynth_plugins.yolo.optimizer import make_optimizers

if TYPE_CHECKING:
    from absynth_plugins.yolo import Yolo

DEFAULT_EPOCHS = 10
SECONDS_BETWEEN_CHECKPOINTS = 60
WARM_UP = 0.06  # of the schedule
CURVE_POINTS = 60
CLASS_GAIN = 1.5  # three times Ultralytics': parts are easier to find than to tell apart


@dataclass
class State:
    step: int = 0
    seconds: float = 0
    losses: dict[str, list[float]] = field(default_factory=dict)  # of every step


def train(options: "Yolo", training: Training) -> History:
    device = hardware.device(options.device)
    hardware.keep_freed_memory()
    torch.manual_seed(training.seed % 2**63)
    network: Any
    network, architecture = networks.pretrained(options.model, len(training.classes))
    network.to(device, memory_format=torch.channels_last).train()
    pretrained = "backbone." if isinstance(architecture, str) or networks.is_blank(options.model) else ""
    # Some of Ultralytics' losses change from epoch to epoch. They see our schedule as 100 of them.
    network.args = library.get_cfg(overrides={"epochs": 100, "cls": CLASS_GAIN})
    criterion, optimizers = network.init_criterion(), make_optimizers(network, options.lr, pretrained)

    checkpoint, learners = training.scratch / "checkpoint.pt", [network, *optimizers]
    state = _restore(checkpoint, learners) if checkpoint.exists() else State()

    epochs = options.epochs or (math.inf if options.minutes else DEFAULT_EPOCHS)
    steps, budget = epochs * len(training.examples) / options.batch, 60 * (options.minutes or math.inf)
    started, saved_at = time.monotonic() - state.seconds, state.seconds
    with ThreadPoolExecutor(min(8, torch.get_num_threads())) as threads:
        batches = Batches(options, training, network, threads).starting_at(state.step)
        while (done := max(state.step / steps, state.seconds / budget)) < 1:
            for group in (group for optimizer in optimizers for group in optimizer.param_groups):
                group["lr"] = group["peak"] * _schedule(done)
            while getattr(criterion, "updates", 100) < int(100 * done):
                criterion.update()
            for name, value in _step(network, criterion, optimizers, next(batches)).items():
                state.losses.setdefault(name, []).append(value)
            state.step, state.seconds = state.step + 1, time.monotonic() - started
            expected = max(state.step, math.ceil(min(steps, state.step * budget / state.seconds)))
            training.report(state.step * options.batch, expected * options.batch)
            if state.seconds - saved_at > SECONDS_BETWEEN_CHECKPOINTS:
                saved_at = state.seconds
                _save(checkpoint, learners, state)

    scales = [options.scale * factor for factor in options.pyramid or getattr(network, "pyramid", [1])]
    settings = Settings(architecture, len(training.classes), options.crop, scales, training.line_drawings)
    YoloDetector(network, settings).save(training.folder)
    spans = np.array_split(np.arange(state.step), min(CURVE_POINTS, state.step))
    curves = {name: [float(np.take(values, span).mean()) for span in spans] for name, values in state.losses.items()}
    return History(hardware.describe(device), [int(span[-1] + 1) * options.batch for span in spans], curves)


def _save(path: Path, learners: list[Any], state: State) -> None:
    content = io.BytesIO()  # torch reports a full disk as an obscure RuntimeError
    torch.save([asdict(state), *(learner.state_dict() for learner in learners)], content)
    files.write(path, content.getvalue())


def _restore(path: Path, learners: list[Any]) -> State:
    state, *saved = torch.load(path, "cpu", weights_only=True)
    for learner, own in zip(learners, saved, strict=True):
        learner.load_state_dict(own)
    return State(**state)


def _schedule(done: float) -> float:
    return min(0.02 + done / WARM_UP, 1, 0.01 + (1 - done) / 0.7)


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
    if isinstance(value, dict):
        return {key: _in_float32(item) for key, item in value.items()}
    return value.float() if isinstance(value, Tensor) else value
