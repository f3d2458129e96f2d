"""A detector's files: safetensors, beside `network.json`."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

import torch

from absynth_dsl.plugin import files, host
from absynth_plugins.nn.device import choose
from absynth_plugins.trainers.yolo import networks, saved
from absynth_plugins.trainers.yolo.detection.inference import BoxPredictor, MaskPredictor
from absynth_plugins.trainers.yolo.detection.ood import Inliers
from absynth_plugins.trainers.yolo.detection.settings import Settings
from absynth_plugins.trainers.yolo.tasks import DETECTOR_FILE

PREDICTORS: dict[str, type[BoxPredictor]] = {"detect": BoxPredictor, "segment": MaskPredictor}


def save_detector(predictor: BoxPredictor, folder: Path) -> None:
    saved.write_weights(predictor.network, folder)
    files.write(
        folder / DETECTOR_FILE, json.dumps(asdict(predictor.settings) | {"masks": "masks" in predictor.outputs})
    )
    if predictor.inliers:
        predictor.inliers.save(folder)


def load_detector(folder: Path, task: str, device: str) -> BoxPredictor:
    host.keep_freed_memory()
    with saved.reading(folder):
        stated = json.loads((folder / DETECTOR_FILE).read_bytes())
        settings = Settings(**{key: value for key, value in stated.items() if key != "masks"})
        network: Any = networks.build(settings.architecture, settings.classes, task)
        saved.read_weights(network, folder)
        inliers = Inliers.load(folder)
    return PREDICTORS[task](network.to(choose(device), memory_format=torch.channels_last).eval(), settings, inliers)
