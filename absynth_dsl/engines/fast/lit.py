"""A job prepared for lit shading: its materials, sky, lamps and shadow maps."""

import math

import cv2
import numpy as np

from absynth_dsl.assets import hdris, textures
from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.core import Array, Body, Job
from absynth_dsl.core.job import DECAL_ROUGHNESS, SPOT_BLEND, Light
from absynth_dsl.engines.fast import clear, shadows, surfaces
from absynth_dsl.engines.fast.edges import round_edges, smooth_edges
from absynth_dsl.engines.fast.environment import ROUGHNESS, SIDE, environment, look_up
from absynth_dsl.engines.fast.finishes import ALONG_GROOVES, GROOVED
from absynth_dsl.engines.fast.reflections import Reflections
from absynth_dsl.engines.fast.shading import LAMP, MATERIAL, MIP_LEVELS, TEXTURE_SIDE, shade
from absynth_dsl.engines.gbuffer import GBuffer
from absynth_dsl.engines.raster import Canvas
from absynth_dsl.imaging.colors import LINEAR_FROM_BYTE

SUN_MM = 1e8


class LitScene:
    """What all views of a job share."""

    def __init__(self, job: Job, placed: list[tuple[Mesh, Array]]) -> None:
        casters = placed[:-1] if job.floor else placed
        radii = [math.hypot(*m[:3, :3] @ mesh.size_mm) / 2 for mesh, m in casters]
        radius = max((math.hypot(*m[:3, 3]) + r for (_, m), r in zip(casters, radii, strict=True)), default=1)
        self._reach_mm = float(np.median(radii[: job.labelled or None] or [1]))
        casters = [
            own for own, body in zip(casters, job.bodies, strict=False) if not (body.absent or body.material.clear)
        ]
        self._bodies = [(body, mesh) for body, (mesh, _) in zip(job.bodies, placed, strict=True)]
        self._detailed = any(surfaces.has_detail(*pair) for pair in self._bodies)
        self._own_colors = self._detailed or any(body.material.color is None for body in job.bodies)
        self._reflections = Reflections(job, placed, 2 * radius) if job.reflections else None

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
        self._to_light = np.array([0, 0, 1e-6])  # the mean direction of the lamps
        on_floor = self._sky[-1, SIDE // 2, SIDE // 2, :3].copy()
        for index, light in enumerate(lights):
            target = np.array(light.target_mm, float)
            distance = SUN_MM if light.type == "sun" else math.dist(light.position_mm, target)
            towards = (light.position_mm - target) / math.dist(light.position_mm, target)
            near = target + towards * min(
                distance, 50 * radius
            )  # from farther off, a map's depths would lose precision
            self._maps.append(cast := shadows.shadow_map(near, light.softness_deg, casters, radius, job.cameras[0]))
            color = np.multiply(light.color, distance**2)
            self._lamps[index] = target + towards * distance, target, color, cast.spread, _beam(light)
            self._to_light += towards * max(light.color)
            on_floor += np.multiply(light.color, towards[2])

        self._materials, self._pictures = _materials(job, self._bodies)
        self._floor = np.zeros((3, 3), np.float32)
        if job.floor:
            small = TEXTURE_SIDE >> (MIP_LEVELS - 1)
            mean = LINEAR_FROM_BYTE[self._pictures[MIP_LEVELS - 1, :small, :small]].mean((0, 1))
            lit = on_floor * self._materials[-1]["color"] * 0.85  # some of it lies in shadow
            self._floor[:] = lit, mean, job.floor.world_from_body.translation_mm

    def view(self, canvas: Canvas, behind: Array | None = None) -> tuple[GBuffer, Array]:
        """With its (H, W, 3) radiance. `behind` is that of the same view without the clear bodies."""
        camera = canvas.camera
        shape = camera.height, camera.width
        colors = np.empty((3, *(shape if self._own_colors else (0, 0))), np.float32)
        gbuffer = canvas.gbuffer(colors if self._own_colors else None)
        world_from_camera = np.linalg.inv(transforms.matrix(camera.camera_from_world)).astype(np.float32)
        ray_x, ray_y = transforms.rays(camera)
        ids, normal = gbuffer.body, round_edges(gbuffer.depth, gbuffer.normal, ray_x, ray_y)
        if self._detailed:
            covered = surfaces.add_detail(self._bodies, canvas, gbuffer, self._to_light, colors, normal)
            ids = np.where(covered, np.uint16(len(self._bodies) + 1), ids)
        visibility = shadows.visibility(camera, gbuffer, self._maps, self._reach_mm)
        mirrors = np.empty((*(shape if self._reflections else (0, 0)), 6), np.float32)
        radiance = shade(
            (ids, gbuffer.depth, normal, colors),
            (world_from_camera, ray_x, ray_y),
            self._materials,
            self._pictures,
            self._lamps,
            (self._sky, self._sky_rotation, self._floor, visibility),
            mirrors,
        )
        if not gbuffer.body.all():
            right, down, ahead = (self._sky_rotation @ world_from_camera[:3, :3]).T
            directions = ray_x[:, None] * right + (ray_y[:, None] * down + ahead)[:, None]
            sky = look_up(hdris.load(self._lighting.hdri, 512)[0], directions)
            np.copyto(
                radiance, sky * self._lighting.intensity + self._lighting.ambient, where=gbuffer.body[..., None] == 0
            )
        if behind is not None:
            radiance += clear.transmitted(behind, _panes(self._bodies), ids, gbuffer, camera)
        if self._reflections:
            radiance = self._reflections(radiance, mirrors, camera, gbuffer, normal)
        return gbuffer, smooth_edges(radiance, ids, gbuffer.depth, normal)


def _panes(bodies: list[tuple[Body, Mesh]]) -> Array:
    """The table of `clear.transmitted`."""
    table = np.zeros((len(bodies) + 2, 4), np.float32)
    for number, (body, mesh) in enumerate(bodies, 1):
        if body.material.clear:
            table[number] = *(body.material.color or (1, 1, 1)), (mesh.size_mm * body.scale).min()
    return table


def _beam(light: Light) -> tuple[float, float]:
    if light.type == "spot":
        edge = math.cos(math.radians(light.cone_deg / 2))
        return edge, edge + (1 - edge) * SPOT_BLEND
    return (0, 1) if light.type == "area" else (-2, -1)


def _materials(job: Job, bodies: list[tuple[Body, Mesh]]) -> tuple[Array, Array]:
    """A record for each body, then one for decals, and the last body's again; and the pictures that they index. The
    first pictures are the floor's levels."""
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

    records = np.zeros(len(bodies) + 2, MATERIAL)
    for index, (body, mesh) in enumerate(bodies):
        look = body.material
        roughness = look.roughness * (ALONG_GROOVES if look.finish and look.finish.type in GROOVED else 1)
        texture_from_world = np.zeros((3, 4))
        picture = 0
        if look.texture:
            texture_from_world = np.linalg.inv(transforms.matrix(body.world_from_body))[:3] / look.texture.size_mm
            texture_from_world[:2, 3] += look.texture.offset
            picture = 0 if body is job.floor else MIP_LEVELS + names.index(look.texture.image)
        records[index] = (
            (0, 0, 0) if look.clear else look.color or (1, 1, 1),
            not look.clear and (look.color is None or surfaces.has_detail(body, mesh)),
            look.metallic,
            roughness,
            _level(roughness),
            picture,
            look.texture.strength if look.texture else 0,
            texture_from_world,
        )
    records[-2] = (1, 1, 1), True, 0, DECAL_ROUGHNESS, _level(DECAL_ROUGHNESS), 0, 0, np.zeros((3, 4))
    records[-1] = records[len(bodies) - 1]
    return records, pictures


def _level(roughness: float) -> float:
    return float(np.interp(roughness, ROUGHNESS, range(len(ROUGHNESS)))) * 0.999
