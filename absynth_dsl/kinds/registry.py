"""The installed plugins, found by their entry points and imported only when asked for."""

import inspect
from dataclasses import dataclass, replace
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pydantic import GetCoreSchemaHandler, GetJsonSchemaHandler
from pydantic_core import CoreSchema, core_schema

from absynth_dsl.core.variants import DEFAULT_TYPES
from absynth_dsl.errors import AbsynthError, suggestion
from absynth_dsl.kinds.augmentations import Augmentation
from absynth_dsl.kinds.base import OnDevice, Plugin, on_device
from absynth_dsl.kinds.clusterers import Clusterer
from absynth_dsl.kinds.exporters import Exporter
from absynth_dsl.kinds.layouts import AnyLayout
from absynth_dsl.kinds.placements import Placement
from absynth_dsl.kinds.pose_estimators import PoseEstimator
from absynth_dsl.kinds.styles import Style
from absynth_dsl.kinds.trackers import Tracker
from absynth_dsl.kinds.trainers import Trainer


@dataclass(frozen=True)
class Group[P: Plugin]:
    name: str
    base: type[P]
    default: str | None = None  # which is meant where `type` is left out

    def installed(self) -> dict[str, list[EntryPoint]]:
        return _installed().get(f"absynth.{self.name}", {})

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

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        """A group annotates a `Configured` plugin in a section."""
        dump = core_schema.plain_serializer_function_ser_schema(
            lambda plugin, info: plugin.as_yaml(info.mode), info_arg=True
        )
        return core_schema.no_info_plain_validator_function(
            lambda settings: configure(self, settings), serialization=dump
        )

    def __get_pydantic_json_schema__(self, schema: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        """Its schema depends on what is installed, so it is only referred to here."""
        return {"plugins": self.name}


@cache
def _installed() -> dict[str, dict[str, list[EntryPoint]]]:
    """By group and name."""
    found: dict[str, dict[str, list[EntryPoint]]] = {}
    every = entry_points()
    for group in GROUPS:
        for point in sorted(every.select(group=f"absynth.{group.name}"), key=lambda point: (point.name, point.value)):
            found.setdefault(point.group, {}).setdefault(point.name, []).append(point)
    return found


@dataclass(frozen=True)
class Configured[P: Plugin]:
    """A plugin with its options, under the name that the scene calls it by."""

    type: str
    package: str
    plugin: P

    def __getattr__(self, name: str) -> Any:
        """An option reads as it is written, as in `split.layout.count`."""
        if name == "plugin" or name not in type(self.plugin).model_fields:
            raise AttributeError(name)
        return getattr(self.plugin, name)

    def as_yaml(self, mode: str = "json") -> dict[str, Any]:
        return {"type": self.type} | self.plugin.model_dump(mode=mode, by_alias=True)

    def on(self, device: str) -> "Configured[P]":
        return replace(self, plugin=on_device(self.plugin, device))

    def anywhere(self) -> "Configured[P]":
        """Without its device, which makes no difference to its result."""
        if not isinstance(self.plugin, OnDevice):
            return self
        return replace(self, plugin=self.plugin.model_copy(update={"device": "auto"}))


def configure[P: Plugin](group: Group[P], settings: dict[str, Any] | str) -> Configured[P]:
    options = {"type": settings} if isinstance(settings, str) else dict(settings)
    name = str(options.pop("type", group.default))
    plugin = group.load(name).model_validate(options)
    return Configured(name, group.package(name), plugin)


LAYOUTS = Group("layouts", AnyLayout, DEFAULT_TYPES["layout"])  # type: ignore[type-abstract]
PLACEMENTS = Group("placements", Placement, DEFAULT_TYPES["placement"])  # type: ignore[type-abstract]
STYLES = Group("styles", Style)  # type: ignore[type-abstract]
AUGMENTATIONS = Group("augmentations", Augmentation)  # type: ignore[type-abstract]
CLUSTERERS = Group("clusterers", Clusterer)  # type: ignore[type-abstract]
EXPORTERS = Group("exporters", Exporter)  # type: ignore[type-abstract]
TRAINERS = Group("trainers", Trainer)  # type: ignore[type-abstract]
POSE_ESTIMATORS = Group("pose_estimators", PoseEstimator)  # type: ignore[type-abstract]
TRACKERS = Group("trackers", Tracker)  # type: ignore[type-abstract]
GROUPS: tuple[Group[Plugin], ...] = (
    LAYOUTS,
    PLACEMENTS,
    STYLES,
    AUGMENTATIONS,
    CLUSTERERS,
    EXPORTERS,
    TRAINERS,
    POSE_ESTIMATORS,
    TRACKERS,
)
