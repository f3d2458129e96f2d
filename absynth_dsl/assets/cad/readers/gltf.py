"""glTF 2 and GLB. Their colours are linear, and their textures sRGB."""

import base64
import json
import struct
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation
from trimesh.units import unit_conversion
from trimesh.util import unique_name

from absynth_dsl.assets.cad.assembly import Assembly, Body, Surface, joined, limit_nodes, limit_triangles
from absynth_dsl.assets.cad.companions import locate
from absynth_dsl.assets.cad.texture import open_texture, sample, tinted
from absynth_dsl.assets.geometry import transforms
from absynth_dsl.core import Array
from absynth_dsl.errors import AbsynthError
from absynth_dsl.imaging.colors import LINEAR_FROM_BYTE, srgb_from_linear

TYPES = {5120: "i1", 5121: "u1", 5122: "<i2", 5123: "<u2", 5125: "<u4", 5126: "<f4"}
WIDTHS = {"SCALAR": 1, "VEC2": 2, "VEC3": 3, "VEC4": 4}
TRIANGLES, STRIP, FAN = 4, 5, 6
INSTANCING = "EXT_mesh_gpu_instancing"
# Those that are read, and those that change no shape.
EXTENSIONS = INSTANCING, "KHR_mesh_quantization", "KHR_materials_", "KHR_texture_", "EXT_texture_", "KHR_lights_"
Json = dict[str, Any]


def read(path: Path) -> Assembly:
    return read_bytes(path.read_bytes(), path.parent)


def read_bytes(content: bytes, folder: Path) -> Assembly:
    file = File(content, folder)
    if unknown := [name for name in file.tree.get("extensionsRequired", ()) if not name.startswith(EXTENSIONS)]:
        raise AbsynthError(f"needs the glTF extension {', '.join(unknown)}; export it without compression or that")
    meshes = file.tree.get("meshes", [])
    names: dict[str, int] = {}
    counts: dict[str, int] = {}
    for number, mesh in enumerate(meshes):
        names[unique_name(mesh.get("name", "GLTF"), names, counts)] = number
    listed = list(names)
    surface = cache(file.surface)
    bodies = [Body(listed[mesh], surface(mesh), transform, node) for mesh, transform, node in file.placements()]
    extras = meshes[0].get("extras") if meshes else None
    unit = isinstance(extras, dict) and extras.get("units")  # trimesh writes it
    return Assembly(bodies, unit_conversion(unit or "meters", "mm"), tuple(dict.fromkeys(file.missing)))


class File:
    def __init__(self, content: bytes, folder: Path) -> None:
        self._folder = folder
        self._binary = b""
        self.missing = list[str]()
        if content.startswith(b"glTF"):
            end = 20 + struct.unpack_from("<I", content, 12)[0]
            content, self._binary = content[20:end].rstrip(b"\0"), content[end + 8 :]
        self.tree: Json = json.loads(content)
        if not str(self.tree["asset"]["version"]).startswith("2"):
            raise ValueError("only version 2 is read")
        self._buffer = cache(self._read_buffer)
        self._texture: Any = cache(self._read_texture)
        self._tinted = cache(lambda index, factor: tinted(self._texture(index), factor))
        self._triangles = 0

    def placements(self) -> Iterator[tuple[int, Array, str]]:
        """Each mesh that the scene shows, with its transform and its node's name."""
        nodes, scenes = self.tree.get("nodes", []), self.tree.get("scenes")
        children = {child for node in nodes for child in node.get("children", ())}
        roots = scenes[self.tree.get("scene", 0)].get("nodes", []) if scenes else set(range(len(nodes))) - children
        pending = [(root, np.eye(4)) for root in roots]
        count = 0
        for number, parent in pending:
            node = nodes[number]
            transform = parent @ _transform(node)
            pending += [(child, transform) for child in node.get("children", ())]
            limit_nodes(len(pending))
            if "mesh" not in node:
                continue
            attributes = node.get("extensions", {}).get(INSTANCING, {}).get("attributes", {})
            columns = {name.lower(): self._accessor(index) for name, index in attributes.items() if name[0] != "_"}
            copies = min(map(len, columns.values()), default=1)
            limit_nodes(count := count + copies)
            for copy in range(copies):
                own = _transform({name: column[copy] for name, column in columns.items()})
                yield node["mesh"], transform @ own, node.get("name", "")

    def surface(self, mesh: int) -> Surface:
        """Its primitives are the faces of each material, not bodies."""
        primitives = [own for own in self.tree["meshes"][mesh]["primitives"] if "POSITION" in own["attributes"]]
        return joined(self._primitive(own) for own in primitives if own.get("mode", TRIANGLES) >= TRIANGLES)

    def _primitive(self, primitive: Json) -> Surface:
        vertices = self._accessor(primitive["attributes"]["POSITION"])
        mode = primitive.get("mode", TRIANGLES)
        indices = self._accessor(primitive["indices"])[:, 0] if "indices" in primitive else np.arange(len(vertices))
        faces = indices[: len(indices) // 3 * 3].reshape(-1, 3)
        if mode == STRIP:
            faces = np.column_stack([indices[:-2], indices[1:-1], indices[2:]])
            faces[1::2] = faces[1::2, ::-1].copy()
        elif mode == FAN:
            faces = np.column_stack([indices[:1].repeat(len(indices[2:])), indices[1:-1], indices[2:]])
        self._triangles += len(faces)
        limit_triangles(self._triangles)
        return self._colored(Surface(vertices[faces].astype(float)), primitive, faces)

    def _colored(self, surface: Surface, primitive: Json, faces: Array) -> Surface:
        """By the product of the material's factor, its texture and the vertices' own colours. With the last, a texture
        counts only at the vertices."""
        attributes = primitive["attributes"]
        if "material" not in primitive and "COLOR_0" not in attributes:
            return surface
        material = self.tree["materials"][primitive["material"]] if "material" in primitive else {}
        older = material.get("extensions", {}).get("KHR_materials_pbrSpecularGlossiness", {})
        base = material.get("pbrMetallicRoughness", {})
        factor = tuple(older.get("diffuseFactor", base.get("baseColorFactor", [1, 1, 1]))[:3])
        linear = np.array(factor, float)
        if "COLOR_0" in attributes:
            linear = linear * self._accessor(attributes["COLOR_0"], normalized=True)[faces, :3]
        if use := older.get("diffuseTexture", base.get("baseColorTexture")):
            texture = self._texture(use["index"])
            coordinates = attributes.get(f"TEXCOORD_{use.get('texCoord', 0)}")
            if texture is not None and coordinates is not None:
                moved = use.get("extensions", {}).get("KHR_texture_transform", {})
                rotation = transforms.about_z(np.degrees(moved.get("rotation", 0)))[:2, :2]
                uv = (self._accessor(coordinates) * moved.get("scale", 1)) @ rotation + moved.get("offset", 0)
                uv = uv[faces] * [1, -1] + [0, 1]
                if (linear == factor).all():
                    return surface.textured(..., self._tinted(use["index"], factor), uv)
                linear = linear * LINEAR_FROM_BYTE[sample(texture, uv)]
        return surface.painted(..., (255 * srgb_from_linear(linear.clip(0, 1))).round())

    def _read_texture(self, index: int) -> Array | None:
        stated = self.tree["textures"][index]
        sources = [own["source"] for own in (stated, *stated.get("extensions", {}).values()) if "source" in own]
        image = self.tree["images"][sources[0]] if sources else {}
        texture = open_texture(bytes(self._view(image)) if "bufferView" in image else self._uri(image.get("uri", "")))
        if texture is None:
            self.missing.append(image.get("uri", "")[:200] or f"texture {index}")
        return texture

    def _accessor(self, index: int, normalized: bool = False) -> Array:
        accessor = self.tree["accessors"][index]
        count, width = accessor["count"], WIDTHS[accessor["type"]]
        limit_triangles(count // 3)
        if "bufferView" in accessor:
            values = self._array(accessor, count, width)
        else:
            values = np.zeros((count, width), TYPES[accessor["componentType"]])
        if sparse := accessor.get("sparse"):
            changed = self._array(
                sparse["values"] | {"componentType": accessor["componentType"]}, sparse["count"], width
            )
            values[self._array(sparse["indices"], sparse["count"], 1)[:, 0]] = changed
        if (normalized or accessor.get("normalized")) and values.dtype.kind in "iu":
            return (values / np.iinfo(values.dtype).max).clip(-1)
        return values

    def _array(self, accessor: Json, count: int, width: int) -> Array:
        dtype = np.dtype(TYPES[accessor["componentType"]])
        stride = self.tree["bufferViews"][accessor["bufferView"]].get("byteStride") or width * dtype.itemsize
        return np.ndarray(
            (count, width), dtype, self._view(accessor), accessor.get("byteOffset", 0), (stride, dtype.itemsize)
        ).copy()

    def _view(self, accessor: Json) -> memoryview:
        view = self.tree["bufferViews"][accessor["bufferView"]]
        return memoryview(self._buffer(view["buffer"]))[view.get("byteOffset", 0) :][: view["byteLength"]]

    def _read_buffer(self, index: int) -> bytes:
        uri = self.tree["buffers"][index].get("uri")
        if (content := self._uri(uri) if uri else self._binary) is None:
            raise AbsynthError(f"needs the file {uri}, which is missing; put it beside this one")
        return content

    def _uri(self, uri: str) -> bytes | None:
        if uri.startswith("data:"):
            return base64.b64decode(uri.partition(",")[2])
        path = locate(self._folder, uri)
        return path.read_bytes() if path else None


def _transform(node: Json) -> Array:
    if "matrix" in node:
        return np.reshape(np.array(node["matrix"], float), (4, 4)).T
    transform = np.eye(4)
    xyzw = node["rotation"] if any(node.get("rotation", ())) else (0, 0, 0, 1)
    transform[:3, :3] = Rotation.from_quat(xyzw).as_matrix() * node.get("scale", 1)
    transform[:3, 3] = node.get("translation", 0)
    return transform
