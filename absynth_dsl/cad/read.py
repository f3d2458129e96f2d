"""A file to meshes, through trimesh and, for STEP and IGES, cascadio."""

import io
from pathlib import Path

import numpy as np
import trimesh

from absynth_dsl.arrays import Array
from absynth_dsl.errors import AbsynthError
from absynth_dsl.formats import BREP, MAX_TRIANGLES, MM_PER_UNIT, UNITLESS, Unit
from absynth_dsl.geometry.mesh import Mesh
from absynth_dsl.geometry.normals import make_mesh
from absynth_dsl.quiet import silenced

MAX_SHELLS = 500
FACET_RADIANS = 0.5  # OpenCASCADE's bound; it gives a circle about 26 facets


def read_meshes(path: Path, unit: Unit | None, split: bool) -> dict[str, Mesh]:
    """All of a file's bodies at their places, as one mesh named ""; or each different body under its name. A format
    without units is left unscaled if `unit` is None."""
    try:
        scene = _read_scene(path)
        placed = [
            (name, _placed(scene, name, motion)) for motion, name in map(scene.graph.get, scene.graph.nodes_geometry)
        ]
        bodies = [(name, body) for name, body in placed if body is not None]
    except Exception as error:  # each of trimesh's parsers fails in its own way
        raise AbsynthError(f"cannot be read as {path.suffix[1:].upper()} ({error})") from error
    if (count := sum(len(body.faces) for _, body in bodies)) > MAX_TRIANGLES:
        raise AbsynthError(f"{count:,} triangles are more than the limit of {MAX_TRIANGLES:,}")
    if not bodies:
        raise AbsynthError("holds no surfaces: it is empty, damaged or a point cloud")
    if unit or path.suffix.lower() in UNITLESS or BREP.get(path.suffix.lower()) == "iges":  # cascadio gives IGES in mm
        factor = MM_PER_UNIT[unit or "mm"]
    else:
        factor = trimesh.units.unit_conversion(scene.units or "meters", "mm")
    if split and len(bodies) > 1:
        different: dict[bytes, tuple[str, trimesh.Trimesh]] = {}
        for name, body in sorted(bodies, key=lambda item: item[0]):  # each copy of a part comes under a name of its own
            different.setdefault(scene.geometry[name].vertices.tobytes(), (name, body))
        return {name: _joined([body], factor) for name, body in different.values()}
    whole = _joined([body for _, body in bodies], factor)
    return _shells(whole) if split else {"": whole}


def _placed(scene: trimesh.Scene, name: str, motion: Array) -> trimesh.Trimesh | None:
    body = scene.geometry[name]
    return body.copy().apply_transform(motion) if isinstance(body, trimesh.Trimesh) and len(body.faces) else None


def _joined(bodies: list[trimesh.Trimesh], factor: float) -> Mesh:
    triangles = np.concatenate([body.triangles for body in bodies]) * factor
    colors = [_corner_colors(body) for body in bodies]
    if all(color is None for color in colors):
        return _weld(triangles, None)
    grey = [np.full((len(body.faces), 3, 3), 160) for body in bodies]
    return _weld(triangles, np.concatenate([g if c is None else c for c, g in zip(colors, grey, strict=True)]))


def _shells(mesh: Mesh) -> dict[str, Mesh]:
    """A file that names no bodies is split where its surfaces are not joined."""
    shells = _shell_of_faces(mesh.faces, len(mesh.vertices))
    if shells.max() >= MAX_SHELLS:
        raise AbsynthError(f"would split into more than {MAX_SHELLS} loose surfaces; export its parts one by one")
    members = (shells == shell for shell in range(shells.max() + 1))
    return {
        str(number): _weld(mesh.vertices[mesh.faces[own]].astype(float), mesh.colors[own] if len(mesh.colors) else None)
        for number, own in enumerate(members, 1)
    }


def _shell_of_faces(faces: Array, vertices: int) -> Array:
    return trimesh.graph.connected_component_labels(trimesh.geometry.faces_to_edges(faces), vertices)[faces[:, 0]]


def _read_scene(path: Path) -> trimesh.Scene:
    suffix = path.suffix.lower()
    if suffix not in BREP:
        return trimesh.load_scene(path, file_type=suffix[1:], process=False)
    import cascadio  # all of OpenCASCADE

    with silenced():
        glb = cascadio.load(path.read_bytes(), BREP[suffix], 0.05, FACET_RADIANS, tol_relative=True)
    if not glb:
        raise ValueError("it is empty or damaged")
    return trimesh.load_scene(io.BytesIO(glb), file_type="glb", process=False)


def _corner_colors(body: trimesh.Trimesh) -> Array | None:
    visual = body.visual
    if not visual.defined:
        return None
    if visual.kind == "face":
        return visual.face_colors[:, None, :3].repeat(3, axis=1)
    if visual.kind == "vertex":
        return visual.vertex_colors[body.faces, :3]
    sampled = None if visual.uv is None else visual.material.to_color(visual.uv)
    per_vertex = np.atleast_2d(visual.material.main_color if sampled is None else sampled)[:, :3]
    return np.broadcast_to(per_vertex, body.vertices.shape)[body.faces]


def _weld(triangles: Array, colors: Array | None) -> Mesh:
    if not np.isfinite(triangles).all():
        raise AbsynthError("has coordinates that are not numbers")
    points = triangles.reshape(-1, 3)
    grid = ((points - points.min(0)) / max(np.ptp(points, axis=0).max(), 1e-30) * 2**20).round().astype(np.int64)
    _, first, corners = np.unique(grid @ [1 << 42, 1 << 21, 1], return_index=True, return_inverse=True)
    solid = trimesh.Trimesh(points[first] - points.mean(0), corners.reshape(-1, 3), process=False)
    keep = solid.area_faces > 0
    if not keep.any():
        raise AbsynthError("holds no surfaces: its triangles have no area")
    solid.update_faces(keep)
    solid.remove_unreferenced_vertices()
    kept_colors = None if colors is None else colors[keep]
    return make_mesh(solid.vertices, solid.faces, closed=_is_closed(solid), colors=kept_colors)


def _is_closed(solid: trimesh.Trimesh) -> bool:
    """Whether every shell is watertight and wound outwards."""
    if not (solid.is_watertight and solid.is_winding_consistent):
        return False
    shells = _shell_of_faces(solid.faces, len(solid.vertices))
    return bool((np.bincount(shells, np.linalg.det(solid.triangles)) > 0).all())
