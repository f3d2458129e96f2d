"""Some of the samples that a cascade's head learned from. They are replayed when it goes on learning, so that it
forgets nothing, and its old parts need not be rendered or described again."""

from pathlib import Path

import torch
from safetensors.torch import load_file, save

from absynth_dsl.plugin import CHANGED, Start, files
from absynth_plugins.trainers.yolo.cascade.fitting import NO_PART
from absynth_plugins.trainers.yolo.cascade.samples import Samples
from absynth_plugins.trainers.yolo.tasks import reading

FILE = "samples.safetensors"
MOST = 16_000  # of 2 kB each
_KEPT = "descriptors", "boxes", "classes", "overlaps", "windows"


def remember(samples: Samples, folder: Path) -> None:
    """Descriptors are kept as bytes, between each column's least and greatest value."""
    rows = torch.randperm(len(samples["classes"]), generator=torch.Generator().manual_seed(0))[:MOST]
    kept = {name: samples[name][rows] for name in _KEPT}
    low, high = (descriptors := kept["descriptors"].float()).aminmax(dim=0)
    step = (high - low).clamp(min=1e-6) / 255
    kept |= {"descriptors": ((descriptors - low) / step).round().byte(), "low": low, "step": step}
    files.write(folder / FILE, save(kept))


def recall(start: Start) -> list[Samples]:
    """Under the new classes. A part that is gone becomes a negative. A model may have none."""
    if not (start.folder / FILE).exists():
        return []
    with reading(start.folder):
        kept = load_file(start.folder / FILE)
        kept["descriptors"] = (kept["descriptors"] * kept["step"] + kept["low"]).half()
        classes = torch.tensor(start.classes)[kept["classes"]]
    rows = (classes != CHANGED) | (kept["overlaps"] <= NO_PART)
    kept |= {"classes": classes.clamp(min=0), "overlaps": kept["overlaps"] * (classes >= 0)}
    return [{name: kept[name][rows] for name in _KEPT}]
