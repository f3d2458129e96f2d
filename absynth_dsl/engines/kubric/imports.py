"""Kubric and Blender, imported without TensorFlow, which Kubric uses only to copy and open files."""

import os
import shutil
import sys
from types import ModuleType, SimpleNamespace

from absynth_dsl.errors import AbsynthError

os.environ["EPATH_USE_TF"] = "false"
_tensorflow = ModuleType("tensorflow")
_gfile = SimpleNamespace(GFile=open, copy=lambda source, path, overwrite=False: shutil.copyfile(source, path))
vars(_tensorflow)["io"] = SimpleNamespace(gfile=_gfile)
sys.modules["tensorflow"] = _tensorflow

try:
    import bpy
except ImportError as error:
    raise AbsynthError(
        f"Blender cannot start ({error}). On Debian or Ubuntu: "
        "apt-get install libx11-6 libxi6 libxrender1 libxfixes3 libxxf86vm1 libsm6 libxkbcommon0 libgl1"
    ) from error

import kubric  # noqa: E402
from kubric.renderer import Blender, blender, blender_utils  # noqa: E402

__all__ = ["Blender", "blender", "blender_utils", "bpy", "kubric"]
