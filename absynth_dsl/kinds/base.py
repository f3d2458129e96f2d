"""What plugins of every kind have."""

from typing import ClassVar

from absynth_dsl.core.devices import CHOICES, Device
from absynth_dsl.core.options import Section, added


class Plugin(Section):
    METHOD: ClassVar[int | None] = None
    """A number to raise when the same input gives another result. Without one, each version of the package is taken
    to. It is not inherited."""

    def check_offline(self) -> None:
        """Raise `AbsynthError` for what can be known to be wrong with no download. `validate` calls it."""

    def check(self) -> None:
        """Raise `AbsynthError` if the plugin cannot run, say for want of weights. Called before any rendering."""


class OnDevice(Plugin):
    """A further base class for a plugin that runs a network. Its `device` is no part of any stage's key."""

    device: Device = added("auto", f"{CHOICES}. `auto` follows the scene's `device`.")


def on_device[P: "Plugin"](plugin: P, device: str) -> P:
    """On that device, unless it has its own or needs none."""
    follows = isinstance(plugin, OnDevice) and plugin.device == "auto" and device != "auto"
    return plugin.model_copy(update={"device": device}) if follows else plugin
