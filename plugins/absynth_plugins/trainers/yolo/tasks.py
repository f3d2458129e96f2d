"""What the `yolo` trainer does for each task. The networks are imported only when they are used."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from absynth_dsl.plugin import Detector, History, Training
from absynth_plugins.trainers.yolo.model_names import RESNET, is_repository

if TYPE_CHECKING:
    from absynth_plugins.trainers.yolo import Yolo
    from absynth_plugins.trainers.yolo.export import Exportable

from absynth_plugins.trainers.yolo.model_names import BACKBONES

DETECTOR_FILE, CLASSIFIER_FILE = "network.json", "classifier.json"
CLASSIFIER_OPTIONS = "layers", "size", "patience"


class Detection:
    """Detection, or instance segmentation: they differ in the head and in the predictor."""

    takes_crops = False

    def __init__(self, name: str) -> None:
        self.name = name

    def unused_options(self, options: "Yolo") -> Sequence[str]:
        if options.lr == "auto":
            raise ValueError("`lr: auto` is for `task: classify`; give a number, or leave `lr` out")
        return ["images"] if options.second_stage else ["images", *CLASSIFIER_OPTIONS]

    def is_on_hub(self, model: str) -> bool:
        """Otherwise it is one of Ultralytics', or nothing."""
        return model in BACKBONES

    def fetch(self, options: "Yolo") -> None:
        from absynth_plugins.trainers.yolo import networks
        from absynth_plugins.trainers.yolo.classification import bodies

        if options.second_stage:
            bodies.pretrained("dinov2")
        networks.pretrained(options.model, 1, self.name)

    def train(self, options: "Yolo", training: Training) -> History:
        from absynth_plugins.trainers.yolo import second_stage
        from absynth_plugins.trainers.yolo.detection.training import train_detector

        return second_stage.train_both(options, training, train_detector)

    def load_network(self, folder: Path, device: str) -> "Exportable":
        from absynth_plugins.trainers.yolo.detection.storage import load_detector

        return load_detector(folder, self.name, device)

    def load(self, folder: Path, device: str) -> Detector:
        from absynth_plugins.trainers.yolo import second_stage

        return second_stage.after(self.load_network(folder, device).predict, folder, device)


class Classification:
    takes_crops = True

    def unused_options(self, options: "Yolo") -> Sequence[str]:
        return "crop", "scale", "pyramid", "second_stage"

    def is_on_hub(self, model: str) -> bool:
        return model in BACKBONES or bool(RESNET.fullmatch(model)) or is_repository(model)

    def fetch(self, options: "Yolo") -> None:
        from absynth_plugins.trainers.yolo.classification import bodies

        bodies.pretrained(options.model)

    def train(self, options: "Yolo", training: Training) -> History:
        from absynth_plugins.trainers.yolo.classification.training import train_classifier

        items = [(int(own.classes[0]), lambda rng, own=own: own.sample(rng).image) for own in training.examples]
        return train_classifier(options, training, items, len(training.classes))

    def load_network(self, folder: Path, device: str) -> "Exportable":
        from absynth_plugins.trainers.yolo.classification.classifier import Classifier

        return Classifier.load(folder, device)

    def load(self, folder: Path, device: str) -> Detector:
        return self.load_network(folder, device).predict


TASKS: dict[str, Detection | Classification] = {
    "detect": Detection("detect"),
    "segment": Detection("segment"),
    "classify": Classification(),
}


def saved_task(folder: Path) -> Detection | Classification:
    """The one place that tells a model's task from its files."""
    from absynth_plugins.trainers.yolo import saved

    if (folder / CLASSIFIER_FILE).exists():
        return TASKS["classify"]
    with saved.reading(folder):
        return TASKS["segment" if dict(json.loads((folder / DETECTOR_FILE).read_bytes())).get("masks") else "detect"]
