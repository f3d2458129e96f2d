"""What each stage is made from, as a digest. Files count by their content, so that a project can be moved."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from absynth_dsl import files
from absynth_dsl.dataset.class_map import ClassMap
from absynth_dsl.plugin import Plugin
from absynth_dsl.plugin.registry import Configured
from absynth_dsl.spec.scene import Spec, Split

RENDERING = 1  # raise it when the same split gives other frames
EXPORTING = 1  # likewise, when the same frames give other exports


class Keys:
    def __init__(self, spec: Spec) -> None:
        self._spec, self._contents = spec, dict[Path, str]()
        self.frames = {name: files.digest(RENDERING, name, self._split(split)) for name, split in spec.splits.items()}
        style = [self.plugin(style) for style in spec.scene.style]
        self.images = {
            name: files.digest(key, style, [self.plugin(step) for step in spec.augment(name) if step.plugin.bake])
            for name, key in self.frames.items()
        }

    def export(self, class_map: ClassMap) -> str:
        return files.digest(
            EXPORTING,
            self._labelled(self.images, class_map),
            [model.mesh_name for model in self._spec.parts().values()],
        )

    def model(self, class_map: ClassMap) -> str:
        scene = self._spec.scene
        plugins = [self.plugin(plugin) for plugin in (*scene.style, *scene.augment, scene.train) if plugin]
        return files.digest(self._labelled({"train": self.frames["train"]}, class_map), plugins)

    def plugin(self, plugin: Configured[Plugin]) -> list[Any]:
        return [plugin.package, self._by_content(plugin.as_yaml("python"))]

    def _labelled(self, keys: Mapping[str, str], class_map: ClassMap) -> list[Any]:
        splits = [(key, self._spec.splits[name].scenes) for name, key in keys.items()]
        return [splits, class_map.to_json(), self._spec.scene.labels.model_dump()]

    def _split(self, split: Split) -> list[Any]:
        """More scenes, fewer passes or another class change no frame."""
        source = {"__all__": {"file", "unit", "class_name"}}
        unused: Any = {"scenes": True, "render": {"passes"}, "objects": source, "distractors": {"files": source}}
        unused |= {"layout": {"container": {"file", "unit"}}}
        meshes = [[(model.part, model.mesh_name) for model in entry.models] for entry in split.sources()]
        return [meshes, self._by_content(split.model_dump(exclude=unused))]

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
