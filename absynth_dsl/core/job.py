"""A job: one scene as plain JSON, with every random draw made and the physics settled.

The world has Z up and the floor, or a bin's inner floor, at z = 0. Cameras follow OpenCV: x right, y down, z forward,
and the centre of the first pixel at (0, 0). Colours are linear RGB.
"""

from typing import Annotated, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, PlainSerializer

Vector = tuple[float, float, float]
Rotation = tuple[Vector, Vector, Vector]
FileName = Annotated[str, PlainSerializer(lambda name: name.encode(errors="backslashreplace").decode())]
"""JSON cannot hold the bytes of one that is not UTF-8."""

SPOT_BLEND = 0.15


class Record(BaseModel):
    """Frozen, typed data that passes between stages."""

    model_config = ConfigDict(frozen=True, defer_build=True)


class Pose(Record):
    """A rigid motion: `rotation` (by rows), then `translation_mm`."""

    rotation: Rotation = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
    translation_mm: Vector = (0, 0, 0)


class Texture(Record):
    """A picture that multiplies a material's colour, repeated every `size_mm`."""

    image: FileName | int  # a file, or the seed of a generated picture
    size_mm: float
    offset: tuple[float, float]
    strength: float  # 0 leaves the colour plain


class Material(Record):
    color: Vector | None  # None: the mesh's own colours
    metallic: float
    roughness: float
    texture: Texture | None = None
    hue_shift: float = 0  # in turns, for false colour


class Body(Record):
    mesh: str  # a name that `geometry.store.MeshStore` resolves
    part: str | None  # None for what is not labelled
    scale: Vector
    world_from_body: Pose
    material: Material


class Light(Record):
    type: Literal["sun", "point", "spot", "area"]
    position_mm: Vector  # it is aimed at the origin
    color: Vector  # the radiance that it gives a white surface at the origin, facing it
    softness_deg: float  # its diameter as seen from the origin
    cone_deg: float = 180  # a spot's full angle, whose outer `SPOT_BLEND` fades


class Lighting(Record):
    hdri: FileName  # a bundled name or a file
    rotation_deg: float
    intensity: float  # the mean radiance of the HDRI's upper half
    ambient: Vector = (0, 0, 0)  # radiance from all around
    lights: tuple[Light, ...]


class Effects(Record):
    """What the lens and the sensor do to a lit view."""

    exposure_stops: float = 0
    white_balance: Vector = (1, 1, 1)
    blur_px: float = 0
    noise: float = 0
    saturation: float = 1
    contrast: float = 1
    jpeg_quality: int | None = None
    seed: int = 0


class Camera(Record):
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    orthographic: bool = False  # then `fx` and `fy` are pixels a millimetre
    distortion: tuple[float, ...] = ()  # OpenCV's k1, k2, p1, p2 and k3
    camera_from_world: Pose
    near_mm: float
    effects: Effects

    @property
    def mirrored(self) -> bool:
        """By a flip, which makes its rotation a reflection."""
        return bool(np.linalg.det(self.camera_from_world.rotation) < 0)


class Job(Record):
    """The labelled bodies come first, so a body's instance id is its index in `bodies`, counted from 1."""

    split: str
    index: int
    engine: Literal["fast", "kubric"]
    shading: Literal["false_color", "lit"]
    samples: int
    device: Literal["auto", "cpu", "gpu"] = "auto"
    bodies: tuple[Body, ...]
    lighting: Lighting
    cameras: tuple[Camera, ...]

    @property
    def labelled(self) -> int:
        return sum(body.part is not None for body in self.bodies)

    @property
    def floor(self) -> Body | None:
        """If there is one, it is the last body."""
        return next((body for body in self.bodies[-1:] if body.mesh == "plane" and body.part is None), None)
