"""A file to the meshes of its parts."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
from trimesh.util import unique_name

from absynth_dsl.assets.cad.assembly import Assembly, Body, Surface, joined, limit_triangles
from absynth_dsl.assets.cad.readers import brep, gltf, obj, off, ply, stl, threemf
from absynth_dsl.assets.cad.weld import shell_of_faces, weld
from absynth_dsl.assets.formats import BREP, GLTF, MM_PER_UNIT, Unit
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.assets.geometry.transforms import shift
from absynth_dsl.core import Array
from absynth_dsl.errors import AbsynthError
from absynth_dsl.system import files

MAX_SHELLS = 500
READERS = {".stl": stl.read, ".obj": obj.read, ".ply": ply.read, ".off": off.read, ".3mf": threemf.read}
READERS |= dict.fromkeys(GLTF, gltf.read) | dict.fromkeys(BREP, brep.read)


@dataclass(frozen=True)
class Converted:
    meshes: dict[str, Mesh]
    centres: dict[str, Array]  # where each mesh's origin is in the file, in mm
    placements: list[tuple[str, str, Array]]  # of each body: its mesh's name, its own, and its pose in the whole's mesh
    missing: tuple[str, ...]  # the files that its colours lack


def read_meshes(path: Path, unit: Unit | None, split: bool) -> Converted:
    """All of a file's bodies at their poses, as one mesh named ""; or each different body under its name. A format
    without units is left unscaled if `unit` is None."""
    assembly = _read(path)
    if not (bodies := [body for body in assembly.bodies if len(body.surface.triangles)]):
        raise AbsynthError("holds no surfaces: it is empty, damaged or a point cloud")
    scale = np.diag([MM_PER_UNIT[unit] if unit else assembly.mm_per_unit] * 3 + [1])
    if not split or len(bodies) == 1:
        limit_triangles(sum(len(body.surface.triangles) for body in bodies))
        whole, middle = weld(joined(body.surface.moved(scale @ body.transform) for body in bodies))
        found = _shells(whole) if split else {"": (whole, np.zeros(3))}
        placements = [(name, name, shift(centre)) for name, (_, centre) in found.items()]
        centres = {name: middle + centre for name, (_, centre) in found.items()}
        return Converted({name: mesh for name, (mesh, _) in found.items()}, centres, placements, assembly.missing)

    copies = _different(bodies)
    limit_triangles(sum(len(first.surface.triangles) for first, *_ in copies.values()))
    meshes, centres, placements = {}, {}, []
    for name, (first, *others) in copies.items():
        meshes[name], centre = weld(first.surface.moved(scale @ first.transform))
        centres[name] = centre
        unplaced = np.linalg.pinv(scale @ first.transform) @ shift(centre)
        placements.append((name, first.node or first.name, shift(centre)))
        for body in others:
            mirrored = np.linalg.det(body.transform @ unplaced) < 0
            mirror = _mirror(first.surface) if mirrored else None
            pose = scale @ body.transform @ (np.eye(4) if mirror is None else mirror) @ unplaced
            placements.append((name, body.node or body.name, pose))
    corners = (meshes[name].vertices @ pose[:3, :3].T + pose[:3, 3] for name, _, pose in placements)
    bounds = np.array([[own.min(0), own.max(0)] for own in corners])
    centred = shift(-(bounds.min((0, 1)) + bounds.max((0, 1))) / 2)
    return Converted(meshes, centres, [(name, own, centred @ pose) for name, own, pose in placements], assembly.missing)


def _read(path: Path) -> Assembly:
    try:
        return READERS[path.suffix.lower()](path)
    except (AbsynthError, MemoryError):
        raise
    except Exception as error:  # a damaged file can fail a reader in any way
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise AbsynthError(f"cannot be read as {path.suffix[1:].upper()} ({cause})") from error


def _different(bodies: list[Body]) -> dict[str, list[Body]]:
    """The copies of each shape. One that is stretched is another part, and so is a mirrored one of a handed shape."""
    content = cache(lambda surface: files.content_digest(surface.triangles.tobytes()))
    is_handed = cache(lambda surface: _mirror(surface) is None)
    seen: dict[tuple[str, bool], list[tuple[str, Array]]] = {}
    names = {body.name: False for body in bodies}  # and whether each is taken
    copies: dict[str, list[Body]] = {}
    for body in sorted(bodies, key=lambda body: (body.name, np.linalg.det(body.transform) < 0)):
        linear = body.transform[:3, :3]
        stretch = linear.T @ linear
        mirrored = np.linalg.det(linear) < 0 and is_handed(body.surface)
        earlier = seen.setdefault((content(body.surface), mirrored), [])
        name = next((own for own, other in earlier if np.abs(stretch - other).max() < 1e-3 * np.abs(other).max()), None)
        if name is None:
            name = unique_name(body.node or body.name, names) if names[body.name] else body.name
            names[name] = True
            earlier.append((name, stretch))
        copies.setdefault(name, []).append(body)
    return copies


def _mirror(surface: Surface) -> Array | None:
    """The reflection along one of the file's axes that leaves it as it is. A handed shape has none."""
    from scipy.spatial import KDTree

    points = np.unique(surface.triangles.reshape(-1, 3), axis=0)
    points -= (centre := (points.min(0) + points.max(0)) / 2)
    tree = KDTree(points)
    for signs in 1 - 2 * np.eye(3):
        if tree.query(points * signs)[0].max() <= 1e-3 * np.abs(points).max():
            return shift(centre) @ np.diag([*signs, 1]) @ shift(-centre)
    return None


def _shells(mesh: Mesh) -> dict[str, tuple[Mesh, Array]]:
    """A file that names no bodies is split where its surfaces are not joined."""
    shells = shell_of_faces(mesh.faces, len(mesh.vertices))
    if shells.max() >= MAX_SHELLS:
        raise AbsynthError(f"would split into more than {MAX_SHELLS} loose surfaces; export its parts one by one")
    colors, uv = (own if len(own) else None for own in (mesh.colors, mesh.uv))
    whole = Surface(mesh.vertices[mesh.faces].astype(float), colors, uv, tuple(mesh.textures))
    return {str(shell + 1): weld(whole.faces(shells == shell)) for shell in range(shells.max() + 1)}
