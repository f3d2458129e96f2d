"""The scene file as a whole, and the spec that it resolves to."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    PlainSerializer,
    ValidationInfo,
    create_model,
    field_validator,
)

from absynth_dsl.assets import cad
from absynth_dsl.assets.cad_files import CadFiles
from absynth_dsl.core import Array, Pass
from absynth_dsl.core.devices import CHOICES, Device
from absynth_dsl.core.job import Vector
from absynth_dsl.core.names import LONGEST_FOLDER, folder_names, spellings
from absynth_dsl.core.options import Section, added, option
from absynth_dsl.dataset import class_map
from absynth_dsl.dataset.class_map import ClassMap
from absynth_dsl.dataset.label_rule import Labels
from absynth_dsl.dataset.styling import Styling
from absynth_dsl.kinds import (
    Augmentation,
    Clusterer,
    Exporter,
    Layout,
    ListedLayout,
    OnDevice,
    PoseEstimator,
    Style,
    StyleStack,
    Trainer,
)
from absynth_dsl.kinds.registry import (
    AUGMENTATIONS,
    CLUSTERERS,
    EXPORTERS,
    LAYOUTS,
    POSE_ESTIMATORS,
    STYLES,
    TRAINERS,
    Configured,
    configure,
)
from absynth_dsl.spec.appearance import SHINY, Background, Lighting, Look
from absynth_dsl.spec.camera import Camera, Video
from absynth_dsl.spec.datasets import REAL, Imported, Real
from absynth_dsl.spec.objects import Distractors, Fixture, Objects, distinct_parts

if TYPE_CHECKING:
    from absynth_dsl.tasks.base import Task

DEFAULT_SPLITS = {"train": {"scenes": 100, "views": 10}, "val": {"scenes": 10, "views": 2}}


class Render(Section):
    """How jobs become frames."""

    engine: Literal["fast", "kubric"] = option("fast", "Our rasteriser, or Kubric with Blender's Cycles.")
    shading: Literal["false_color", "lit"] = option("lit", "Colour from the normals alone, or materials under light.")
    passes: tuple[Pass, ...] = option(["rgb", "instance"], "What to store. `rgb` and `instance` always are.")
    samples: int = option(8, "Cycles' samples a pixel, for lit shading on Kubric.", ge=1, le=4096)
    device: Literal["auto", "cpu", "gpu"] = option("auto", "For Kubric; `auto` takes the GPUs if there are any.")
    reflections: bool | None = added(
        None,
        "Whether the fast engine shows things in each other. Left out: if a container or a fixture states its "
        f"`material`, or a part's is one of {', '.join(SHINY)}.",
    )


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
    fixtures: tuple[Fixture, ...] = added([], "Unlabelled CAD at stated poses.", max_length=100)
    layout: Annotated[Configured[Layout | ListedLayout], LAYOUTS] = option({}, "How the objects lie.")
    camera: Camera = option({}, "The camera.")
    video: Video | None = added(None, "Makes each scene a video.")
    lighting: Lighting = option({}, "The light.")
    background: Background = option({}, "The floor.")
    render: Render = option({}, "The engine and its passes.")


class _Size(Section):
    scenes: int = option(10, "How many layouts.", ge=0, le=1_000_000)
    views: int = option(10, "How many views of each.", ge=1, le=10_000)


class Split(_Size, Setup):
    """A split with its overrides merged in."""

    emphasis: dict[str, float] = added({}, "Factors on some parts' `weight`, which `train.from` sets.")

    @property
    def seconds(self) -> float:
        """Of a video, with the frame before it and the one after."""
        return (self.views + 1) / self.video.fps if self.video else 0

    def sources(self) -> list[CadFiles]:
        return [*self.objects, *self.distractors.files, *self.layout.plugin.sources(), *self.fixtures]

    def has_reflections(self) -> bool:
        if self.render.reflections is not None:
            return self.render.reflections
        around = {name for entry in self.fixtures for look in entry.looks() for name in look.material.values}
        parts = {name for entry in self.objects for look in entry.looks() for name in look.material.values}
        walls = any(isinstance(value, Look) and value.material for _, value in self.layout.plugin)
        return bool(walls or around - {"random"} or parts.intersection(SHINY))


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


def _by_name(exporter: Configured[Exporter]) -> Any:
    return exporter.as_yaml() if exporter.plugin.model_fields_set else exporter.type


SplitName = Annotated[str, Field(pattern=r"^[A-Za-z0-9][\w-]{0,63}$")]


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
        tuple[Annotated[Configured[Style], STYLES], ...],
        Field(max_length=3),
        BeforeValidator(lambda style: [style] if isinstance(style, dict) else style),
    ] = option([], "A line style, or up to three as channels; left out, images stay in colour.")
    augment: tuple[Annotated[Configured[Augmentation], AUGMENTATIONS], ...] = option(
        [], "Applied in order, to the train split only."
    )
    cluster: Annotated[Configured[Clusterer], CLUSTERERS] | None = option(
        None, "Merges parts that look alike into one class."
    )
    class_map: Path | None = option(None, "A `class_map.json` to follow, in place of `class` and `cluster`.")
    export: tuple[Annotated[Configured[Exporter], EXPORTERS, PlainSerializer(_by_name)], ...] = option(
        ["yolo", "coco"], "The dataset's formats, each a name or a mapping with `type` and options."
    )
    real: Real | None = option(None, "Photographs to learn from, with labels or without.")
    train: Annotated[Configured[Trainer], TRAINERS] | None = option(
        None, "The trainer; left out, the run ends with the exports."
    )
    pose: Annotated[Configured[PoseEstimator], POSE_ESTIMATORS] | None = option(
        None, "Gives each detection a 6D pose. It can be added to a finished run."
    )

    @field_validator("style", "augment", "cluster", "train", "pose")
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
class Earlier:
    """The model of `train.from`."""

    folder: Path
    classes: dict[str, tuple[str, ...]]
    new: tuple[str, ...]  # the scene's parts that it does not know
    train: Configured[Trainer]  # as it goes on from there


@dataclass(frozen=True)
class Spec:
    """A scene after `extends` and `--set`, checked, with each split resolved."""

    name: str
    scene: Scene
    splits: dict[str, Split]  # those that are rendered
    imported: dict[str, Imported]  # those that are read, and the pictures of `real`
    earlier: Earlier | None = None

    @property
    def split_names(self) -> list[str]:
        return [name for name in self.scene.splits if name in self.splits or name in self.imported]

    @property
    def long_side_px(self) -> int:
        """Of the training views."""
        rendered = self.splits.get("train")
        return max(rendered.camera.resolution) if rendered else self.imported["train"].long_side_px

    @property
    def unlabelled(self) -> Path | None:
        return self.scene.real.unlabelled if self.scene.real and self.scene.train else None

    @property
    def task(self) -> "Task | None":
        if not self.scene.train:
            return None
        from absynth_dsl.tasks import task_of  # a scene that trains nothing is validated without OpenCV

        return task_of(self.scene.train.plugin.goal())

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

    def stated_classes(self) -> ClassMap:
        """Before any clustering."""
        if self.scene.class_map:
            return class_map.read(self.scene.class_map, self.class_by_part())
        if cluster := self.scene.cluster:  # for its errors
            class_map.from_classes(self.class_by_part(), (), cluster.plugin.apart, cluster.plugin.together)
        return class_map.from_classes(self.class_by_part())

    def parts(self) -> dict[str, cad.CadPart]:
        """The labelled parts of all splits, in the order of their entries."""
        return {model.part: model for entry in self.objects() for model in entry.models}

    def shapes(self) -> dict[str, str]:
        """For each part, what changes with its shape, but not with the release that reads its file."""
        return {
            part: f"{own.triangles} {[float(f'{side:.4g}') for side in own.size_mm]}"
            for part, own in self.parts().items()
        }

    def keypoints(self) -> dict[str, dict[str, Vector]]:
        """Of the parts that have any."""
        return {model.part: entry.keypoints for entry in self.objects() if entry.keypoints for model in entry.models}

    def symmetry_axes(self) -> dict[str, list[tuple[Array, int]]]:
        """Of the parts whose symmetry is stated."""
        stated = ((entry.symmetry, entry.models) for entry in self.objects() if entry.symmetry is not None)
        return {model.part: [axis.generator() for axis in axes] for axes, models in stated for model in models}

    def objects(self) -> tuple[Objects, ...]:
        return tuple(entry for split in self.splits.values() for entry in split.objects)

    def augment(self, split: str) -> tuple[Configured[Augmentation], ...]:
        return self.scene.augment if split in ("train", REAL) else ()

    def styling(self, split: str) -> Styling:
        return Styling(self.scene.style_stack, [step.plugin for step in self.augment(split)])

    def exporters(self) -> dict[str, Configured[Exporter]]:
        """By name. The `semantic` pass is one too."""
        semantic = any("semantic" in split.render.passes for split in self.splits.values())
        implied = [configure(EXPORTERS, "semantic")] if semantic else []
        return {own.type: own for own in (*self.scene.export, *implied)}

    def pose_exports(self) -> list[tuple[str, str]]:
        """Each export that needs poses, with the name of its format."""
        return [(own.type, type(own.plugin).__name__) for own in self.scene.export if own.plugin.needs_poses]
