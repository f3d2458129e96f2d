"""A file to the meshes of its parts."""

from collections.abc import Iterator
from functools import cache
from pathlib import Path

import numpy as np
from trimesh.util import unique_name

from absynth_dsl.assets.cad.assembly import Assembly, Body, Surface, joined, limit_triangles
from absynth_dsl.assets.cad.readers import brep, gltf, obj, off, ply, stl, threemf
from absynth_dsl.assets.cad.weld import shell_of_faces, weld
from absynth_dsl.assets.formats import BREP, GLTF, MM_PER_UNIT, Unit
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.core import Array
from absynth_dsl.errors import AbsynthError
from absynth_dsl.system import files

MAX_SHELLS = 500
READERS = {".stl": stl.read, ".obj": obj.read, ".ply": ply.read, ".off": off.read, ".3mf": threemf.read}
READERS |= dict.fromkeys(GLTF, gltf.read) | dict.fromkeys(BREP, brep.read)


def read_meshes(path: Path, unit: Unit | None, split: bool) -> tuple[dict[str, Mesh], tuple[str, ...]]:
    """All of a file's bodies at their poses, as one mesh named ""; or each different body under its name. And the
    files that its colours lack. A format without units is left unscaled if `unit` is None."""
    assembly = _read(path)
    if not (bodies := [body for body in assembly.bodies if len(body.surface.triangles)]):
        raise AbsynthError("holds no surfaces: it is empty, damaged or a point cloud")
    by_name = split and len(bodies) > 1
    parts = {name: [body] for name, body in _different(bodies)} if by_name else {"": bodies}
    limit_triangles(sum(len(body.surface.triangles) for members in parts.values() for body in members))
    scale = np.diag([MM_PER_UNIT[unit] if unit else assembly.mm_per_unit] * 3 + [1])
    meshes = {
        name: weld(joined(body.surface.moved(scale @ body.transform) for body in members))
        for name, members in parts.items()
    }
    return _shells(meshes[""]) if split and not by_name else meshes, assembly.missing


def _read(path: Path) -> Assembly:
    try:
        return READERS[path.suffix.lower()](path)
    except (AbsynthError, MemoryError):
        raise
    except Exception as error:  # a damaged file can fail a reader in any way
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise AbsynthError(f"cannot be read as {path.suffix[1:].upper()} ({cause})") from error


def _different(bodies: list[Body]) -> Iterator[tuple[str, Body]]:
    """One of each shape. A copy that is stretched is another part, and so is a mirrored one of a handed shape."""
    content = cache(lambda surface: files.content_digest(surface.triangles.tobytes()))
    is_handed = cache(_is_handed)
    seen: dict[tuple[str, bool], list[Array]] = {}
    names = {body.name: False for body in bodies}  # and whether each is taken
    for body in sorted(bodies, key=lambda body: (body.name, np.linalg.det(body.transform) < 0)):
        linear = body.transform[:3, :3]
        stretch = linear.T @ linear
        mirrored = np.linalg.det(linear) < 0 and is_handed(body.surface)
        earlier = seen.setdefault((content(body.surface), mirrored), [])
        if not any(np.abs(stretch - other).max() < 1e-3 * np.abs(other).max() for other in earlier):
            earlier.append(stretch)
            name = unique_name(body.node or body.name, names) if names[body.name] else body.name
            names[name] = True
            yield name, body


def _is_handed(surface: Surface) -> bool:
    """Unless it is its own mirror image along one of the file's axes."""
    from scipy.spatial import KDTree

    points = np.unique(surface.triangles.reshape(-1, 3), axis=0)
    points -= (points.min(0) + points.max(0)) / 2
    tree = KDTree(points)
    tolerance = 1e-3 * np.abs(points).max()
    return all(tree.query(points * signs)[0].max() > tolerance for signs in 1 - 2 * np.eye(3))


def _shells(mesh: Mesh) -> dict[str, Mesh]:
    """A file that names no bodies is split where its surfaces are not joined."""
    shells = shell_of_faces(mesh.faces, len(mesh.vertices))
    if shells.max() >= MAX_SHELLS:
        raise AbsynthError(f"would split into more than {MAX_SHELLS} loose surfaces; export its parts one by one")
    whole = Surface(mesh.vertices[mesh.faces].astype(float), mesh.colors if len(mesh.colors) else None)
    return {str(shell + 1): weld(whole.faces(shells == shell)) for shell in range(shells.max() + 1)}
