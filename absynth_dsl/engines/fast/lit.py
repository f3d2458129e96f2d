"""A job prepared for lit shading: its materials, sky, lamps and shadow maps."""

import math

import cv2
import numpy as np

from absynth_dsl import textures
from absynth_dsl.arrays import Array
from absynth_dsl.colors import LINEAR_FROM_BYTE
from absynth_dsl.engines.fast import shadows
from absynth_dsl.engines.fast.edges import round_edges, smooth_edges
from absynth_dsl.engines.fast.environment import ROUGHNESS, SIDE, environment
from absynth_dsl.engines.fast.shading import FLOOR_LEVELS, LAMP, MATERIAL, TEXTURE_SIDE, shade
from absynth_dsl.engines.surfaces import Surfaces
from absynth_dsl.geometry import transforms
from absynth_dsl.geometry.mesh import Mesh
from absynth_dsl.job import Camera, Job


class LitScene:
    """What all views of a job share. Its last body is the floor."""

    def __init__(self, job: Job, placed: list[tuple[Mesh, Array]]) -> None:
        casters = placed[:-1]
        radii = [math.hypot(*m[:3, :3] @ mesh.size_mm) / 2 for mesh, m in casters]
        radius = max((math.hypot(*m[:3, 3]) + r for (_, m), r in zip(casters, radii, strict=True)), default=1)
        self._reach_mm = float(np.median(radii[: job.labelled or None] or [1]))

        lighting, sky = job.lighting, environment(job.lighting.hdri)
        self._sky_turn = transforms.about_z(-lighting.rotation_deg).astype(np.float32)
        self._sky = sky.levels * np.array([*[lighting.intensity] * 3, 1], np.float32)
        lamps = [(np.array(lamp.position_mm), lamp.color, lamp.softness_deg, lamp.type) for lamp in lighting.lights]
        if (sky.lamp_color * lighting.intensity).max() > 0.02:
            color = tuple(sky.lamp_color * lighting.intensity)
            lamps.append((sky.lamp_direction @ self._sky_turn, color, sky.lamp_softness_deg, "sun"))
        self._lamps, self._maps = np.zeros(len(lamps), LAMP), []
        on_floor = self._sky[-1, SIDE // 2, SIDE // 2, :3].copy()
        for place, (position, color, softness, kind) in enumerate(lamps):
            towards = position / np.linalg.norm(position)
            position = towards * 50 * radius if kind == "sun" else position
            self._maps.append(shadows.shadow_map(position, softness, casters, radius, job.cameras[0]))
            self._lamps[place] = position, np.multiply(color, position @ position), self._maps[-1].spread
            on_floor += np.multiply(color, towards[2])

        self._materials, self._pictures = _materials(job)
        floor = job.bodies[-1]
        small = TEXTURE_SIDE >> (FLOOR_LEVELS - 1)
        mean = LINEAR_FROM_BYTE[self._pictures[FLOOR_LEVELS - 1, :small, :small]].mean((0, 1))
        lit = on_floor * self._materials[-1]["color"] * 0.85  # some of it lies in shadow
        self._floor = np.array([lit, mean, floor.world_from_body.translation_mm], np.float32)

    def radiance(self, camera: Camera, surfaces: Surfaces, colors: Array) -> Array:
        """(H, W, 3). `colors` (3, H, W) are those of the meshes that show their own."""
        world_from_camera = np.linalg.inv(transforms.matrix(camera.camera_from_world)).astype(np.float32)
        normal = round_edges(surfaces.depth, surfaces.normal, *transforms.rays(camera))
        seen = surfaces.body, surfaces.depth, normal, colors
        view = world_from_camera, *transforms.rays(camera)
        openness = shadows.openness(camera, surfaces, self._maps, self._reach_mm)
        light = self._sky, self._sky_turn, self._floor, openness
        return smooth_edges(shade(seen, view, self._materials, self._pictures, self._lamps, light), *seen[:3])


def _materials(job: Job) -> tuple[Array, Array]:
    """A record for each body, and the pictures that they index. The first pictures are the floor's levels."""
    names = list(dict.fromkeys(body.material.texture.image for body in job.bodies[:-1] if body.material.texture))
    pictures = np.empty((FLOOR_LEVELS + len(names), TEXTURE_SIDE, TEXTURE_SIDE, 3), np.uint8)
    floor = job.bodies[-1].material.texture
    level = textures.texture(floor.image) if floor else np.full_like(pictures[0], 255)
    for place in range(FLOOR_LEVELS):
        pictures[place, : len(level), : len(level)] = level
        level = cv2.resize(level, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    for place, name in enumerate(names, FLOOR_LEVELS):
        pictures[place] = textures.texture(name)

    records = np.zeros(len(job.bodies), MATERIAL)
    for place, body in enumerate(job.bodies):
        look, texture_from_world, picture = body.material, np.zeros((3, 4)), 0
        if look.texture:
            texture_from_world = np.linalg.inv(transforms.matrix(body.world_from_body))[:3] / look.texture.size_mm
            texture_from_world[:2, 3] += look.texture.offset
            picture = FLOOR_LEVELS + names.index(look.texture.image) if place < len(job.bodies) - 1 else 0
        records[place] = (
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
