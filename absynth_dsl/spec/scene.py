"""The scene file as a whole, and the spec that it resolves to."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal, TypeAlias

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, create_model, field_validator

from absynth_dsl import cad
from absynth_dsl.devices import CHOICES, Device
from absynth_dsl.job import Pass
from absynth_dsl.names import LONGEST_FOLDER, folder_names, spellings
from absynth_dsl.options import Section, added, option
from absynth_dsl.plugin import Augmentation, Clusterer, OnDevice, Style, Trainer
from absynth_dsl.plugin.kinds import StyleStack
from absynth_dsl.plugin.registry import AUGMENTATIONS, CLUSTERERS, STYLES, TRAINERS, Configured
from absynth_dsl.spec.appearance import Background, Lighting
from absynth_dsl.spec.camera import Camera
from absynth_dsl.spec.datasets import REAL, Imported, Real
from absynth_dsl.spec.layout import Layout
from absynth_dsl.spec.objects import CadFiles, Distractors, Objects, distinct_parts
from absynth_dsl.spec.variants import from_group

DEFAULT_SPLITS = {"train": {"scenes": 100, "views": 10}, "val": {"scenes": 10, "views": 2}}


class Render(Section):
    """How jobs become frames."""

    engine: Literal["fast", "kubric"] = option("fast", "Our rasteriser, or Kubric with Blender's Cycles.")
    shading: Literal["false_color", "lit"] = option("lit", "Colour from the normals alone, or materials under light.")
    passes: tuple[Pass, ...] = option(["rgb", "instance"], "What to store. `rgb` and `instance` always are.")
    samples: int = option(8, "Cycles' samples a pixel, for lit shading on Kubric.", ge=1, le=4096)
    device: Literal["auto", "cpu", "gpu"] = option("auto", "For Kubric; `auto` takes the GPUs if there are any.")


class Labels(Section):
    """What the exports and training count as a label."""

    boxes: Literal["visible", "amodal"] = option("visible", "Around what is seen, or with what is hidden as well.")
    min_visibility: float = option(0.1, "An instance with a smaller visible fraction has no label.", ge=0, le=1)
    min_pixels: int = added(10, "Nor has a rendered instance with fewer visible pixels.", ge=1)


class Setup(Section):
    """The sections that a split may override."""

    seed: int = option(0, "The same seed gives the same dataset.", ge=0)
    objects: Annotated[tuple[Objects, ...], AfterValidator(distinct_parts)] = Field(
        (),
        validate_default=False,
        min_length=1,
        description="The parts to detect. Only a scene of datasets needs none.",
    )
    distractors: Distractors = option({}, "Unlabelled objects.")
    layout: Layout = option({}, "How the objects lie.")
    camera: Camera = option({}, "The camera.")
    lighting: Lighting = option({}, "The light.")
    background: Background = option({}, "The floor.")
    render: Render = option({}, "The engine and its passes.")


class _Size(Section):
    scenes: int = option(10, "How many layouts.", ge=0, le=1_000_000)
    views: int = option(10, "How many views of each.", ge=1, le=10_000)


class Split(_Size, Setup):
    """A split with its overrides merged in."""

    def sources(self) -> list[CadFiles]:
        container = getattr(self.layout, "container", None)
        return [*self.objects, *self.distractors.files, *([container] if isinstance(container, CadFiles) else [])]


# An override is a fragment, so it is checked only once it is merged into a `Split`.
_overrides: dict[str, Any] = {name: (Any, option(None, f"Overrides `{name}`.")) for name in Setup.model_fields}
if TYPE_CHECKING:
    _Overrides = _Size
else:
    _Overrides = create_model("_Overrides", __base__=_Size, **_overrides)


class SplitEntry(_Overrides):
    """A part of the dataset."""

    dataset: Path | None = option(None, "Labelled pictures in place of renders: COCO, YOLO, BOP or class folders.")


def _as_folders(splits: dict[str, SplitEntry]) -> dict[str, SplitEntry]:
    for name, folder in zip(splits, folder_names([name[:LONGEST_FOLDER] for name in splits]), strict=True):
        if not name.startswith(folder):
            raise ValueError(f"'{name}' cannot be a folder on Windows, or differs from another only in case; rename it")
    return splits


SplitName: TypeAlias = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w-]{0,63}$")]


class Scene(Setup):
    """An AbSynth scene. Lengths are millimetres and angles degrees."""

    version: Literal[1] = Field(description="The version of the language.")
    extends: Path | None = option(None, "A scene file that this one changes.")
    splits: Annotated[dict[SplitName, SplitEntry], AfterValidator(_as_folders)] = option(
        DEFAULT_SPLITS, "By name. Training uses `train`, and scores the model on the others.", min_length=1
    )
    labels: Labels = option({}, "Boxes, and the visibility thresholds.")
    device: Device = option("auto", f"Where styles, clustering and training run their networks: {CHOICES}.")
    style: Annotated[
        tuple[Annotated[Configured[Style], from_group(STYLES)], ...],
        Field(max_length=3),
        BeforeValidator(lambda style: [style] if isinstance(style, dict) else style),
    ] = option([], "A line style, or up to three as channels; left out, images stay in colour.")
    augment: tuple[Annotated[Configured[Augmentation], from_group(AUGMENTATIONS)], ...] = option(
        [], "Applied in order, to the train split only."
    )
    cluster: Annotated[Configured[Clusterer], from_group(CLUSTERERS)] | None = option(
        None, "Merges parts that look alike into one class."
    )
    class_map: Path | None = option(None, "A `class_map.json` to follow, in place of `class` and `cluster`.")
    export: tuple[Literal["yolo", "yolo_segment", "yolo_classify", "coco", "bop"], ...] = option(
        ["yolo", "coco"], "The dataset's formats."
    )
    real: Real | None = option(None, "Labelled photographs to mix into training.")
    train: Annotated[Configured[Trainer], from_group(TRAINERS)] | None = option(
        None, "The trainer; left out, the run ends with the exports."
    )

    @field_validator("style", "augment", "cluster", "train")
    @classmethod
    def _on_the_device(cls, plugins: Any, info: ValidationInfo) -> Any:
        device = info.data.get("device", "auto")
        return (
            tuple(own.on(device) for own in plugins) if isinstance(plugins, tuple) else plugins and plugins.on(device)
        )

    @field_validator("augment")
    @classmethod
    def _has_style(cls, augment: tuple[Configured[Augmentation], ...], info: ValidationInfo) -> Any:
        for step in augment:
            if step.plugin.needs_style and info.data.get("style") == ():
                raise ValueError(f"{step.type} works on line drawings; add a `style`, or remove it")
        return augment

    @field_validator("train")
    @classmethod
    def _has_train_split(cls, train: Any, info: ValidationInfo) -> Any:
        if train and "splits" in info.data and not getattr(info.data["splits"].get("train"), "scenes", 0):
            raise ValueError("training needs a split named `train`, with at least one scene")
        return train

    @property
    def style_stack(self) -> StyleStack:
        return StyleStack(tuple(style.plugin for style in self.style))


@dataclass(frozen=True)
class Spec:
    """A scene after `extends` and `--set`, checked, with each split resolved."""

    name: str
    scene: Scene
    splits: dict[str, Split]  # those that are rendered
    imported: dict[str, Imported]  # those that are read, and the pictures of `real`

    @property
    def split_names(self) -> list[str]:
        return [name for name in self.scene.splits if name in self.splits or name in self.imported]

    @property
    def long_side_px(self) -> int:
        """Of the training views."""
        rendered = self.splits.get("train")
        return max(rendered.camera.resolution) if rendered else self.imported["train"].long_side_px

    @property
    def device(self) -> str:
        """Which the model is scored on: that of its training."""
        trainer = self.scene.train and self.scene.train.plugin
        return trainer.device if isinstance(trainer, OnDevice) else "cpu" if self.scene.device == "cpu" else "auto"

    def class_by_part(self) -> dict[str, str]:
        """Before any clustering. In a scene with no CAD file, the datasets' classes stand for the parts."""
        named = {model.part: entry.class_name or model.part for entry in self.objects() for model in entry.models}
        if not named:
            for source in self.imported.values():
                known = spellings(source.labelled.names, named)
                named |= {name: name for name in source.labelled.names if name not in known}
        return named

    def label_names(self) -> list[str]:
        """The datasets' classes, as they spell them."""
        return sorted({name for source in self.imported.values() for name in source.labelled.names})

    def parts(self) -> dict[str, cad.Model]:
        """The labelled parts of all splits, in the order of their entries."""
        return {model.part: model for entry in self.objects() for model in entry.models}

    def objects(self) -> tuple[Objects, ...]:
        return tuple(entry for split in self.splits.values() for entry in split.objects)

    def augment(self, split: str) -> tuple[Configured[Augmentation], ...]:
        return self.scene.augment if split in ("train", REAL) else ()
