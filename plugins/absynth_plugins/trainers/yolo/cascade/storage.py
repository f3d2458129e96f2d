"""A cascade's files: its weights as safetensors, and the int8 graphs that a processor runs."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from absynth_dsl.plugin import Detector, devices, files
from absynth_plugins.nn.runtime import load_graph
from absynth_plugins.trainers.yolo.cascade.search import Cascade
from absynth_plugins.trainers.yolo.tasks import CASCADE_FILE, reading

GRAPHS = "proposer.onnx", "refiner.onnx", "head.onnx"


@dataclass(frozen=True)
class Settings:
    classes: int
    masks: bool
    factors: tuple[float, ...]  # on the training views' size, for the proposals
    line_drawings: bool
    true_size: bool = False

    def write(self, folder: Path) -> None:
        files.write(folder / CASCADE_FILE, json.dumps(asdict(self)))

    @classmethod
    def read(cls, folder: Path) -> "Settings":
        return cls(**json.loads((folder / CASCADE_FILE).read_bytes()))


def load_cascade(folder: Path, device: str) -> Detector:
    """`auto` is the processor: that is real time, and to look for a GPU alone would take seconds."""
    with reading(folder):
        settings = Settings.read(folder)
        if devices.names_gpu(device):
            from absynth_plugins.trainers.yolo.cascade.graphs import Trained

            graphs = Trained.load(folder, device).in_torch()
        else:
            graphs = [load_graph(folder / name) for name in GRAPHS]
    propose, describe, decide = graphs
    cascade = Cascade(propose, describe, decide, settings.factors)
    # A drawing's lines are as wide at every scale, so its crops must come from their own level, as in tiles they do.
    return cascade.__call__ if settings.line_drawings else cascade
