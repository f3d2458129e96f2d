"""A scanline rasteriser. It samples the centre of each pixel, so its masks and depths are exact."""

import math
from collections.abc import Callable, Sequence

import cv2
import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.core import Array, Body, Camera, Job, inline, kernel
from absynth_dsl.engines.gbuffer import GBuffer, Silhouette
from absynth_dsl.imaging.colors import LINEAR_FROM_BYTE


class Canvas:
    """The nearest face behind each pixel, of the meshes drawn so far."""

    def __init__(self, camera: Camera) -> None:
        self.camera = camera
        self.inverse_depth = np.zeros((camera.height, camera.width), np.float32)
        self._face = np.zeros((camera.height, camera.width), np.int32)  # counted through all the meshes, from 1
        self._faces = 1
        self.silhouettes: list[Silhouette] = []
        # An orthographic camera has `far - z` where a perspective one has 1/z: both are linear across the image.
        self._far_mm = 1000 * camera.near_mm if camera.orthographic else 0.0
        self._camera_from_world = transforms.matrix(camera.camera_from_world)
        self._drawn: list[tuple[Mesh, Array, int]] = []

    def draw(self, mesh: Mesh, world_from_mesh: Array, *, silhouette: bool = False) -> None:
        camera = self.camera
        motion = self._camera_from_world @ world_from_mesh
        buffers, lens = (self.inverse_depth, self._face), (*transforms.lens(camera), self._far_mm)
        cover, window = _draw(
            mesh.vertices, mesh.faces, mesh.closed, motion, lens, camera.near_mm, buffers, self._faces, silhouette
        )
        self._drawn.append((mesh, motion, self._faces))
        self._faces += len(mesh.faces)
        if silhouette:
            self.silhouettes.append(Silhouette(cover, window[:2], cv2.countNonZero(cover)))

    def depth(self) -> Array:
        return _depth(self.inverse_depth, np.float32(self._far_mm))

    def gbuffer(self, colors: Array | None = None) -> GBuffer:
        """`colors`, (3, H, W) float32, is filled with the linear colours of the meshes that have their own."""
        rows, bodies, normals, tints = self._tables(lambda mesh: mesh.colors[: 0 if colors is None else None])
        rays = transforms.rays(self.camera)
        if colors is not None:
            _interpolate(self._face, rows, tints, rays, colors, LINEAR_FROM_BYTE)
        body, normal = _fill(self._face, rows, bodies, normals, rays)
        return GBuffer(body, self.depth(), normal, self.silhouettes)

    def uv(self) -> Array:
        """(3, H, W): `Mesh.uv`, of the meshes that have it."""
        rows, _, _, forms = self._tables(lambda mesh: mesh.uv)
        uv = np.empty((3, *self._face.shape), np.float32)
        _interpolate(self._face, rows, forms, transforms.rays(self.camera), uv, LINEAR_FROM_BYTE[:0])
        return uv

    def _tables(self, corners_of: Callable[[Mesh], Array]) -> tuple[Array, Array, Array, Array]:
        """Each face's row in the others, which have one for each face that is shown after one for the sky: its body,
        and the linear forms of its normal and of three values at its corners."""
        rows, shown = _shown(self._face, self._faces)
        bounds = shown.searchsorted([*(first for _, _, first in self._drawn), self._faces]).tolist()
        normals, values = np.zeros((1 + len(shown), 3, 3), np.float32), np.zeros((1 + len(shown), 4, 3), np.float32)
        values[:, 3, 2] = 1  # the divisor, where there is no value
        for (mesh, motion, first), start, stop in zip(self._drawn, bounds, bounds[1:], strict=False):
            arrays = mesh.vertices, mesh.faces, mesh.normals, corners_of(mesh)
            tables = normals[1 + start :], values[1 + start :]
            _linear_forms(arrays, motion, shown[start:stop], first, self.camera.orthographic, tables)
        return rows, np.arange(len(bounds), dtype=np.uint16).repeat(np.diff([-1, *bounds])), normals, values


def placed_meshes(bodies: Sequence[Body], meshes: MeshStore) -> list[tuple[Mesh, Array]]:
    return [(meshes[body.mesh], transforms.world_from_mesh(body)) for body in bodies]


def drawn(bodies: Sequence[Body], placed: Sequence[tuple[Mesh, Array]], camera: Camera) -> Canvas:
    canvas = Canvas(camera)
    for body, (mesh, world_from_mesh) in zip(bodies, placed, strict=True):
        canvas.draw(_NOTHING if body.absent else mesh, world_from_mesh, silhouette=body.part is not None)
    return canvas


def silhouettes(job: Job, meshes: MeshStore, camera: Camera) -> list[Silhouette]:
    labelled = job.bodies[: job.labelled]
    return drawn(labelled, placed_meshes(labelled, meshes), camera).silhouettes


_NOTHING = Mesh(
    np.empty((0, 3), "f4"), np.empty((0, 3), "i4"), np.empty((0, 3, 3), "f4"), np.empty((0, 3, 3), "u1"), True
)
SHORT = 12  # pixels, under which a vector loop takes longer to set up than to run
Triple = tuple[float, float, float]
Lens = tuple[float, float, float, float, float]  # fx, fy, cx, cy, and the far plane if orthographic


@inline
def _moved(m: Array, vertices: Array, i: int) -> Triple:
    x, y, z = vertices[i, 0], vertices[i, 1], vertices[i, 2]
    return (
        m[0, 0] * x + m[0, 1] * y + m[0, 2] * z + m[0, 3],
        m[1, 0] * x + m[1, 1] * y + m[1, 2] * z + m[1, 3],
        m[2, 0] * x + m[2, 1] * y + m[2, 2] * z + m[2, 3],
    )


@inline
def _projected(point: Triple, lens: Lens) -> Triple:
    """Pixel coordinates, and 1/z, which is linear across a triangle's image."""
    if lens[4]:
        return lens[0] * point[0] + lens[2], lens[1] * point[1] + lens[3], lens[4] - point[2]
    inverse = 1 / point[2]
    return lens[0] * point[0] * inverse + lens[2], lens[1] * point[1] * inverse + lens[3], inverse


@inline
def _cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def _plot(inverse_depth: Array, face_ids: Array, row: np.uint64, x: int, inverse: float, face: int) -> None:
    """Stores that are always made are quicker than the masked ones that a branch would become."""
    column = np.uint64(x)
    nearness = np.float32(inverse)
    before, shown = inverse_depth[row, column], face_ids[row, column]
    face_ids[row, column] = shown + np.int32(face - shown) * np.int32(nearness > before)
    inverse_depth[row, column] = max(nearness, before)


@kernel
def _draw(
    vertices: Array,
    faces: Array,
    closed: bool,
    motion: Array,
    lens: Lens,
    near: float,
    buffers: tuple[Array, Array],
    first_face: int,
    silhouette: bool,
) -> tuple[Array, tuple[int, int, int, int]]:
    """Draws one mesh. Gives the pixels that it covers, and the window (x0, y0, x1, y1) that they lie in."""
    inverse_depth, face_ids = buffers
    height, width = face_ids.shape
    screen = np.empty((len(vertices), 3))
    ahead = np.ones(len(vertices), np.bool_)
    left, top, right, bottom = 1e9, 1e9, -1e9, -1e9
    behind = 0
    for i in range(len(vertices)):
        point = _moved(motion, vertices, i)
        if point[2] < near:
            behind += 1
            ahead[i] = False
        else:
            u, v, w = _projected(point, lens)
            screen[i, 0], screen[i, 1], screen[i, 2] = u, v, w
            left = min(left, u)
            top = min(top, v)
            right = max(right, u)
            bottom = max(bottom, v)
    if 0 < behind < len(vertices):
        left, top, right, bottom = -1e9, -1e9, 1e9, 1e9
    if right < 0 or bottom < 0 or left > width or top > height:
        return np.zeros((1, 1), np.uint8), (0, 0, 0, 0)
    margin_x, margin_y = (width, height) if silhouette else (0, 0)
    x0 = max(math.ceil(left), -margin_x)
    x1 = min(math.ceil(right), width + margin_x)
    y0 = max(math.ceil(top), -margin_y)
    y1 = min(math.ceil(bottom), height + margin_y)
    cover = np.zeros((max(1, y1 - y0), max(1, x1 - x0)) if silhouette else (1, 1), np.uint8)
    steps = np.zeros((len(cover), cover.shape[1] + 1), np.int16)  # changes, along a row, in the faces over a pixel
    cull = closed and behind == 0  # a mesh that the near plane cuts shows its inside

    polygon = np.empty((4, 3))
    for face in range(len(faces)):
        corners = 0
        if cull:  # half of all faces, so they are dismissed before any other work
            i0, i1, i2 = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
            rotation = (screen[i1, 0] - screen[i0, 0]) * (screen[i2, 1] - screen[i0, 1])
            if rotation >= (screen[i1, 1] - screen[i0, 1]) * (screen[i2, 0] - screen[i0, 0]):
                continue
        for k in range(3):
            i, j = faces[face, k], faces[face, (k + 1) % 3]
            if ahead[i]:
                polygon[corners, 0], polygon[corners, 1], polygon[corners, 2] = screen[i, 0], screen[i, 1], screen[i, 2]
                corners += 1
            if ahead[i] != ahead[j]:
                p, q = _moved(motion, vertices, min(i, j)), _moved(motion, vertices, max(i, j))
                t = (near - p[2]) / (q[2] - p[2])
                u, v, w = _projected((p[0] + t * (q[0] - p[0]), p[1] + t * (q[1] - p[1]), near), lens)
                polygon[corners, 0], polygon[corners, 1], polygon[corners, 2] = u, v, w
                corners += 1
        for k in range(1, corners - 1):
            a = polygon[0, 0], polygon[0, 1], polygon[0, 2]
            b = polygon[k, 0], polygon[k, 1], polygon[k, 2]
            c = polygon[k + 1, 0], polygon[k + 1, 1], polygon[k + 1, 2]
            plane = _cross((b[0] - a[0], b[1] - a[1], b[2] - a[2]), (c[0] - a[0], c[1] - a[1], c[2] - a[2]))
            if plane[2] == 0:
                continue
            if b[1] < a[1]:
                a, b = b, a
            if c[1] < b[1]:
                b, c = c, b
            if b[1] < a[1]:
                a, b = b, a
            first = max(math.ceil(a[1]), y0)
            last = min(math.ceil(c[1]), y1)
            if first >= last:
                continue
            # Every edge is walked from its upper end, so two faces that share it leave no gap between them.
            long = (c[0] - a[0]) / (c[1] - a[1])
            upper, lower = (b[0] - a[0]) / max(b[1] - a[1], 1e-30), (c[0] - b[0]) / max(c[1] - b[1], 1e-30)
            per_x, per_y = -plane[0] / plane[2], -plane[1] / plane[2]
            for y in range(first, last):
                one = a[0] + (y - a[1]) * long
                other = a[0] + (y - a[1]) * upper if y < b[1] else b[0] + (y - b[1]) * lower
                start = max(math.ceil(min(one, other) - 1e-7), x0)
                stop = min(math.ceil(max(one, other) - 1e-7), x1)
                if start >= stop:
                    continue
                if silhouette:
                    steps[np.uint64(y - y0), np.uint64(start - x0)] += 1
                    steps[np.uint64(y - y0), np.uint64(stop - x0)] -= 1
                if not 0 <= y < height:
                    continue
                row = np.uint64(y)
                base = a[2] + (y - a[1]) * per_y - a[0] * per_x
                start = max(start, 0)
                stop = min(stop, width)
                if stop - start >= SHORT:
                    for x in range(start, stop):
                        _plot(inverse_depth, face_ids, row, x, base + np.int32(x) * per_x, first_face + face)
                else:
                    while start < stop:  # which the compiler leaves scalar
                        _plot(inverse_depth, face_ids, row, start, base + start * per_x, first_face + face)
                        start += 1
    for y in range(len(cover)):
        layers = 0
        for x in range(cover.shape[1]):
            layers += steps[y, x]
            cover[y, x] = layers != 0
    return cover, (x0, y0, x1, y1)


@kernel
def _shown(face_ids: Array, faces: int) -> tuple[Array, Array]:
    """For each face that is shown, its index among those from 1; and those faces."""
    rows = np.zeros(faces, np.uint32)
    for face in face_ids.ravel():
        rows[np.uint32(face)] = 1
    rows[0] = 0
    shown = np.flatnonzero(rows)
    rows[shown] = np.arange(1, len(shown) + 1)
    return rows, shown


@kernel
def _linear_forms(
    mesh: tuple[Array, Array, Array, Array],
    motion: Array,
    shown: Array,
    first_face: int,
    orthographic: bool,
    tables: tuple[Array, Array],
) -> None:
    """Where a ray d meets the triangle abc, a's weight is d . (b x c): correct in perspective, and linear in d. So a
    face's normal is a matrix times d, as are its colour and the weights' sum that the colour is divided by."""
    vertices, faces, normals, colors = mesh
    normal_table, tint_table = tables
    rotation = motion[:, :3] / (motion[:3, :3] ** 2).sum(axis=0)  # the inverse transpose of a rotation times a scale
    for row, face in enumerate(shown - first_face):
        a = _moved(motion, vertices, faces[face, 0])
        b = _moved(motion, vertices, faces[face, 1])
        c = _moved(motion, vertices, faces[face, 2])
        if orthographic:
            a, b, c = (a[0], a[1], 1.0), (b[0], b[1], 1.0), (c[0], c[1], 1.0)
        wa, wb, wc = _cross(b, c), _cross(c, a), _cross(a, b)
        # The weights sum to this determinant over z, so a face seen from behind turns its normal by itself.
        factor = -1 / (abs(a[0] * wa[0] + a[1] * wa[1] + a[2] * wa[2]) + 1e-30)
        for axis in range(3):
            p = q = r = 0.0
            for k in range(3):
                p += rotation[axis, k] * normals[face, 0, k]
                q += rotation[axis, k] * normals[face, 1, k]
                r += rotation[axis, k] * normals[face, 2, k]
            for j in range(3):
                normal_table[row, axis, j] = (p * wa[j] + q * wb[j] + r * wc[j]) * factor
        if len(colors):
            for j in range(3):
                tint_table[row, 3, j] = wa[j] + wb[j] + wc[j]
                for channel in range(3):
                    p, q, r = colors[face, 0, channel], colors[face, 1, channel], colors[face, 2, channel]
                    tint_table[row, channel, j] = p * wa[j] + q * wb[j] + r * wc[j]


@kernel
def _fill(face_ids: Array, rows: Array, bodies: Array, table: Array, rays: tuple[Array, Array]) -> tuple[Array, Array]:
    """Pixel by pixel with no branch: most spans of one face are too short to repay a loop of their own."""
    height, width = face_ids.shape
    ray_x, ray_y = rays
    forms = table.reshape(-1, 9)
    body, normal = np.empty((height, width), np.uint16), np.empty((3, height, width), np.float32)
    for y in range(height):
        faces, nx, ny, nz, dy = face_ids[y], normal[0, y], normal[1, y], normal[2, y], ray_y[y]
        for x in range(width):
            row, dx = rows[np.uint32(faces[x])], ray_x[x]
            body[y, x] = bodies[row]
            nx[x] = forms[row, 0] * dx + forms[row, 1] * dy + forms[row, 2]
            ny[x] = forms[row, 3] * dx + forms[row, 4] * dy + forms[row, 5]
            nz[x] = forms[row, 6] * dx + forms[row, 7] * dy + forms[row, 8]
        for x in range(width):
            factor = np.float32(1) / math.sqrt(nx[x] * nx[x] + ny[x] * ny[x] + nz[x] * nz[x] + np.float32(1e-36))
            nx[x], ny[x], nz[x] = nx[x] * factor, ny[x] * factor, nz[x] * factor
    return body, normal


@kernel
def _interpolate(
    face_ids: Array, rows: Array, table: Array, rays: tuple[Array, Array], out: Array, curve: Array
) -> None:
    """Unless the `curve` is empty, the values are bytes that index it."""
    for y, dy in enumerate(rays[1]):
        for x, dx in enumerate(rays[0]):
            row = rows[np.uint32(face_ids[y, x])]
            inverse = 1 / (table[row, 3, 0] * dx + table[row, 3, 1] * dy + table[row, 3, 2])
            for c in range(3):
                level = (table[row, c, 0] * dx + table[row, c, 1] * dy + table[row, c, 2]) * inverse
                out[c, y, x] = curve[min(max(int(level + 0.5), 0), 255)] if len(curve) else level


@kernel
def _depth(nearness: Array, far: np.float32) -> Array:
    flat = nearness.ravel()
    depth = np.empty(nearness.size, np.float32)
    for i in range(len(flat)):
        depth[i] = np.float32(0) if flat[i] == 0 else far - flat[i] if far else np.float32(1) / flat[i]
    return depth.reshape(nearness.shape)
