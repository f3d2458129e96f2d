"""3MF, with its production and materials extensions. Its colours are sRGB."""

import zipfile
from functools import cache
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
from lxml import etree
from trimesh.util import unique_name

from absynth_dsl.assets.cad.assembly import Assembly, Body, Surface, limit_nodes, limit_triangles
from absynth_dsl.assets.cad.texture import open_texture
from absynth_dsl.assets.formats import MAX_FILE_BYTES
from absynth_dsl.core import Array
from absynth_dsl.errors import AbsynthError

MM_PER_UNIT = {"micron": 0.001, "millimeter": 1, "centimeter": 10, "inch": 25.4, "foot": 304.8, "meter": 1000}
PATH = "{http://schemas.microsoft.com/3dmanufacturing/production/2015/06}path"
Key = tuple[str, str]  # a file of the archive, and an id in it


def read(path: Path) -> Assembly:
    with zipfile.ZipFile(path) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_FILE_BYTES:
            raise AbsynthError(f"unpacks to more than the limit of {MAX_FILE_BYTES >> 20} MB")
        return Package(archive).assembly()


class Package:
    def __init__(self, archive: zipfile.ZipFile) -> None:
        self._archive = archive
        self._members = {_plain(name): name for name in archive.namelist()}
        self._xml, self._resources, self._palette = cache(self._parse), cache(self._by_id), cache(self._read_palette)
        self._missing = list[str]()
        self._triangles = 0

    def assembly(self) -> Assembly:
        links = self._xml("_rels/.rels") if "_rels/.rels" in self._members else ()
        targets = (_plain(link.get("Target")) for link in links if link.get("Type", "").endswith("/3dmodel"))
        root = next(targets, "3d/3dmodel.model")
        found: dict[Key, tuple[str, Surface]] = {}
        names: set[str] = set()
        bodies = []
        pending = [(root, item, np.eye(4), "") for item in self._xml(root).iterfind("{*}build/{*}item")]
        for file, reference, parent, whole in pending:
            key = _plain(reference.get(PATH, file)), reference.get("objectid")
            target = self._resources(key[0])[key[1]]
            transform = parent @ _transform(reference)
            name = target.get("name")
            components = target.findall("{*}components/{*}component")
            if not name or (whole and name.lower().startswith("body")):  # SolidWorks names the part, not its one body
                name = whole.partition("(")[0] or key[1]
            pending += [(key[0], own, transform, target.get("name", "") * (len(components) == 1)) for own in components]
            limit_nodes(len(pending))
            if (mesh := target.find("{*}mesh")) is not None and target.get("type", "model") == "model":
                if key not in found:
                    names.add(name := unique_name(name, names))
                    found[key] = name, self._surface(key[0], target, mesh)
                bodies.append(Body(*found[key], transform))
        return Assembly(bodies, MM_PER_UNIT[self._xml(root).get("unit", "millimeter")], tuple(self._missing))

    def _surface(self, file: str, target: Any, mesh: Any) -> Surface:
        faces = mesh.findall("{*}triangles/{*}triangle")
        self._triangles += len(faces)
        limit_triangles(self._triangles)
        vertices = _numbers(mesh.findall("{*}vertices/{*}vertex"), "x", "y", "z")
        triangles = vertices[_numbers(faces, "v1", "v2", "v3").astype(np.uint32)]
        groups = np.array([face.get("pid", target.get("pid", "")) for face in faces])
        surface = Surface(triangles)
        for group in np.unique(groups).tolist():
            palette, texture = self._palette(file, group)
            if len(palette):
                own = np.flatnonzero(groups == group)
                default = target.get("pindex", 0)
                rows = [[faces[f].get(p, faces[f].get("p1", default)) for p in ("p1", "p2", "p3")] for f in own]
                values = palette[np.array(rows, int)]
                surface = surface.painted(own, values) if texture is None else surface.textured(own, texture, values)
        return surface

    def _read_palette(self, file: str, group: str) -> tuple[Array, Array | None]:
        """(N, 3) colours, or (N, 2) coordinates with their texture. It is empty where the group has neither."""
        resource = self._resources(file).get(group, etree.Element("none"))
        if coordinates := resource.findall("{*}tex2coord"):
            name = self._resources(file)[resource.get("texid")].get("path")
            if _plain(name) in self._members and (texture := open_texture(self._content(_plain(name)))) is not None:
                return _numbers(coordinates, "u", "v"), texture
            self._missing.append(name)
        texts = [own.get("displaycolor", own.get("color")) for own in resource]
        return np.array([list(bytes.fromhex(text[1:7])) for text in texts if text], np.uint8), None

    def _by_id(self, file: str) -> dict[str, Any]:
        return {resource.get("id"): resource for resource in self._xml(file).iterfind("{*}resources/{*}*")}

    def _parse(self, file: str) -> Any:
        return etree.fromstring(self._content(file), etree.XMLParser(resolve_entities=False, remove_comments=True))

    def _content(self, file: str) -> bytes:
        return self._archive.read(self._members[file])


def _plain(name: str) -> str:
    return unquote(name).replace("\\", "/").strip("/").lower()


def _numbers(elements: list[Any], *names: str) -> Array:
    return np.array([float(element.get(name)) for element in elements for name in names]).reshape(-1, len(names))


def _transform(reference: Any) -> Array:
    transform = np.eye(4)
    if text := reference.get("transform"):
        transform[:3] = np.array(text.split(), float).reshape(4, 3).T
    return transform
