"""A job as a Kubric scene."""

import math
from typing import Any

import numpy as np

from absynth_dsl.assets import hdris
from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.assets.geometry.transforms import METRES_PER_MM
from absynth_dsl.core import Array, Camera, Job
from absynth_dsl.core.job import SPOT_BLEND, Light, Lighting
from absynth_dsl.engines.kubric.imports import kubric
from absynth_dsl.engines.kubric.materials import Nodes, Pictures
from absynth_dsl.engines.kubric.view import MeshObject, Renderer, shared_view

BOUNCES = 4


def build_scene(job: Job, meshes: MeshStore) -> tuple[Renderer, list[MeshObject]]:
    view = shared_view()
    lit = job.shading == "lit"
    view.clear()
    view.choose_device(job.device)
    view.samples_per_pixel, view.use_denoising = (job.samples, True) if lit else (1, False)
    objects = add_bodies(view, job, meshes)
    view.blender_scene.cycles.max_bounces = BOUNCES * (1 + any(body.material.clear for body in job.bodies))
    if lit:
        pictures = Pictures()
        for body, added in zip(job.bodies, objects, strict=True):
            Nodes(added.material.linked_objects[view].node_tree, body, added.mesh, pictures).build()
            if body.material.clear:  # without caustics, what lies behind it would be in the dark
                added.linked_objects[view].visible_shadow = added.linked_objects[view].visible_diffuse = False
        _add_lighting(view, job.lighting)
    return view, objects


def add_bodies(view: Renderer, job: Job, meshes: MeshStore) -> list[MeshObject]:
    objects = []
    for body in job.bodies:
        look = body.material
        color = kubric.Color(*(look.color or (1, 1, 1)))
        material = kubric.PrincipledBSDFMaterial(color=color, metallic=look.metallic, roughness=look.roughness)
        added = MeshObject(scale=body.scale, material=material, **placed(transforms.matrix(body.world_from_body)))
        added.mesh = meshes[body.mesh]
        view.scene.add(added)
        added.linked_objects[view].hide_render = body.absent
        objects.append(added)
    return objects


def place_camera(view: Renderer, camera: Camera) -> None:
    lens = view.scene.camera
    lens.focal_length, lens.shift_x, lens.shift_y, aspect = transforms.blender_lens(camera, lens.sensor_width)
    data = lens.linked_objects[view].data  # one camera serves as both kinds, since Kubric cannot swap it mid-scene
    data.type = "ORTHO" if camera.orthographic else "PERSP"
    data.ortho_scale = camera.width / camera.fx * METRES_PER_MM
    lens.min_render_distance = camera.near_mm * METRES_PER_MM
    world_from_camera = np.linalg.inv(transforms.matrix(camera.camera_from_world)) @ transforms.BLENDER_FROM_OPENCV
    lens.position, lens.quaternion = placed(world_from_camera).values()
    view.scene.resolution = (camera.width, camera.height)
    settings = view.blender_scene.render
    settings.pixel_aspect_x, settings.pixel_aspect_y = max(1, 1 / aspect), max(1, aspect)


def placed(world_from_object: Array) -> dict[str, Any]:
    position = world_from_object[:3, 3] * METRES_PER_MM
    return {"position": tuple(position), "quaternion": tuple(transforms.to_wxyz(world_from_object[:3, :3]))}


def _add_lighting(view: Renderer, lighting: Lighting) -> None:
    file = str(hdris.path(lighting.hdri))
    rotation = (0, 0, -math.radians(lighting.rotation_deg))
    strength = lighting.intensity * hdris.load(lighting.hdri)[1]
    view._set_ambient_light_hdri(file, rotation)
    view._set_background_hdri(file, rotation)
    tree = view.blender_scene.world.node_tree
    for panorama, shader in ((view.ambient_hdri_node, view.ambient_node), (view.bg_hdri_node, view.bg_node)):
        scaled = tree.nodes.get(name := f"{shader.name} light") or tree.nodes.new("ShaderNodeVectorMath")
        scaled.name = name
        scaled.operation = "MULTIPLY_ADD"
        scaled.inputs[1].default_value = [strength] * 3
        scaled.inputs[2].default_value = lighting.ambient
        tree.links.new(panorama.outputs["Color"], scaled.inputs[0])
        tree.links.new(scaled.outputs[0], shader.inputs["Color"])
    for light in lighting.lights:
        _add_light(view, light)


def _add_light(view: Renderer, light: Light) -> None:
    position = np.multiply(light.position_mm, METRES_PER_MM)
    offset = position - np.multiply(light.target_mm, METRES_PER_MM)
    distance = float(np.linalg.norm(offset))
    brightest = max(*light.color, 1e-9)
    angle = math.radians(light.softness_deg)
    radius, bulb_watts = distance * math.sin(angle / 2), 4 * math.pi * distance**2
    # Kubric's lamp, the watts that give an irradiance of 1 at its target, and what it has no field for.
    kinds: dict[str, tuple[Any, float, dict[str, Any]]] = {
        "sun": (kubric.DirectionalLight, 1, {"angle": angle}),
        "point": (kubric.PointLight, bulb_watts, {"shadow_soft_size": radius}),
        "spot": (
            kubric.core.lights.SpotLight,
            bulb_watts,
            {"shadow_soft_size": radius, "spot_size": math.radians(light.cone_deg), "spot_blend": SPOT_BLEND},
        ),
        "area": (kubric.RectAreaLight, bulb_watts / 4, {"shape": "DISK", "size": max(2 * radius, 1e-4)}),
    }
    kind, watts, settings = kinds[light.type]
    lamp = kind(
        position=tuple(position),
        quaternion=tuple(transforms.to_wxyz(transforms.rotation_to_z(offset / distance).T)),
        color=tuple(np.divide(light.color, brightest)),
        intensity=brightest * math.pi * watts,  # a white surface under an irradiance of pi has a radiance of 1
    )
    view.scene.add(lamp)
    for name, value in settings.items():
        setattr(lamp.linked_objects[view].data, name, value)
