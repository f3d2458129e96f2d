"""What the `yolo` trainer does for each task. The networks are imported only when they are used."""

import json
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError

from absynth_dsl.plugin import Detector, History, Training, as_damage
from absynth_plugins.trainers.yolo.model_names import BACKBONES, CASCADE, RESNET, is_repository

if TYPE_CHECKING:
    from absynth_plugins.trainers.yolo import Yolo

DETECTOR_FILE, CLASSIFIER_FILE, CASCADE_FILE = "network.json", "classifier.json", "cascade.json"
SECOND_STAGE = "second_stage"  # its folder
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
        return model in (CASCADE, *BACKBONES)

    def fetch(self, options: "Yolo") -> None:
        from absynth_plugins.trainers.yolo import networks
        from absynth_plugins.trainers.yolo.classification import bodies

        if options.second_stage:
            bodies.pretrained("dinov2")
        if options.model == CASCADE:
            from absynth_plugins.trainers.yolo.cascade.pretrained import Networks

            Networks()
        else:
            networks.pretrained(options.model, 1, self.name)

    def train(self, options: "Yolo", training: Training) -> History:
        from absynth_plugins.trainers.yolo import second_stage
        from absynth_plugins.trainers.yolo.cascade.training import train_cascade
        from absynth_plugins.trainers.yolo.detection.training import train_detector

        return second_stage.train_both(options, training, train_cascade if options.model == CASCADE else train_detector)

    def load_network(self, folder: Path, device: str) -> Any:
        from absynth_plugins.trainers.yolo.detection.storage import load_detector

        return load_detector(folder, self.name, device)

    def load(self, folder: Path, device: str) -> Detector:
        detector = self._first_stage(folder, device)
        if not (folder / SECOND_STAGE).exists():
            return detector
        from absynth_plugins.trainers.yolo import second_stage

        return second_stage.after(detector, folder, device)

    def _first_stage(self, folder: Path, device: str) -> Detector:
        return self.load_network(folder, device).predict


class SavedCascade(Detection):
    def load_network(self, folder: Path, device: str) -> Any:
        from absynth_plugins.trainers.yolo.cascade.graphs import Trained

        return Trained.load(folder, device)

    def _first_stage(self, folder: Path, device: str) -> Detector:
        from absynth_plugins.trainers.yolo.cascade.storage import load_cascade

        return load_cascade(folder, device)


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

    def load_network(self, folder: Path, device: str) -> Any:
        from absynth_plugins.trainers.yolo.classification.classifier import Classifier

        return Classifier.load(folder, device)

    def load(self, folder: Path, device: str) -> Detector:
        return self.load_network(folder, device).predict


TASKS: dict[str, Detection | Classification] = {
    "detect": Detection("detect"),
    "segment": Detection("segment"),
    "classify": Classification(),
}


def reading(folder: Path) -> AbstractContextManager[None]:
    causes = OSError, TypeError, LookupError, ValueError, RuntimeError, SafetensorError
    return as_damage(f"the model in {folder}", *causes)


def saved_task(folder: Path) -> Detection | Classification:
    """The one place that tells a model's task from its files."""
    if (folder / CASCADE_FILE).exists():
        return SavedCascade(CASCADE)
    if (folder / CLASSIFIER_FILE).exists():
        return TASKS["classify"]
    with reading(folder):
        return TASKS["segment" if dict(json.loads((folder / DETECTOR_FILE).read_bytes())).get("masks") else "detect"]
