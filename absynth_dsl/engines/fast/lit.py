"""A job prepared for lit shading: its materials, sky, lamps and shadow maps."""

import math

import cv2
import numpy as np

from absynth_dsl.assets import hdris, textures
from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.core import Array, Camera, Job
from absynth_dsl.core.job import SPOT_BLEND, Light
from absynth_dsl.engines.fast import shadows
from absynth_dsl.engines.fast.edges import round_edges, smooth_edges
from absynth_dsl.engines.fast.environment import ROUGHNESS, SIDE, environment, look_up
from absynth_dsl.engines.fast.shading import LAMP, MATERIAL, MIP_LEVELS, TEXTURE_SIDE, shade
from absynth_dsl.engines.gbuffer import GBuffer
from absynth_dsl.imaging.colors import LINEAR_FROM_BYTE

SUN_MM = 1e8


class LitScene:
    """What all views of a job share."""

    def __init__(self, job: Job, placed: list[tuple[Mesh, Array]]) -> None:
        casters = placed[:-1] if job.floor else placed
        radii = [math.hypot(*m[:3, :3] @ mesh.size_mm) / 2 for mesh, m in casters]
        radius = max((math.hypot(*m[:3, 3]) + r for (_, m), r in zip(casters, radii, strict=True)), default=1)
        self._reach_mm = float(np.median(radii[: job.labelled or None] or [1]))

        self._lighting = lighting = job.lighting
        sky = environment(lighting.hdri, bool(job.floor))
        lights = list(lighting.lights)
        self._sky_rotation = transforms.about_z(-lighting.rotation_deg).astype(np.float32)
        self._sky = sky.levels.copy()
        self._sky[..., :3] = sky.levels[..., :3] * lighting.intensity + (1 - sky.levels[..., 3:]) * lighting.ambient
        if (color := sky.lamp_color * lighting.intensity).max() > 0.02:
            towards = (sky.lamp_direction @ self._sky_rotation).tolist()
            lights.append(
                Light(type="sun", position_mm=towards, color=color.tolist(), softness_deg=sky.lamp_softness_deg)
            )
        self._lamps = np.zeros(len(lights), LAMP)
        self._maps = []
        on_floor = self._sky[-1, SIDE // 2, SIDE // 2, :3].copy()
        for index, light in enumerate(lights):
            distance = SUN_MM if light.type == "sun" else math.hypot(*light.position_mm)
            towards = np.divide(light.position_mm, math.hypot(*light.position_mm))
            near = towards * min(distance, 50 * radius)  # from farther off, a map's depths would lose their precision
            self._maps.append(cast := shadows.shadow_map(near, light.softness_deg, casters, radius, job.cameras[0]))
            self._lamps[index] = towards * distance, np.multiply(light.color, distance**2), cast.spread, _beam(light)
            on_floor += np.multiply(light.color, towards[2])

        self._materials, self._pictures = _materials(job)
        self._floor = np.zeros((3, 3), np.float32)
        if job.floor:
            small = TEXTURE_SIDE >> (MIP_LEVELS - 1)
            mean = LINEAR_FROM_BYTE[self._pictures[MIP_LEVELS - 1, :small, :small]].mean((0, 1))
            lit = on_floor * self._materials[-1]["color"] * 0.85  # some of it lies in shadow
            self._floor[:] = lit, mean, job.floor.world_from_body.translation_mm

    def radiance(self, camera: Camera, gbuffer: GBuffer, colors: Array) -> Array:
        """(H, W, 3). `colors` (3, H, W) are those of the meshes that show their own."""
        world_from_camera = np.linalg.inv(transforms.matrix(camera.camera_from_world)).astype(np.float32)
        ray_x, ray_y = transforms.rays(camera)
        seen = gbuffer.body, gbuffer.depth, round_edges(gbuffer.depth, gbuffer.normal, ray_x, ray_y), colors
        light = (
            self._sky,
            self._sky_rotation,
            self._floor,
            shadows.visibility(camera, gbuffer, self._maps, self._reach_mm),
        )
        radiance = shade(seen, (world_from_camera, ray_x, ray_y), self._materials, self._pictures, self._lamps, light)
        if not gbuffer.body.all():
            right, down, ahead = (self._sky_rotation @ world_from_camera[:3, :3]).T
            directions = ray_x[:, None] * right + (ray_y[:, None] * down + ahead)[:, None]
            sky = look_up(hdris.load(self._lighting.hdri, 512)[0], directions)
            np.copyto(
                radiance, sky * self._lighting.intensity + self._lighting.ambient, where=gbuffer.body[..., None] == 0
            )
        return smooth_edges(radiance, *seen[:3])


def _beam(light: Light) -> tuple[float, float]:
    if light.type == "spot":
        edge = math.cos(math.radians(light.cone_deg / 2))
        return edge, edge + (1 - edge) * SPOT_BLEND
    return (0, 1) if light.type == "area" else (-2, -1)


def _materials(job: Job) -> tuple[Array, Array]:
    """A record for each body, and the pictures that they index. The first pictures are the floor's levels."""
    others = (body.material.texture for body in job.bodies if body is not job.floor)
    names = list(dict.fromkeys(texture.image for texture in others if texture))
    pictures = np.empty((MIP_LEVELS + len(names), TEXTURE_SIDE, TEXTURE_SIDE, 3), np.uint8)
    floor = job.floor and job.floor.material.texture
    level = textures.texture(floor.image) if floor else np.full_like(pictures[0], 255)
    for index in range(MIP_LEVELS):
        pictures[index, : len(level), : len(level)] = level
        level = cv2.resize(level, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    for index, name in enumerate(names, MIP_LEVELS):
        pictures[index] = textures.texture(name)

    records = np.zeros(max(1, len(job.bodies)), MATERIAL)
    for index, body in enumerate(job.bodies):
        look = body.material
        texture_from_world = np.zeros((3, 4))
        picture = 0
        if look.texture:
            texture_from_world = np.linalg.inv(transforms.matrix(body.world_from_body))[:3] / look.texture.size_mm
            texture_from_world[:2, 3] += look.texture.offset
            picture = 0 if body is job.floor else MIP_LEVELS + names.index(look.texture.image)
        records[index] = (
            look.color or (1, 1, 1),
            look.color is None,
            look.metallic,
            look.roughness,
            np.interp(look.roughness, ROUGHNESS, range(len(ROUGHNESS))) * 0.999,
            picture,
            look.texture.strength if look.texture else 0,
            texture_from_world,
        )
    return records, pictures
