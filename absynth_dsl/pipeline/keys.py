"""What each stage is made from, as a digest. Files count by their content, so that a project can be moved. Neither
AbSynth's version nor a device counts."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any

from absynth_dsl.assets.cad_files import CadFiles
from absynth_dsl.assets.geometry import symmetry
from absynth_dsl.dataset.class_map import ClassMap
from absynth_dsl.dataset.formats.records import LabelledImage
from absynth_dsl.dataset.store import SceneFolder
from absynth_dsl.kinds import OnDevice, Plugin, Style
from absynth_dsl.kinds.registry import Configured
from absynth_dsl.model.card import model_folder
from absynth_dsl.pipeline import earlier
from absynth_dsl.spec.datasets import REAL, Imported
from absynth_dsl.spec.objects import Source
from absynth_dsl.spec.scene import Spec, Split
from absynth_dsl.system import files

RENDERING = 1  # raise it when earlier frames of the same split would be wrong, or unlike the new ones
IMPORTING = 1  # likewise, when the same dataset does
LABELLING = 2  # or the same frames give other labels to the exports and to training
PSEUDO_LABELLING = 1  # or the same teacher gives other labels
FIRST_METHOD = "absynth 0.1.0"  # what stands for `METHOD = 1` of a built-in plugin, as it did in the first runs


@dataclass(frozen=True)
class Key:
    current: str
    earlier: tuple[str, ...] = ()  # which earlier releases gave to the same inputs
    still_right: Callable[[], bool] | None = None  # whether what they made is what we would

    def accepts(self, stored: str | None) -> bool:
        return stored == self.current or (stored in self.earlier and (not self.still_right or self.still_right()))

    def if_only(self, still_right: Callable[[], bool]) -> "Key":
        return Key(self.current, self.earlier, still_right)

    def settled(self) -> "Key":
        """Without the question left open, so that it can go to a worker."""
        return Key(self.current, tuple(filter(self.accepts, self.earlier)))


class Keys:
    """For one run folder, since what it holds decides whether an earlier release's key still stands."""

    def __init__(self, spec: Spec, root: Path) -> None:
        self._spec = spec
        self._root = root
        self._contents = dict[Path, str]()
        self._mesh = cache(lambda model, colors=False: earlier.mesh_name(model, root, colors))

    @cached_property
    def frames(self) -> dict[str, str]:
        keys = {name: self._rendered(name, split) for name, split in self._spec.splits.items()}
        keys |= {name: self._imported(name, source) for name, source in self._spec.imported.items()}
        stored = {name: SceneFolder(self._root, name, 0).contents().frames_key for name in keys}
        return {name: stored[name] if key.accepts(stored[name]) else key.current for name, key in keys.items()}

    @cached_property
    def images(self) -> dict[str, str]:
        spec = self._spec
        style = [self.plugin(style) for style in self._spec.scene.style]
        return {
            name: files.digest(key, style, [self.plugin(step) for step in spec.augment(name) if step.plugin.bake])
            for name, key in self.frames.items()
        }

    def classes(self, stated: ClassMap, cluster: Configured[Plugin] | None) -> Key:
        ids = [list(self._spec.earlier.classes.items())] if self._spec.earlier else []
        return Key(files.digest(stated.to_json(), cluster and [self.plugin(cluster), self._parts()], *ids))

    def export(self, class_map: ClassMap) -> Key:
        """Of the dataset that every exporter is given."""
        labelled = self._labelled({name: self.images[name] for name in self._spec.split_names}, class_map)
        return _by_labelling([files.digest(1, labelled, self._parts(), *self._symmetries(), *self._keypoints())])

    def of_exporter(self, dataset: Key, exporter: Configured[Plugin]) -> Key:
        """The first method of a built-in one adds nothing, as when they were no plugins."""
        own = self.plugin(exporter)
        if own == [FIRST_METHOD, {"type": exporter.type}]:
            return dataset
        current = f"{dataset.current}-{files.digest(own)}"
        if (exporter.type, exporter.plugin.METHOD) == ("coco", 2) and not self._spec.scene.pose:
            return Key(current, (dataset.current, *dataset.settled().earlier))  # the first lacked only `pose`
        return Key(current)

    def model(self, class_map: ClassMap) -> Key:
        scene = self._spec.scene
        if not scene.train:
            return Key("", ("",))
        labelled = self._labelled({"train": self.frames["train"]}, class_map)
        plugins = [self.plugin(plugin) for plugin in (*scene.style, *scene.augment)]
        package, options = self.plugin(train := self._spec.earlier.train if self._spec.earlier else scene.train)
        plugins += self._by_content(train.plugin.shipped(line_drawings=bool(scene.style)))
        real = [self.frames[REAL], scene.real.share] if scene.real and scene.real.dataset else []
        # Until format 3, the key held the trainer's device.
        devices = (
            [{"device": name} for name in ("auto", "cpu", "cuda")] if isinstance(scene.train.plugin, OnDevice) else [{}]
        )
        choices = [options | own | then for then in ({}, scene.train.plugin.earlier_defaults()) for own in devices]
        return _by_labelling([files.digest(labelled, [*plugins, [package, own]], *real) for own in choices])

    def pseudo_labels(self, class_map: ClassMap) -> Key:
        real = self._spec.scene.real
        assert real
        inputs = [real.unlabelled, real.most_unlabelled, real.teacher and model_folder(real.teacher)]
        return Key(files.digest(PSEUDO_LABELLING, self.model(class_map).current, self._by_content(inputs)))

    def pose(self) -> Key:
        assert self._spec.scene.pose
        parts = list(self._spec.parts()), self._parts(), symmetry.METHOD, self._symmetries(), *self._keypoints()
        return Key(files.digest(self.plugin(self._spec.scene.pose), parts, self.frames["train"]))

    def _keypoints(self) -> list[Any]:
        return [[part, list(own.items())] for part, own in self._spec.keypoints().items()]

    def _symmetries(self) -> list[Any]:
        stated = self._spec.symmetry_axes()
        return [[part, [(axis.tolist(), order) for axis, order in axes]] for part, axes in stated.items()]

    def results(self, class_map: ClassMap) -> Key:
        model = self.pseudo_labels(class_map) if self._spec.unlabelled else self.model(class_map)
        export = self.export(class_map)
        if self._spec.scene.pose:
            return Key(files.digest(model.current, export.current, self.pose().current))
        before = tuple(files.digest(one, other) for one in model.earlier for other in export.earlier)
        return Key(files.digest(model.current, export.current), before)

    def plugin(self, plugin: Configured[Plugin]) -> list[Any]:
        reads = plugin.plugin.files() if isinstance(plugin.plugin, Style) else {}  # its default weights too
        return [_method(plugin), self._by_content(plugin.anywhere().as_yaml("python") | reads)]

    def _parts(self) -> list[str]:
        return [self._mesh(model) for model in self._spec.parts().values()]

    def _labelled(self, keys: Mapping[str, str], class_map: ClassMap) -> list[Any]:
        splits = [
            (key, (self._spec.splits.get(name) or self._spec.scene.splits[name]).scenes) for name, key in keys.items()
        ]
        return [splits, class_map.to_json(), self._spec.scene.labels.model_dump()]

    def _rendered(self, name: str, split: Split) -> Key:
        """More scenes, fewer passes or another class change no frame."""
        source = {"__all__": {"file", "unit", "class_name", "symmetry", "keypoints"}}
        unused: Any = {"scenes": True, "render": {"passes"}, "objects": source, "fixtures": source}
        unused["distractors"] = {"files": source}
        options = split.model_dump(exclude=unused)
        own_files = [options["layout"][key] for key, value in split.layout.plugin if isinstance(value, CadFiles)]
        for entry in own_files:
            del entry["file"], entry["unit"]
        for entry in (*options["objects"], *options["distractors"]["files"], *own_files):
            if entry.get("up", "z") is None:
                entry["up"] = "z"  # where a file's own is another, and matters, that is one of the corrections
        options = self._by_content(options)

        def meshes(entry: CadFiles) -> list[tuple[str, str]]:
            colors = isinstance(entry, Source) and "file" in entry.color.values and split.render.shading == "lit"
            return [(model.part, self._mesh(model, colors)) for model in entry.meshes]

        named = [meshes(entry) for entry in split.sources()]
        corrections = earlier.corrections(split)
        methods = [own for own in map(_method, (split.layout, split.camera.placement)) if own != FIRST_METHOD]
        current, *before = (  # until format 3, the key held the device
            files.digest(
                RENDERING,
                name,
                [named, options | {"render": options["render"] | {"device": device}}, *corrections, *methods],
            )
            for device in ("auto", "cpu", "gpu")
        )
        return Key(current, tuple(before))

    def _imported(self, name: str, source: Imported) -> Key:
        photos = [files.digest(self._by_content(_as_keyed(photo))) for photo in source.labelled.photos]
        key = files.digest(IMPORTING, [source.long_side_px, photos])
        if not source.deep:
            return Key(key)
        return Key(
            files.digest(key, "one rule for every depth"), (key,), partial(earlier.read_alike, source, self._root, name)
        )

    def _by_content(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {str(key): self._by_content(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self._by_content(item) for item in value]
        if isinstance(value, Path) or (isinstance(value, str) and os.path.isabs(value) and os.path.isfile(value)):  # noqa: PTH113, PTH117
            return self._content(Path(value))
        return value if isinstance(value, str | int | float | None) else repr(value)

    def _content(self, path: Path) -> str:
        if path not in self._contents:
            found = sorted({*path.rglob("[!.]*"), *files.walk(path)}) if path.is_dir() else [path]
            self._contents[path] = files.digest([files.file_digest(file) for file in found if file.is_file()])
        return self._contents[path]


def _method(plugin: Configured[Plugin]) -> str:
    if (method := vars(type(plugin.plugin)).get("METHOD")) is None:
        return plugin.package
    name = plugin.package.rpartition(" ")[0]
    return FIRST_METHOD if (name, method) == ("absynth", 1) else f"{name} method {method}"


def _as_keyed(photo: LabelledImage) -> dict[str, Any]:
    """These names are part of the keys of earlier runs."""
    names = "class_name", "bbox", "ignored", "segmentation", "part"
    rows = [{name: getattr(annotation, name) for name in names} for annotation in photo.annotations]
    return {"path": photo.path, "truths": rows, "size": photo.size}


def _by_labelling(keys: Sequence[str]) -> Key:
    """The keys as they were under the first `LABELLING`, which they did not hold."""
    return Key(files.digest(LABELLING, keys[0]), tuple(keys))
