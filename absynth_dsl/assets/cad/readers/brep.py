"""STEP and IGES, which OpenCASCADE tessellates. It does so in a process of its own, since it prints from C, and
crashes on some damaged files."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

from absynth_dsl.assets.cad.assembly import Assembly
from absynth_dsl.assets.cad.readers import gltf
from absynth_dsl.assets.cad.readers.text import content_of
from absynth_dsl.assets.formats import BREP

DEFLECTION = 0.05  # of an edge's length
FACET_RADIANS = 0.5  # OpenCASCADE's bound; it gives a circle about 26 facets
_PROGRAM = f"""
import sys
sys.modules["trimesh"] = None  # cascadio can do without, and then starts five times as fast
import cascadio
glb = cascadio.load(sys.stdin.buffer.read(), sys.argv[1], {DEFLECTION}, {FACET_RADIANS}, tol_relative=True)
with open(sys.argv[2], "wb") as file:
    file.write(glb)
"""


def read(path: Path) -> Assembly:
    kind = BREP[path.suffix.lower()]
    with tempfile.TemporaryDirectory(prefix="absynth-") as scratch:
        glb = Path(scratch, "part.glb")
        command = [sys.executable, "-P", "-c", _PROGRAM, kind, str(glb)]
        environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))}
        ended = subprocess.run(command, input=content_of(path), capture_output=True, env=environment)
        if ended.returncode:
            last_words = ended.stderr.decode(errors="replace").strip().rpartition("\n")[2]
            raise ValueError(f"OpenCASCADE ended with the status {ended.returncode}: {last_words}")
        if not (content := glb.read_bytes()):
            raise ValueError("it is empty or damaged")
    return Assembly(gltf.read_bytes(content, path.parent).bodies, 1 if kind == "iges" else 1000)
