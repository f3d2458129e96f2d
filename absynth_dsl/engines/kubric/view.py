"""Kubric's Blender view, mended for Blender 5.

As released, it calls importers that are gone, sets Principled BSDF inputs that were renamed, builds the
compositor's nodes through an API that is gone, and reads cryptomatte channels whose names changed case.
"""

from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import OpenEXR

from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.assets.geometry.transforms import METRES_PER_MM
from absynth_dsl.core import Array
from absynth_dsl.engines.kubric.imports import Blender, blender, blender_utils, bpy, kubric
from absynth_dsl.errors import AbsynthError
from absynth_dsl.system import machine

# Of the view layer with many samples, and of that with one.
PASSES = (
    {"Image": "RGBA", "Depth": "FLOAT"},
    {"UV": "VECTOR", "Normal": "VECTOR", "CryptoObject00": "RGBA", "ObjectCoordinates": "RGBA", "Vector": "RGBA"},
)


class MeshObject(kubric.PhysicalObject):
    mesh: Mesh


@dataclass(frozen=True)
class Layers:
    radiance: Array
    body: Array
    depth: Array  # metres
    normal: Array  # (H, W, 3) in the world's frame


class Renderer(Blender):
    def __init__(self, scene: Any, **options: Any) -> None:
        self._meshes: dict[Mesh, Any] = {}
        self.device = "cpu"
        with patch.object(blender_utils, "set_up_exr_output_node", _exr_output_node):
            super().__init__(scene, **options)

    def set_exr_output_path(self, prefix: Path | None) -> None:
        self.exr_output_node.mute = prefix is None
        if prefix:
            self.exr_output_node.directory, self.exr_output_node.file_name = str(prefix.parent), f"{prefix.name}####"

    def add_asset(self, asset: Any) -> Any:
        if isinstance(asset, MeshObject):
            return self._add_mesh(asset)
        if isinstance(asset, kubric.PrincipledBSDFMaterial):
            return self._add_material(asset)
        return super().add_asset(asset)

    @blender_utils.prepare_blender_object  # type: ignore[untyped-decorator]
    def _add_mesh(self, asset: MeshObject) -> Any:
        if asset.mesh not in self._meshes:
            self._meshes[asset.mesh] = _blender_mesh(asset.mesh)
        added = bpy.data.objects.new(asset.uid, self._meshes[asset.mesh])
        added.material_slots[0].link = "OBJECT"  # copies share their mesh but not their material
        blender.register_object3d_setters(asset, added)
        asset.observe(blender.AttributeSetter(added, "scale"), "scale")
        setter = blender.AttributeSetter(added.material_slots[0], "material", self._convert_to_blender_object)
        asset.observe(setter, "material")
        return added

    @blender_utils.prepare_blender_object  # type: ignore[untyped-decorator]
    def _add_material(self, asset: Any) -> Any:
        material = bpy.data.materials.new(asset.uid)
        inputs = material.node_tree.nodes["Principled BSDF"].inputs
        for trait, name in {"color": "Base Color", "roughness": "Roughness", "metallic": "Metallic"}.items():
            asset.observe(blender.AttributeSetter(inputs[name], "default_value"), trait)
        return material

    def clear(self) -> None:
        """Empty the scene for the next job."""
        for asset in self.scene.assets:
            if asset is not self.scene.camera:
                self.scene.remove(asset)
        self._meshes.clear()
        bpy.data.orphans_purge(do_recursive=True)

    def choose_device(self, wanted: str) -> None:
        gpus = [] if wanted == "cpu" else _gpus()
        if wanted == "gpu" and not gpus:
            raise AbsynthError("`render.device` is gpu, but Cycles finds none that it can use; set it to auto or cpu")
        self.blender_scene.cycles.device = "GPU" if gpus else "CPU"
        self.device = ", ".join(gpus) or "cpu"

    def key_camera(self, frame: int) -> None:
        camera = self.blender_scene.camera
        for owner, names in ((camera, ("location", "rotation_quaternion")), (camera.data, ("lens", "ortho_scale"))):
            for name in names:
                owner.keyframe_insert(name, frame=frame)
        self.blender_scene.frame_end = frame

    def key_presence(self, asset: MeshObject, present: bool, frame: int) -> None:
        shown = asset.linked_objects[self]
        shown.hide_render = shown.hide_viewport = not present
        for name in "hide_render", "hide_viewport":
            shown.keyframe_insert(name, frame=frame)

    def key_pose(self, asset: MeshObject, frame: int) -> None:
        for name in "location", "rotation_quaternion":
            asset.linked_objects[self].keyframe_insert(name, frame=frame)

    def saved(self) -> bytes:
        """The file's bytes. The keyframes are then cleared, or they would move the camera of the next render."""
        path = Path(self.scratch_dir) / "saved.blend"
        camera = self.blender_scene.camera
        self.blender_scene.frame_set(1)
        self.set_exr_output_path(None)
        for image in bpy.data.images:
            if image.has_data or image.filepath:
                image.pack()
        bpy.ops.wm.save_as_mainfile(filepath=str(path), copy=True, compress=True)
        camera.animation_data_clear()
        camera.data.animation_data_clear()
        return path.read_bytes()

    def render_layers(self, objects: list[MeshObject]) -> Layers:
        self.set_exr_output_path(self.scratch_dir / "frame_")
        bpy.ops.render.render()
        [path] = Path(self.scratch_dir).glob("frame_*.exr")
        exr = OpenEXR.File(str(path), separate_channels=True)
        channels = {name.lower(): channel.pixels for name, channel in exr.channels().items()}
        path.unlink()
        hashes, indices = np.unique(channels["cryptoobject00.r"].view(np.uint32), return_inverse=True)
        numbers = {blender_utils.mm3hash(asset.uid): number for number, asset in enumerate(objects, 1)}
        body = np.array([numbers.get(code, 0) for code in hashes.tolist()], np.uint16)[indices]
        return Layers(
            radiance=np.dstack([channels[f"image.{name}"] for name in "rgb"]).astype(np.float32),
            body=body.reshape(channels["depth.v"].shape),
            depth=channels["depth.v"],
            normal=np.dstack([channels[f"normal.{name}"] for name in "xyz"]),
        )


def _exr_output_node(motion_blur: None) -> Any:
    """The compositor's node that writes Kubric's layers, under its names, into one file."""
    tree = bpy.context.scene.compositing_node_group = bpy.data.node_groups.new("passes", "CompositorNodeTree")
    bpy.context.scene.render.compositor_device = "CPU"  # it only copies, and a server has no display
    output = tree.nodes.new("CompositorNodeOutputFile")
    output.format.media_type, output.format.use_exr_interleave = "MULTI_LAYER_IMAGE", True
    for layer, names in zip(bpy.context.scene.view_layers, PASSES, strict=True):
        source = tree.nodes.new("CompositorNodeRLayers")
        source.layer = layer.name
        for name, kind in names.items():
            output.file_output_items.new(kind, name)
            tree.links.new(source.outputs[name], output.inputs[name])
    return output


@cache
def _gpus() -> list[str]:
    """Turns on the GPUs of the first of Cycles' back ends that has any, and names them."""
    preferences = bpy.context.preferences.addons["cycles"].preferences
    for kind, *_ in preferences.get_device_types(bpy.context):
        if kind != "NONE" and (
            gpus := [device for device in preferences.get_devices_for_type(kind) if device.type != "CPU"]
        ):
            preferences.compute_device_type = kind
            for device in gpus:
                device.use = True
            return [device.name for device in gpus]
    return []


@cache
def shared_view() -> Renderer:
    """One view a process: Blender corrupts its heap when it is reset again and again."""
    scene = kubric.Scene(frame_start=1, frame_end=1)
    scene.camera = kubric.PerspectiveCamera(max_render_distance=1e6)
    view = Renderer(scene, adaptive_sampling=False)
    _economise(view.blender_scene)
    view.blender_scene.render.threads_mode = "FIXED"
    view.blender_scene.render.threads = machine.cores()
    view.exr_output_node.format.color_depth, view.exr_output_node.format.exr_codec = "32", "NONE"
    return view


def _economise(settings: Any) -> None:
    """What we change of Kubric's defaults for speed, besides the number of samples."""
    settings.render.use_persistent_data = False  # with it, Blender corrupts its heap when the passes change
    settings.cycles.caustics_reflective = settings.cycles.caustics_refractive = False
    settings.cycles.denoising_prefilter, settings.cycles.denoising_quality = "FAST", "BALANCED"
    settings.cycles.sampling_pattern = "TABULATED_SOBOL"
    settings.world.cycles.sampling_method, settings.world.cycles.sample_map_resolution = "MANUAL", 256


def _blender_mesh(mesh: Mesh) -> Any:
    data = bpy.data.meshes.new("mesh")
    data.from_pydata(mesh.vertices * METRES_PER_MM, [], mesh.faces.tolist(), shade_flat=False)
    data.normals_split_custom_set(mesh.normals.reshape(-1, 3))
    data.materials.append(None)
    if len(mesh.colors):
        rgba = np.insert(mesh.colors.reshape(-1, 3) / np.float32(255), 3, 1, axis=1)
        data.color_attributes.new("color", "BYTE_COLOR", "CORNER").data.foreach_set("color_srgb", rgba.ravel())
    if len(mesh.uv):
        data.attributes.new("uv", "FLOAT_VECTOR", "CORNER").data.foreach_set("vector", mesh.uv.ravel())
    return data
