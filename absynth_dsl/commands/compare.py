"""Variants of a scene, each trained and scored on the same photographs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import yaml

from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.dataset.formats.read import read_labelled
from absynth_dsl.errors import AbsynthError
from absynth_dsl.model.evaluate import Evaluation, check_dataset, evaluate
from absynth_dsl.pipeline.context import Context
from absynth_dsl.pipeline.folder import locked
from absynth_dsl.pipeline.run import run_stages
from absynth_dsl.progress import Progress
from absynth_dsl.spec.scene import Spec
from absynth_dsl.system import files


@dataclass(frozen=True)
class Variant:
    settings: tuple[str, ...]
    folder: Path
    evaluation: Evaluation


def combinations(vary: Sequence[str]) -> list[tuple[str, ...]]:
    """The settings of each variant. The values of a `key.path=a,b` are the items of a YAML list."""
    axes = []
    for axis in vary:
        key, _, values = axis.partition("=")
        try:
            items = yaml.compose(text := f"[{values}]", yaml.BaseLoader)
        except yaml.YAMLError:
            items = None
        if not items or not items.value:
            raise AbsynthError(f"--vary {axis}: expected key.path=a,b, where each value is YAML")
        axes.append([f"{key}={text[item.start_mark.index : item.end_mark.index]}" for item in items.value])
    return list(product(*axes))


def compare_variants(
    specs: Mapping[tuple[str, ...], Spec], real: Path, root: Path, workers: int | None, progress: Progress
) -> list[Variant]:
    for settings, spec in specs.items():  # all that can be known now, before hours of training
        if (task := spec.task) is None:
            raise AbsynthError(f"with {' '.join(settings)}, the scene has no `train`, so there is nothing to compare")
        classes = ClassIndex(spec.stated_classes(), spec.class_by_part())
        check_dataset(read_labelled(real, spec.scene.labels.boxes), classes, task, Progress().note)
    variants: list[Variant] = []
    for settings, spec in specs.items():
        progress.note(f"Variant {len(variants) + 1} of {len(specs)}: {' '.join(settings)}")
        readable = re.sub(r"[^\w.=]+", "-", "_".join(settings))[:80].strip("-")
        folder = root / f"{readable}-{files.digest(settings)[:6]}"
        if variants and not folder.exists():
            with locked(folder):  # the frames that the variant shares with the last need no rendering
                files.link_tree(variants[-1].folder / "frames", folder / "frames")
        run_stages(Context(spec, folder, progress, workers))
        variants.append(Variant(settings, folder, evaluate(folder, real, device=spec.device, progress=progress)))
    return variants
