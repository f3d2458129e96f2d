"""A job: one scene as plain JSON, with every random draw made and the physics settled.

The world has Z up and the floor, or a bin's inner floor, at z = 0. Cameras follow OpenCV: x right, y down, z forward,
and the centre of the first pixel at (0, 0). Colours are linear RGB.
"""

from collections.abc import Container, Iterable
from typing import Annotated, Any, Literal, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, PlainSerializer

from absynth_dsl.core.arrays import Array

Vector = tuple[float, float, float]
Rotation = tuple[Vector, Vector, Vector]
FileName = Annotated[str, PlainSerializer(lambda name: name.encode(errors="backslashreplace").decode())]
"""JSON cannot hold the bytes of one that is not UTF-8."""

SPOT_BLEND = 0.15
REFRACTIVE_INDEX = 1.5  # of what is clear
DECAL_ROUGHNESS = 0.5
DECAL_FACING = 0.2  # the least cosine between a surface's normal and a decal's
BRUSH_STROKE, SPANGLE = 40, 6  # the length of the one and the width of the other, in a finish's grains


class Record(BaseModel):
    """Frozen, typed data that passes between stages."""

    model_config = ConfigDict(frozen=True, defer_build=True)


def rare(default: Any) -> Any:
    """A field that is written only where it is used."""
    return Field(default, exclude_if=lambda value: value == default)


class Pose(Record):
    """A rigid motion: `rotation` (by rows), then `translation_mm`."""

    rotation: Rotation = ((1, 0, 0), (0, 1, 0), (0, 0, 1))
    translation_mm: Vector = (0, 0, 0)

    def after(self, motion: "Pose") -> "Pose":
        """This, and then that."""
        rotation = np.array(motion.rotation)
        translation = rotation @ self.translation_mm + motion.translation_mm
        return Pose(rotation=(rotation @ self.rotation).tolist(), translation_mm=translation.tolist())


class Texture(Record):
    """A picture that multiplies a material's colour, repeated every `size_mm`."""

    image: FileName | int  # a file, or the seed of a generated picture
    size_mm: float
    offset: tuple[float, float]
    strength: float  # 0 leaves the colour plain


FinishType = Literal["turned", "brushed", "cast", "galvanised"]
MARKED = get_args(FinishType)


class Finish(Record):
    """The marks that making leaves on metal."""

    type: FinishType
    axis: int  # of the mesh: that it was turned about, or brushed along
    grain_mm: float  # the width of a mark, on the mesh before its scale
    seed: float


class Material(Record):
    color: Vector | None  # None: the mesh's own colours
    metallic: float
    roughness: float
    texture: Texture | None = None
    hue_shift: float = 0  # in turns, for false colour
    finish: Finish | None = rare(None)
    clear: bool = rare(False)  # it transmits light


class Decal(Record):
    """A picture that is projected onto a mesh."""

    image: FileName
    # Rows of a 3x4 matrix. It covers u and v from 0 to 1, with v up, where w is positive and the surface faces along w.
    uvw_from_mesh: tuple[tuple[float, float, float, float], ...]


class Body(Record):
    mesh: str  # a name that `geometry.store.MeshStore` resolves
    part: str | None  # None for what is not labelled
    scale: Vector
    world_from_body: Pose
    material: Material
    decals: tuple[Decal, ...] = rare(())
    pieces: tuple["Body", ...] = rare(())  # which together are its mesh, and stand for it in lit shading
    absent: bool = rare(False)  # it is not drawn, but keeps its instance id
    in_container: bool = rare(False)
    in_plate: bool = rare(False)  # the background plate shows it, so that it only catches shadows and reflections

    def moved(self, motion: Pose) -> "Body":
        pieces = tuple(own.moved(motion) for own in self.pieces)
        return self.model_copy(update={"world_from_body": self.world_from_body.after(motion), "pieces": pieces})


class Light(Record):
    type: Literal["sun", "point", "spot", "area"]
    position_mm: Vector
    color: Vector  # the radiance that it gives a white surface at its target, facing it
    softness_deg: float  # its diameter as seen from its target
    cone_deg: float = 180  # a spot's full angle, whose outer `SPOT_BLEND` fades
    target_mm: Vector = rare((0, 0, 0))


class Lighting(Record):
    hdri: FileName  # a bundled name or a file
    rotation_deg: float
    intensity: float  # the mean radiance of the HDRI's upper half
    ambient: Vector = (0, 0, 0)  # radiance from all around
    lights: tuple[Light, ...]


class DepthSensor(Record):
    """One that triangulates, with its second camera or its projector to the right."""

    baseline_mm: float
    noise_px: float  # the deviation of the disparity
    step_px: float  # of the disparity
    patch_px: float  # over which its errors are alike
    glancing_deg: float  # from the normal, beyond which it has no reading
    shiny_holes: float  # the fraction of a polished metal that has no reading


class Aperture(Record):
    diameter_mm: float
    focus_mm: float  # the depth that is sharp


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
    depth_sensor: DepthSensor | None = rare(None)
    aperture: Aperture | None = rare(None)
    shutter_frames: float = rare(0)  # the exposure time, over that from frame to frame


class Camera(Record):
    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    orthographic: bool = False  # then `fx` and `fy` are pixels a millimetre
    distortion: tuple[float, ...] = ()  # OpenCV's k1, k2, p1, p2 and k3, and perhaps k4 to k6
    camera_from_world: Pose
    near_mm: float
    effects: Effects
    baseline_mm: float | None = rare(None)  # to the other camera of a rectified pair

    @property
    def right(self) -> "Camera | None":
        if not self.baseline_mm:
            return None
        pose = self.camera_from_world.after(Pose(translation_mm=(-self.baseline_mm, 0, 0)))
        effects = self.effects.model_copy(update={"seed": self.effects.seed + 1})
        return self.model_copy(update={"camera_from_world": pose, "effects": effects, "baseline_mm": None})

    @property
    def mirrored(self) -> bool:
        """By a flip, which makes its rotation a reflection."""
        return bool(np.linalg.det(self.camera_from_world.rotation) < 0)


class Change(Record):
    """How the scene is in one view."""

    removed: tuple[int, ...]  # indices of `bodies`
    lighting: Lighting


class Move(Record):
    bodies: tuple[int, ...]  # indices of `bodies`
    by: Pose  # in the world, from where the job has them


class Moment(Record):
    """A frame of a video."""

    camera_from_world: Pose
    moves: tuple[Move, ...]

    def motions(self, bodies: int) -> Array:
        """(bodies, 4, 4)"""
        motions = np.tile(np.eye(4), (bodies, 1, 1))
        for move in self.moves:
            motions[list(move.bodies), :3] = np.column_stack([move.by.rotation, move.by.translation_mm])
        return motions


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
    changes: tuple[Change, ...] = rare(())  # one for each camera, unless all see the same scene
    moments: tuple[Moment, ...] = rare(())  # of a video: one for each camera, and one before and one after them
    reflections: bool = rare(False)  # of bodies in each other, on the fast engine
    plate: FileName | None = rare(None)  # a photograph of the scene without its objects

    def of_view(self, view: int) -> "Job":
        """With that camera alone, and the scene as it sees it."""
        job = self.model_copy(update={"cameras": (self.cameras[view],), "changes": ()})
        if not self.changes:
            return job
        change, moments = self.changes[view], self.moments[view : view + 3]
        bodies = list((job := job.without(set(change.removed))).bodies)
        for move in moments[1].moves if moments else ():
            for index in move.bodies:
                bodies[index] = bodies[index] if bodies[index].absent else bodies[index].moved(move.by)
        return job.model_copy(update={"lighting": change.lighting, "bodies": tuple(bodies), "moments": moments})

    def only(self, indices: Iterable[int]) -> "Job":
        return self.model_copy(update={"bodies": tuple(self.bodies[index] for index in indices)})

    def without(self, indices: Container[int]) -> "Job":
        bodies = (own.model_copy(update={"absent": True}) if n in indices else own for n, own in enumerate(self.bodies))
        return self.model_copy(update={"bodies": tuple(bodies)})

    def in_pieces(self) -> tuple["Job", list[int]]:
        """With each body's pieces in its place; and the index of the body that each one belongs to."""
        pairs = [(index, piece) for index, body in enumerate(self.bodies) for piece in body.pieces or [body]]
        job = self.model_copy(update={"bodies": tuple(piece for _, piece in pairs)})
        return job.without({n for n, (index, _) in enumerate(pairs) if self.bodies[index].absent}), [
            n for n, _ in pairs
        ]

    @property
    def labelled(self) -> int:
        return sum(body.part is not None for body in self.bodies)

    @property
    def floor(self) -> Body | None:
        """If there is one, it is the last body."""
        return next((body for body in self.bodies[-1:] if body.mesh == "plane" and body.part is None), None)
