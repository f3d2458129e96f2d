"""The shader nodes for what Kubric's materials have no field for: textures, finishes, transmission and decals."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from absynth_dsl.assets import textures
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.assets.geometry.transforms import METRES_PER_MM
from absynth_dsl.core import Array, Body
from absynth_dsl.core.job import (
    BRUSH_STROKE,
    DECAL_FACING,
    DECAL_ROUGHNESS,
    REFRACTIVE_INDEX,
    SPANGLE,
    Decal,
    Finish,
    Texture,
)
from absynth_dsl.engines.kubric.imports import bpy

Socket = Any
"""A node's output, or a constant."""


@dataclass
class Pictures:
    """Blender's images, of which bodies share each."""

    _made: dict[Any, Any] = field(default_factory=dict)

    def __call__(self, key: Any, pixels: Array) -> Any:
        if key not in self._made:
            rgba = pixels if pixels.shape[2] == 4 else np.insert(pixels, 3, 255, axis=2)
            self._made[key] = image = bpy.data.images.new("texture", *pixels.shape[1::-1], alpha=pixels.shape[2] == 4)
            image.pixels.foreach_set((rgba[::-1] / np.float32(255)).ravel())  # Blender's rows run upwards
        return self._made[key]


class Nodes:
    def __init__(self, tree: Any, body: Body, mesh: Mesh, pictures: Pictures) -> None:
        self._tree, self._body, self._mesh, self._pictures = tree, body, mesh, pictures
        self._shader = tree.nodes["Principled BSDF"]
        self._coordinates = self._node("TexCoord").outputs

    def build(self) -> None:
        look = self._body.material
        color = self._own_colors() if look.color is None else (*look.color, 1)
        color = self._patterned(color, look.texture) if look.texture and look.color else color
        color = self._finished(color, look.finish) if look.finish else color
        inputs = {"Base Color": color, "Metallic": look.metallic, "Roughness": look.roughness}
        inputs["Transmission Weight"] = float(look.clear)
        for decal in self._body.decals:
            ink, cover = self._decal(decal)
            paper = {"Base Color": ink, "Metallic": 0, "Roughness": DECAL_ROUGHNESS, "Transmission Weight": 0}
            inputs = {name: self._mix(cover, own, paper[name]) for name, own in inputs.items()}
        self._connect(self._shader, inputs | {"IOR": REFRACTIVE_INDEX})

    def _own_colors(self) -> Socket:
        color = self._node("VertexColor").outputs["Color"]
        for number, texture in enumerate(self._mesh.textures):
            uv = self._node("Attribute", attribute_name="uv").outputs["Vector"]
            picture = self._node("TexImage", {"Vector": uv}, image=self._pictures((self._mesh, number), texture))
            is_its = self._math("COMPARE", self._node("SeparateXYZ", {0: uv}).outputs[2], number, 0.5)
            color = self._mix(is_its, color, picture.outputs["Color"])
        return color

    def _patterned(self, color: Socket, texture: Texture) -> Socket:
        scale = np.divide(self._body.scale, texture.size_mm * METRES_PER_MM)
        picture = self._node(
            "TexImage",
            {"Vector": self._mapped(scale, (*texture.offset, 0))},
            image=self._pictures(texture.image, textures.texture(texture.image)),
            extension="MIRROR",
            projection="FLAT" if self._body.mesh == "plane" else "BOX",
        )
        return self._mix(texture.strength, color, picture.outputs["Color"], "MULTIPLY")

    def _finished(self, color: Socket, finish: Finish) -> Socket:
        """As the fast engine's, but from Blender's noise, and with true anisotropy."""
        grains, axis = np.full(3, 1 / (finish.grain_mm * METRES_PER_MM)), np.eye(3)[finish.axis]
        shift = [finish.seed] * 3
        if finish.type == "galvanised":
            cells = self._node("TexVoronoi", {"Vector": self._mapped(grains / SPANGLE, shift), "Scale": 1})
            return self._shaded(color, self._node("SeparateXYZ", {0: cells.outputs["Color"]}).outputs[0], 0.8, 0.4)
        if finish.type == "cast":
            self._bump(self._noise(self._mapped(grains, shift)), finish, 0.5)
            return self._shaded(color, self._noise(self._mapped(grains / 4, shift)), 0.85, 0.5)
        if finish.type == "turned":
            point = self._mapped(grains, (0, 0, 0))
            along = self._vector("CROSS_PRODUCT", axis, point)
            run = self._math("ADD", self._vector("LENGTH", along), self._vector("DOT_PRODUCT", point, axis))
            marks = self._noise(self._node("CombineXYZ", {0: run, 1: finish.seed}).outputs[0])
        else:
            along, marks = axis, self._noise(self._mapped(grains / (1 + (BRUSH_STROKE - 1) * axis), shift))
        across = self._vector("CROSS_PRODUCT", self._coordinates["Normal"], along)
        tangent = self._node("VectorTransform", {0: across}, convert_from="OBJECT", convert_to="WORLD").outputs[0]
        self._connect(self._shader, {"Anisotropic": 0.8, "Tangent": self._vector("NORMALIZE", tangent)})
        self._bump(marks, finish, 0.15)
        return self._shaded(color, marks, 0.88, 0.6)

    def _decal(self, decal: Decal) -> tuple[Socket, Socket]:
        """Its colour, and how far it covers."""
        rows = np.array(decal.uvw_from_mesh)
        along = (self._vector("DOT_PRODUCT", self._coordinates["Object"], row[:3] / METRES_PER_MM) for row in rows)
        u, v, w = (self._math("ADD", own, row[3]) for own, row in zip(along, rows, strict=True))
        image = self._pictures(("decal", decal.image), textures.decal(decal.image))
        uv = self._node("CombineXYZ", {0: u, 1: v}).outputs[0]
        picture = self._node("TexImage", {"Vector": uv}, image=image, extension="CLIP").outputs
        facing = self._vector("DOT_PRODUCT", self._coordinates["Normal"], rows[2, :3])
        reached = self._math(
            "MULTIPLY", self._math("GREATER_THAN", w, 0), self._math("GREATER_THAN", facing, DECAL_FACING)
        )
        return picture["Color"], self._math("MULTIPLY", picture["Alpha"], reached)

    def _shaded(self, color: Socket, noise: Socket, mean: float, span: float) -> Socket:
        return self._mix(1, color, self._math("MULTIPLY_ADD", noise, span, mean - span / 2), "MULTIPLY")

    def _bump(self, height: Socket, finish: Finish, slope: float) -> None:
        distance = slope * finish.grain_mm * self._body.scale[0] * METRES_PER_MM
        self._connect(self._shader, {"Normal": self._node("Bump", {"Height": height, "Distance": distance}).outputs[0]})

    def _noise(self, point: Socket) -> Socket:
        return self._node("TexNoise", {"Vector": point, "Scale": 0.7, "Detail": 0}).outputs[0]

    def _mapped(self, scale: Any, shift: Any) -> Socket:
        inputs = {"Vector": self._coordinates["Object"], "Scale": scale, "Location": shift}
        return self._node("Mapping", inputs).outputs[0]

    def _mix(self, share: Socket, one: Socket, other: Socket, blend: str = "MIX") -> Socket:
        colors = ((own, own, own, 1) if isinstance(own, int | float) else own for own in (one, other))
        return self._node("MixRGB", dict(enumerate([share, *colors])), blend_type=blend).outputs[0]

    def _math(self, operation: str, *inputs: Socket) -> Socket:
        return self._node("Math", dict(enumerate(inputs)), operation=operation).outputs[0]

    def _vector(self, operation: str, *inputs: Socket) -> Socket:
        outputs = self._node("VectorMath", dict(enumerate(inputs)), operation=operation).outputs
        return outputs["Value" if operation in ("DOT_PRODUCT", "LENGTH") else "Vector"]

    def _node(self, kind: str, inputs: dict[Any, Socket] | None = None, **settings: Any) -> Any:
        node = self._tree.nodes.new(f"ShaderNode{kind}")
        for name, value in settings.items():
            setattr(node, name, value)
        self._connect(node, inputs or {})
        return node

    def _connect(self, node: Any, inputs: dict[Any, Socket]) -> None:
        for name, value in inputs.items():
            if isinstance(value, bpy.types.NodeSocket):
                self._tree.links.new(value, node.inputs[name])
            else:
                node.inputs[name].default_value = value
