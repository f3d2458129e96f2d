"""A scanline rasteriser. It samples the centre of each pixel, so its masks and depths are exact."""

import math

import cv2
import numpy as np

from absynth_dsl.arrays import Array, inline, kernel
from absynth_dsl.colors import LINEAR_FROM_BYTE
from absynth_dsl.engines.surfaces import Silhouette, Surfaces
from absynth_dsl.geometry import transforms
from absynth_dsl.geometry.mesh import Mesh
from absynth_dsl.job import Camera


class Canvas:
    """The nearest face behind each pixel, of the meshes drawn so far."""

    def __init__(self, camera: Camera) -> None:
        self.camera = camera
        self.inverse_depth = np.zeros((camera.height, camera.width), np.float32)
        self._face = np.full((camera.height, camera.width), -1, np.int32)  # counted through all the meshes
        self._faces = 0
        self.silhouettes: list[Silhouette] = []
        # An orthographic camera has `far - z` where a perspective one has 1/z: both are linear across the image.
        self._far_mm = 1000 * camera.near_mm if camera.orthographic else 0.0
        self._camera_from_world = transforms.matrix(camera.camera_from_world)
        self._drawn: list[tuple[Mesh, Array, int]] = []

    def draw(self, mesh: Mesh, world_from_mesh: Array, *, silhouette: bool = False) -> None:
        camera, motion = self.camera, self._camera_from_world @ world_from_mesh
        buffers, lens = (self.inverse_depth, self._face), (*transforms.lens(camera), self._far_mm)
        cover, window = _draw(
            mesh.vertices, mesh.faces, mesh.closed, motion, lens, camera.near_mm, buffers, self._faces, silhouette
        )
        self._drawn.append((mesh, motion, self._faces))
        self._faces += len(mesh.faces)
        if silhouette:
            self.silhouettes.append(Silhouette(cover, window[:2], cv2.countNonZero(cover)))

    def surfaces(self, colors: Array | None = None) -> Surfaces:
        """`colors`, (3, H, W) float32, is filled with the linear colours of the meshes that have their own."""
        spans, firsts = _spans(self._face, self._faces), [first for _, _, first in self._drawn]
        bounds = spans[:, 0].searchsorted([*firsts, self._faces]).tolist()
        body, normal = np.zeros(self._face.shape, np.uint16), np.zeros((3, *self._face.shape), np.float32)
        rays, planes = (
            (*transforms.rays(self.camera), self.camera.orthographic),
            (body, normal, normal if colors is None else colors),
        )
        for place, (mesh, motion, first) in enumerate(self._drawn):
            arrays = mesh.vertices, mesh.faces, mesh.normals, mesh.colors[: 0 if colors is None else None]
            _interpolate(arrays, motion, spans[bounds[place] : bounds[place + 1]], first, place + 1, rays, planes)
        _normalise(normal.reshape(3, -1))
        return Surfaces(body, _depth(self.inverse_depth, np.float32(self._far_mm)), normal, self.silhouettes)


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
    screen, ahead = np.empty((len(vertices), 3)), np.ones(len(vertices), np.bool_)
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
            left, top, right, bottom = min(left, u), min(top, v), max(right, u), max(bottom, v)
    if 0 < behind < len(vertices):
        left, top, right, bottom = -1e9, -1e9, 1e9, 1e9
    if right < 0 or bottom < 0 or left > width or top > height:
        return np.zeros((1, 1), np.uint8), (0, 0, 0, 0)
    margin_x, margin_y = (width, height) if silhouette else (0, 0)
    x0, x1 = max(math.ceil(left), -margin_x), min(math.ceil(right), width + margin_x)
    y0, y1 = max(math.ceil(top), -margin_y), min(math.ceil(bottom), height + margin_y)
    cover = np.zeros((max(1, y1 - y0), max(1, x1 - x0)) if silhouette else (1, 1), np.uint8)
    cull = closed and behind == 0  # a mesh that the near plane cuts shows its inside

    polygon = np.empty((4, 3))
    for face in range(len(faces)):
        corners = 0
        if cull:  # half of all faces, so they are dismissed before any other work
            i0, i1, i2 = np.uint32(faces[face, 0]), np.uint32(faces[face, 1]), np.uint32(faces[face, 2])
            turn = (screen[i1, 0] - screen[i0, 0]) * (screen[i2, 1] - screen[i0, 1])
            if turn >= (screen[i1, 1] - screen[i0, 1]) * (screen[i2, 0] - screen[i0, 0]):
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
            first, last = max(math.ceil(a[1]), y0), min(math.ceil(c[1]), y1)
            if first >= last:
                continue
            # Every edge is walked from its upper end, so two faces that share it leave no gap between them.
            long = (c[0] - a[0]) / (c[1] - a[1])
            upper, lower = (b[0] - a[0]) / max(b[1] - a[1], 1e-30), (c[0] - b[0]) / max(c[1] - b[1], 1e-30)
            per_x, per_y = -plane[0] / plane[2], -plane[1] / plane[2]
            for y in range(first, last):
                one = a[0] + (y - a[1]) * long
                other = a[0] + (y - a[1]) * upper if y < b[1] else b[0] + (y - b[1]) * lower
                start, stop = max(math.ceil(min(one, other) - 1e-7), x0), min(math.ceil(max(one, other) - 1e-7), x1)
                if silhouette:
                    for x in range(start - x0, stop - x0):
                        cover[np.uint64(y - y0), np.uint64(x)] = 1
                if not 0 <= y < height:
                    continue
                row, base = np.uint64(y), a[2] + (y - a[1]) * per_y - a[0] * per_x
                for x in range(max(start, 0), min(stop, width)):
                    column, nearness = np.uint64(x), np.float32(base + np.int32(x) * per_x)
                    # Stores that are always made are quicker than the masked ones that a branch would become.
                    before, shown = inverse_depth[row, column], face_ids[row, column]
                    face_ids[row, column] = shown + np.int32(first_face + face - shown) * np.int32(nearness > before)
                    inverse_depth[row, column] = max(nearness, before)
    return cover, (x0, y0, x1, y1)


@kernel
def _spans(face_ids: Array, faces: int) -> Array:
    """(N, 4): the face, the row, and the start and the stop of each stretch that shows one face; by face."""
    height, width = face_ids.shape
    spans, count = np.empty((height * width, 4), np.int32), 0
    edges = np.zeros(width + 1, np.uint32)
    for y in range(height):
        row, found = face_ids[y], np.uint64(1)
        for x in range(1, width):  # with no branch, which would be mispredicted at every edge
            edges[found] = x
            found += np.uint64(row[np.uint64(x)] != row[np.uint64(x - 1)])
        edges[found] = width
        for edge in range(np.int64(found)):
            start, stop = edges[edge], edges[edge + 1]
            spans[count, 0], spans[count, 1], spans[count, 2], spans[count, 3] = row[start], y, start, stop
            count += row[start] >= 0
    places, by_face = np.zeros(faces + 1, np.int32), np.empty((count, 4), np.int32)
    for span in range(count):
        places[spans[span, 0] + 1] += 1
    for face in range(faces):
        places[face + 1] += places[face]
    for span in range(count):
        for k in range(4):
            by_face[places[spans[span, 0]], k] = spans[span, k]
        places[spans[span, 0]] += 1
    return by_face


@kernel
def _interpolate(
    mesh: tuple[Array, Array, Array, Array],
    motion: Array,
    spans: Array,
    first_face: int,
    number: int,
    rays: tuple[Array, Array, bool],
    planes: tuple[Array, Array, Array],
) -> None:
    """Where a ray d meets the triangle abc, a's weight is d . (b x c): correct in perspective, and linear in d. The
    spans come face by face, so what is constant over a face is worked out once."""
    (vertices, faces, normals, colors), (ray_x, ray_y, orthographic), (bodies, normal, color) = mesh, rays, planes
    turn = motion[:, :3] / (motion[:3, :3] ** 2).sum(axis=0)  # the inverse transpose of a rotation times a scale
    face, weights, linear = -1, np.empty((3, 3)), np.empty((3, 3))
    for span in range(len(spans)):
        if spans[span, 0] - first_face != face:
            face = spans[span, 0] - first_face
            a = _moved(motion, vertices, faces[face, 0])
            b = _moved(motion, vertices, faces[face, 1])
            c = _moved(motion, vertices, faces[face, 2])
            if orthographic:
                a, b, c = (a[0], a[1], 1.0), (b[0], b[1], 1.0), (c[0], c[1], 1.0)
            wa, wb, wc = _cross(b, c), _cross(c, a), _cross(a, b)
            # The weights sum to this determinant over z, so a face seen from behind turns its normal by itself.
            factor = -1 / (abs(a[0] * wa[0] + a[1] * wa[1] + a[2] * wa[2]) + 1e-30)
            for j in range(3):
                weights[0, j], weights[1, j], weights[2, j] = wa[j] * factor, wb[j] * factor, wc[j] * factor
                linear[0, j] = linear[1, j] = linear[2, j] = 0
            for axis in range(3):
                for k in range(3):
                    value = turn[axis, 0] * normals[face, k, 0] + turn[axis, 1] * normals[face, k, 1]
                    value += turn[axis, 2] * normals[face, k, 2]
                    for j in range(3):
                        linear[axis, j] += value * weights[k, j]
        y, start, stop = np.uint64(spans[span, 1]), np.uint64(spans[span, 2]), np.uint64(spans[span, 3])
        dy = ray_y[y]
        for i in range(start, stop):
            bodies[y, i] = number
        for axis in range(3):
            slope, base = linear[axis, 0], linear[axis, 1] * dy + linear[axis, 2]
            for i in range(start, stop):
                normal[axis, y, i] = base + slope * ray_x[i]
        if len(colors):
            for i in range(start, stop):
                u = weights[0, 0] * ray_x[i] + weights[0, 1] * dy + weights[0, 2]
                v = weights[1, 0] * ray_x[i] + weights[1, 1] * dy + weights[1, 2]
                w = weights[2, 0] * ray_x[i] + weights[2, 1] * dy + weights[2, 2]
                for channel in range(3):
                    mixed = u * colors[face, 0, channel] + v * colors[face, 1, channel]
                    level = (mixed + w * colors[face, 2, channel]) / (u + v + w)
                    color[channel, y, i] = LINEAR_FROM_BYTE[min(max(int(level + 0.5), 0), 255)]


@kernel
def _depth(nearness: Array, far: np.float32) -> Array:
    flat, depth = nearness.ravel(), np.empty(nearness.size, np.float32)
    for i in range(len(flat)):
        depth[i] = np.float32(0) if flat[i] == 0 else far - flat[i] if far else np.float32(1) / flat[i]
    return depth.reshape(nearness.shape)


@kernel
def _normalise(normal: Array) -> None:
    x, y, z = normal[0], normal[1], normal[2]
    for i in range(len(x)):
        factor = np.float32(1) / math.sqrt(x[i] * x[i] + y[i] * y[i] + z[i] * z[i] + np.float32(1e-36))
        x[i] *= factor
        y[i] *= factor
        z[i] *= factor
