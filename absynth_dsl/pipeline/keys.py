"""What each stage is made from, as a digest. Files count by their content, so that a project can be moved."""

import os
from collections.abc import Mapping
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from absynth_dsl import files
from absynth_dsl.dataset.class_map import ClassMap
from absynth_dsl.plugin import Plugin, Style
from absynth_dsl.plugin.registry import Configured
from absynth_dsl.spec.datasets import REAL, Imported
from absynth_dsl.spec.scene import Spec, Split

RENDERING = 1  # raise it when earlier frames of the same split would be wrong, or unlike the new ones
IMPORTING = 1  # likewise, when the same dataset does
EXPORTING = 1  # or the same frames give other exports


class Keys:
    def __init__(self, spec: Spec) -> None:
        self._spec, self._contents = spec, dict[Path, str]()
        self.frames = {name: files.digest(RENDERING, name, self._split(split)) for name, split in spec.splits.items()}
        self.frames |= {name: files.digest(IMPORTING, self._pictures(source)) for name, source in spec.imported.items()}

    @cached_property
    def images(self) -> dict[str, str]:
        spec, style = self._spec, [self.plugin(style) for style in self._spec.scene.style]
        return {
            name: files.digest(key, style, [self.plugin(step) for step in spec.augment(name) if step.plugin.bake])
            for name, key in self.frames.items()
        }

    def export(self, class_map: ClassMap) -> str:
        return files.digest(
            EXPORTING,
            self._labelled({name: self.images[name] for name in self._spec.split_names}, class_map),
            [model.mesh_name for model in self._spec.parts().values()],
        )

    def model(self, class_map: ClassMap) -> str:
        scene = self._spec.scene
        plugins = [self.plugin(plugin) for plugin in (*scene.style, *scene.augment, scene.train) if plugin]
        real = [self.frames[REAL], scene.real.share] if scene.real else []
        return files.digest(self._labelled({"train": self.frames["train"]}, class_map), plugins, *real)

    def plugin(self, plugin: Configured[Plugin]) -> list[Any]:
        reads = plugin.plugin.files() if isinstance(plugin.plugin, Style) else {}  # its default weights too
        return [plugin.package, self._by_content(plugin.as_yaml("python") | reads)]

    def _labelled(self, keys: Mapping[str, str], class_map: ClassMap) -> list[Any]:
        splits = [(key, self._spec.scene.splits[name].scenes) for name, key in keys.items()]
        return [splits, class_map.to_json(), self._spec.scene.labels.model_dump()]

    def _split(self, split: Split) -> list[Any]:
        """More scenes, fewer passes or another class change no frame."""
        source = {"__all__": {"file", "unit", "class_name"}}
        unused: Any = {"scenes": True, "render": {"passes"}, "objects": source, "distractors": {"files": source}}
        unused |= {"layout": {"container": {"file", "unit"}}}
        meshes = [[(model.part, model.mesh_name) for model in entry.models] for entry in split.sources()]
        return [meshes, self._by_content(split.model_dump(exclude=unused))]

    def _pictures(self, source: Imported) -> list[Any]:
        return [source.long_side_px, [files.digest(self._by_content(asdict(p))) for p in source.labelled.photos]]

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
            found = sorted(path.rglob("[!.]*")) if path.is_dir() else [path]
            self._contents[path] = files.digest([files.file_digest(file) for file in found if file.is_file()])
        return self._contents[path]
