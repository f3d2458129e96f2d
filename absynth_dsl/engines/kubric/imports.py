"""Kubric and Blender, imported without TensorFlow, which Kubric uses only to copy and open files."""

import shutil
import sys
from importlib.machinery import ModuleSpec
from importlib.metadata import PackageNotFoundError, version
from importlib.util import module_from_spec
from types import SimpleNamespace

from absynth_dsl.errors import AbsynthError
from absynth_dsl.system import host

try:
    version("kubric-nightly")
    import bpy
except PackageNotFoundError as error:
    raise AbsynthError(
        "Kubric is not installed. This installs it without TensorFlow: pip install --no-deps kubric-nightly==2023.12.27"
    ) from error
except ImportError as error:
    raise AbsynthError(
        f"Blender cannot start ({error}). On Debian or Ubuntu: "
        "apt-get install libx11-6 libxi6 libxrender1 libxfixes3 libxxf86vm1 libsm6 libxkbcommon0 libgl1"
    ) from error

_stand_in = module_from_spec(ModuleSpec("tensorflow", None))
_real = sys.modules.get("tensorflow")
_gfile = SimpleNamespace(GFile=open, copy=lambda source, path, overwrite=False: shutil.copyfile(source, path))
vars(_stand_in)["io"] = SimpleNamespace(gfile=_gfile)
sys.modules["tensorflow"] = _real or _stand_in
try:
    with host.restored(EPATH_USE_TF="false"):
        import kubric
        from kubric.renderer import Blender, blender, blender_utils
finally:
    if _real is None:  # or a plugin's libraries would take it for the real one
        del sys.modules["tensorflow"]

__all__ = ["Blender", "blender", "blender_utils", "bpy", "kubric"]
