"""Domain randomisation of materials and lights. They are drawn whatever the shading, so any job can be lit."""

import colorsys
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from absynth_dsl.assets.geometry import transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.assets.geometry.moments import area_vectors
from absynth_dsl.assets.textures import GENERATED, LIVERIES, pick
from absynth_dsl.assets.textures import texture as picture
from absynth_dsl.compiler.cameras import DISTANCE_OVER_NEAR
from absynth_dsl.core import Rng, job
from absynth_dsl.core.options import Varying
from absynth_dsl.errors import AbsynthError
from absynth_dsl.imaging.colors import LINEAR_FROM_BYTE, linear_from_srgb
from absynth_dsl.kinds import Item
from absynth_dsl.spec.appearance import Background, Lighting, srgb

# How often `random` draws each finish, whether it is metallic, and the range of its roughness.
FINISHES = {
    "matte": (0.2, 0, (0.6, 1.0)),
    "plastic": (0.3, 0, (0.3, 0.6)),
    "glossy": (0.2, 0, (0.08, 0.3)),
    "metal": (0.18, 1, (0.3, 0.6)),
    "polished": (0.12, 1, (0.05, 0.3)),
    "turned": (0, 1, (0.18, 0.38)),
    "brushed": (0, 1, (0.25, 0.42)),
    "cast": (0, 1, (0.5, 0.75)),
    "galvanised": (0, 1, (0.3, 0.5)),
    "rubber": (0, 0, (0.65, 0.95)),
    "glass": (0, 0, (0.0, 0.04)),
    "clear_plastic": (0, 0, (0.05, 0.18)),
}
_CHANCES = np.cumsum([chance for chance, _, _ in FINISHES.values()])
CLEAR = "glass", "clear_plastic"
GRAINS = 45, 110  # of a finish, along a part


def draw_material(item: Item, rng: Rng) -> job.Material:
    assert item.appearance
    finish, color = item.appearance.material.draw(rng), item.appearance.color.draw(rng)
    if color == "file" and item.imitates:
        own = item.meshes[item.imitates].colors
        color = (rng.choice(own)[0] / 255).tolist() if len(own) else "random"
    if color == "random" and item.mesh_name.startswith("shape:") and rng.random() < 0.35:
        color = "file"
    if finish == "random":  # a stated colour would not show on a mirror
        finish = list(FINISHES)[_CHANCES.searchsorted(rng.random() * _CHANCES[-1 if color == "random" else 2])]
    _, metallic, roughness = FINISHES[finish]
    if color == "file" and not len(item.mesh.colors):  # a distorted copy
        color = "random"
    texture = None
    marked = item.appearance.marked
    if color == "random" and not FINISHES[finish][0]:
        color = _natural_color(finish, rng)
    elif color == "random" and marked.support[1] and rng.random() < marked.draw(rng):
        length = item.size_mm.max()
        color = "white"
        texture = _texture(-1 - int(rng.integers(LIVERIES)), length * rng.uniform(1.2, 3), 1, rng)
    elif color == "random":
        color = _random_metal(rng) if metallic else _random_paint(rng)
        if rng.random() < (0.3 if item.part else 0.45):
            length = item.size_mm.max()
            texture = _texture(int(rng.integers(GENERATED)), length * rng.uniform(1.5, 8), rng.random() ** 1.5, rng)
    elif color == "file" and finish in CLEAR:  # a tint is one colour
        color = (np.median(item.mesh.colors, (0, 1)) / 255).tolist()
    return job.Material(
        color=None if color == "file" else _linear(color),
        metallic=metallic,
        roughness=rng.uniform(*roughness),
        texture=texture,
        hue_shift=rng.random(),
        finish=_draw_finish(finish, item.mesh, rng) if finish in job.MARKED else None,
        clear=finish in CLEAR,
    )


def _natural_color(finish: str, rng: Rng) -> job.Vector:
    if finish in CLEAR:
        return colorsys.hsv_to_rgb(rng.uniform(0.3, 0.62), rng.uniform(0, 0.06), 1)
    if finish == "rubber":
        return colorsys.hsv_to_rgb(rng.random(), rng.uniform(0, 0.12), rng.uniform(0.08, 0.24))
    if finish in ("cast", "galvanised"):
        return colorsys.hsv_to_rgb(
            rng.random(), rng.uniform(0, 0.06), rng.uniform(0.4 if finish == "cast" else 0.7, 0.9)
        )
    return _random_metal(rng)


def _draw_finish(name: Any, mesh: Mesh, rng: Rng) -> job.Finish:
    axis = _lathe_axis(mesh) if name == "turned" else int(mesh.size_mm.argmax())
    return job.Finish(type=name, axis=axis, grain_mm=mesh.size_mm.max() / rng.uniform(*GRAINS), seed=rng.uniform(9, 99))


@lru_cache(maxsize=1024)
def _lathe_axis(mesh: Mesh) -> int:
    """The file's axis about which it is most nearly a solid of revolution, whose normals have no moment about it."""
    return int(np.abs(np.cross(mesh.vertices[mesh.faces].mean(1), area_vectors(mesh))).sum(0).argmin())


def draw_container(piece: Item | None, extent_mm: float, rng: Rng) -> job.Material:
    if piece and piece.appearance:  # a pattern would be on each wall by itself
        return draw_material(piece, rng).model_copy(update={"texture": None})
    texture = _texture(int(rng.integers(GENERATED)), extent_mm * rng.uniform(0.5, 3), rng.uniform(0, 0.3), rng)
    color = _linear(_random_paint(rng))
    return job.Material(
        color=color, metallic=0, roughness=rng.uniform(0.3, 0.9), texture=texture, hue_shift=rng.random()
    )


def draw_floor(background: Background, photos: tuple[Path, ...], extent_mm: float, rng: Rng) -> job.Material:
    generated = background.generated.draw(rng) if background.generated else 0.25
    use_photo = photos and rng.random() >= generated
    image = str(photos[rng.integers(len(photos))]) if use_photo else pick(background.pictures, rng)
    texture = _texture(image, extent_mm * np.exp(rng.uniform(-1, 0.3)), 1, rng)
    grey = rng.uniform(0.5, 0.95)
    return job.Material(
        color=(grey, grey, grey), metallic=0, roughness=rng.uniform(0.4, 1), texture=texture, hue_shift=rng.random()
    )


def of_plate(plate: Path) -> job.Material:
    """For what a plate shows: its mean colour, which the objects reflect."""
    mean = LINEAR_FROM_BYTE[picture(str(plate))].mean((0, 1))
    return job.Material(color=mean.clip(0.02, 0.9).tolist(), metallic=0, roughness=1)


def draw_lighting(lighting: Lighting, extent_mm: float, camera: job.Camera, rng: Rng) -> job.Lighting:
    hdri, rotation, intensity = lighting.hdri.draw(rng), lighting.rotation.draw(rng), lighting.intensity.draw(rng)
    lights = []
    for lamps in lighting.lights:
        for _ in range(lamps.count.draw(rng)):
            towards = transforms.direction(lamps.azimuth.draw(rng), lamps.elevation.draw(rng))
            tint = _draw_tint(lamps.color, rng)
            distance = lamps.distance.draw(rng) if lamps.distance else extent_mm * rng.uniform(1, 2)
            stated: Any = [axis.draw(rng) for axis in lamps.position or ()]
            if stated and not any(stated):
                raise AbsynthError("a light is aimed at the origin, so its `position` cannot be there")
            target: Any = [0, 0, 0]
            if lamps.at:
                ends = [[0, 0, 0, 1], [0, 0, camera.near_mm * DISTANCE_OVER_NEAR, 1]]
                stated, target = (ends @ np.linalg.inv(transforms.matrix(camera.camera_from_world)).T)[:, :3].tolist()
            light = job.Light(
                type=lamps.type,
                position_mm=stated or (towards * distance).tolist(),
                color=np.multiply(tint, lamps.intensity.draw(rng)).tolist(),
                softness_deg=lamps.softness.draw(rng),
                cone_deg=lamps.cone.draw(rng),
                target_mm=target,
            )
            lights.append(light)
    ambient = np.multiply(_draw_tint(lighting.ambient_color, rng), lighting.ambient.draw(rng)).tolist()
    return job.Lighting(hdri=hdri, rotation_deg=rotation, intensity=intensity, ambient=ambient, lights=tuple(lights))


def _draw_tint(colors: Varying[Any], rng: Rng) -> job.Vector:
    color = colors.draw(rng)
    if color == "tinted":
        return _linear(rng.uniform(100, 255, 3) / 255)
    return _linear(_random_white(rng) if color == "random" else color)


def _texture(image: str | int, size_mm: float, strength: float, rng: Rng) -> job.Texture:
    return job.Texture(image=image, size_mm=size_mm, offset=(rng.uniform(0, 2), rng.uniform(0, 2)), strength=strength)


def _linear(color: Any) -> job.Vector:
    return linear_from_srgb(np.array(srgb(color))).tolist()


def _random_paint(rng: Rng) -> job.Vector:
    kind = rng.random()
    if kind < 0.15:
        return colorsys.hsv_to_rgb(rng.random(), rng.uniform(0, 0.3), rng.uniform(0.05, 0.25))
    if kind < 0.4:
        return colorsys.hsv_to_rgb(rng.random(), rng.uniform(0, 0.15), rng.uniform(0.4, 0.97))
    return colorsys.hsv_to_rgb(rng.random(), rng.uniform(0.25, 0.95), rng.uniform(0.25, 0.95))


def _random_metal(rng: Rng) -> job.Vector:
    if rng.random() < 0.2:  # brass and copper
        return colorsys.hsv_to_rgb(rng.uniform(0.04, 0.14), rng.uniform(0.2, 0.6), rng.uniform(0.6, 0.95))
    return colorsys.hsv_to_rgb(rng.random(), rng.uniform(0, 0.08), rng.uniform(0.3, 0.95))


def _random_white(rng: Rng) -> job.Vector:
    hue = rng.choice([0.09, 0.6, rng.random()], p=[0.45, 0.3, 0.25])
    return colorsys.hsv_to_rgb(float(hue), rng.uniform(0, 0.22), 1)
