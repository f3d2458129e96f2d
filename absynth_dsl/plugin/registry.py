"""The installed plugins, found by their entry points and imported only when asked for."""

import inspect
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Generic, TypeVar

from absynth_dsl.errors import AbsynthError, suggestion
from absynth_dsl.plugin.kinds import Augmentation, Clusterer, OnDevice, Plugin, Style, placed
from absynth_dsl.plugin.training import Trainer

P = TypeVar("P", bound=Plugin, covariant=True)


@dataclass(frozen=True)
class Group(Generic[P]):
    name: str
    base: type[P]

    def installed(self) -> dict[str, list[EntryPoint]]:
        return _installed(f"absynth.{self.name}")

    def package(self, name: str) -> str:
        """Where the plugin comes from, with the version."""
        points = self.installed()[name]
        return " and ".join(f"{point.dist.name} {point.dist.version}" for point in points if point.dist)

    def load(self, name: str) -> type[P]:
        if name not in self.installed():
            raise AbsynthError(f"'{name}' is not among the installed {self.name}; {suggestion(name, self.installed())}")
        point, *rivals = self.installed()[name]
        if rivals:
            raise AbsynthError(f"the plugin '{name}' is provided by {self.package(name)}; uninstall one")
        try:
            plugin = point.load()
            self.check(plugin)
        except Exception as error:
            raise AbsynthError(f"the plugin '{name}' of {self.package(name)} is broken: {error}") from error
        return plugin

    def check(self, plugin: Any) -> None:
        if not (inspect.isclass(plugin) and issubclass(plugin, self.base)):
            raise TypeError(f"it is no subclass of {self.base.__name__}")
        if inspect.isabstract(plugin):
            raise TypeError(f"it does not define {', '.join(sorted(plugin.__abstractmethods__))}")
        if "type" in plugin.model_fields:
            raise TypeError("`type` selects the plugin, so no option can have that name")
        plugin.model_rebuild()


@cache
def _installed(group: str) -> dict[str, list[EntryPoint]]:
    found: dict[str, list[EntryPoint]] = {}
    for point in sorted(entry_points(group=group), key=lambda point: (point.name, point.value)):
        found.setdefault(point.name, []).append(point)
    return found


@dataclass(frozen=True)
class Configured(Generic[P]):
    """A plugin with its options, under the name that the scene calls it by."""

    type: str
    package: str
    plugin: P

    def as_yaml(self, mode: str = "json") -> dict[str, Any]:
        return {"type": self.type} | self.plugin.model_dump(mode=mode, by_alias=True)

    def on(self, device: str) -> "Configured[P]":
        return replace(self, plugin=placed(self.plugin, device))

    def anywhere(self) -> "Configured[P]":
        """Without its device, which makes no difference to its result."""
        if not isinstance(self.plugin, OnDevice):
            return self
        return replace(self, plugin=self.plugin.model_copy(update={"device": "auto"}))


def configure(group: Group[P], settings: dict[str, Any]) -> Configured[P]:
    options = dict(settings)
    name = options.pop("type")
    return Configured(name, group.package(name), group.load(name).model_validate(options))


STYLES = Group("styles", Style)  # type: ignore[type-abstract]
AUGMENTATIONS = Group("augmentations", Augmentation)  # type: ignore[type-abstract]
CLUSTERERS = Group("clusterers", Clusterer)  # type: ignore[type-abstract]
TRAINERS = Group("trainers", Trainer)  # type: ignore[type-abstract]
GROUPS: tuple[Group[Plugin], ...] = (STYLES, AUGMENTATIONS, CLUSTERERS, TRAINERS)
