"""What stands in for a mesh in the simulation, cached by content."""

import io
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np

from absynth_dsl.plugin import Array, Mesh, MeshStore, Pose, files

METHOD = 2  # raise it when the same mesh gives other pieces
MAX_PIECES = 6
MAX_CORNERS = 48


@dataclass(frozen=True)
class Solid:
    pieces_file: Path  # an OBJ file with a convex object for each piece, around the centre of mass
    centre_mm: Array  # of mass, in the mesh's frame


@dataclass(frozen=True)
class Vessel:
    """A bin of that inner size, or a mesh of that outer size. It stands at the origin."""

    size_mm: Array
    wall_mm: float
    surface_file: Path | None = None
    slope_deg: float = 0

    def holds(self, point_mm: tuple[float, ...]) -> bool:
        spread = min(point_mm[2], self.size_mm[2]) * np.tan(np.radians(self.slope_deg))
        return bool((np.abs(point_mm[:2]) < self.size_mm[:2] / 2 + spread).all())


def surface_file(name: str, pose: Pose, meshes: MeshStore) -> Path:
    """An OBJ file of the mesh's own triangles at that pose, for what is concave and does not move."""

    def make() -> bytes:
        text = io.BytesIO()
        np.savetxt(text, meshes[name].vertices @ np.transpose(pose.rotation) + pose.translation_mm, "v %.7g %.7g %.7g")
        np.savetxt(text, meshes[name].faces + 1, "f %d %d %d")
        return text.getvalue()

    return files.cached(f"convex/{files.digest(name, pose.model_dump())}.obj", make)


@lru_cache(maxsize=2048)
def solid(name: str, meshes: MeshStore) -> Solid:
    path = files.cached(
        f"convex/{files.digest(METHOD, name)}.obj", lambda: _obj(meshes.solids(name) or _decompose(meshes[name]))
    )
    with path.open() as file:
        return Solid(path, np.array(file.readline().split()[1:], float))


@lru_cache(maxsize=2048)
def outline(name: str, meshes: MeshStore) -> Array:
    """(N, 3): a few hundred outermost vertices, whose hull is within a fraction of a percent of the mesh's."""
    vertices = meshes[name].vertices.astype(float)
    return vertices[np.unique(_farthest(vertices, 600))]


@lru_cache(maxsize=2048)
def thickness_mm(name: str, meshes: MeshStore) -> float:
    """The least extent along the file's axes and the mesh's principal ones."""
    points = outline(name, meshes)
    centred = points - points.mean(0)
    axes = np.linalg.eigh(centred.T @ centred)[1]
    return float(min(np.ptp(centred @ axes, axis=0).min(), meshes[name].size_mm.min()))


def _farthest(points: Array, directions: int) -> Array:
    """The index of the farthest point in each of some directions, spread evenly once the points are made round."""
    centred = points - points.mean(0)
    variances, axes = np.linalg.eigh(centred.T @ centred)
    round_points = (centred @ axes / np.sqrt(variances.clip(variances.max() * 1e-6))).T
    return np.concatenate([(chunk @ round_points).argmax(1) for chunk in np.array_split(_spread(directions), 20)])


@cache
def _spread(count: int) -> Array:
    z, angle = 1 - (2 * np.arange(count) + 1) / count, np.arange(count) * np.pi * (3 - 5**0.5)
    return np.column_stack([np.sqrt(1 - z**2) * np.cos(angle), np.sqrt(1 - z**2) * np.sin(angle), z])


def _decompose(mesh: Mesh) -> list[Array]:
    """V-HACD's hulls are a voxel too large, which makes parts hover. They only say which true points go together."""
    import trimesh
    import vhacdx
    from scipy.spatial import ConvexHull

    surface = trimesh.Trimesh(mesh.vertices, mesh.faces, process=False)
    hulls = vhacdx.compute_vhacd(
        surface.vertices,
        np.insert(mesh.faces, 0, 3, axis=1).ravel().astype(np.uint32),
        maxConvexHulls=MAX_PIECES,
        resolution=30_000,
        minimumVolumePercentErrorAllowed=4,
        maxRecursionDepth=5,
        asyncACD=False,
    )
    vertices = surface.vertices[:: len(surface.vertices) // 20_000 + 1]
    points = np.concatenate([vertices, trimesh.sample.sample_surface(surface, 5000, seed=0)[0]])
    planes = [ConvexHull(corners, qhull_options="QJ").equations for corners, _ in hulls if len(corners) > 3]
    if not planes:
        return [points]
    outside = np.array([(points @ plane[:, :3].T + plane[:, 3]).max(1) for plane in planes])
    return [points[member] for member in outside <= outside.min(0).clip(0) if member.sum() > 3]


def _obj(pieces: list[Array]) -> bytes:
    from scipy.spatial import ConvexHull

    corners = []
    for points in pieces:
        # The corners that are farthest in the most directions are the ones that a part rests on.
        indices, votes = np.unique(_farthest(points, 2000), return_counts=True)
        corners.append(points[indices[np.argsort(-votes, kind="stable")[:MAX_CORNERS]]])
    corners = [points if len(points) > 3 else points.repeat(4, axis=0) for points in corners]
    volumes = [ConvexHull(points, qhull_options="QJ").volume + 1e-12 for points in corners]
    centre = np.average([(points.min(0) + points.max(0)) / 2 for points in corners], axis=0, weights=volumes)
    text = io.StringIO()
    first = 1
    print("#", *centre, file=text)
    for number, points in enumerate(corners):
        print(f"o piece{number}", file=text)
        np.savetxt(text, points - centre, "v %.7g %.7g %.7g")
        # PyBullet takes every corner of every face, repeated or not, so each point is named just once.
        np.savetxt(text, first + np.arange(-len(points) % 3 + len(points)).reshape(-1, 3) % len(points), "f %d %d %d")
        first += len(points)
    return text.getvalue().encode()
