"""Rigid bodies falling in PyBullet until they are at rest."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import numpy as np
import pybullet

from absynth_dsl.plugin import Array, Item, Pose, transforms
from absynth_plugins.layouts.collision import Solid, Vessel, surface_file

STEP_SECONDS = 1 / 60
GRAVITY, TRUE_GRAVITY = 10, 9810  # in units, and in mm
STEPS_BETWEEN_CHECKS = 6
MAX_CHECKS = 160
STILL = 0.006  # the most that a body at rest moves over two checks, in units
GROWTH = 1.3  # a smaller movement that grows by more is the start of a fall
LARGE = 3  # units; gravity grows with a longer body, which would otherwise tip over too slowly to be seen moving
THIN = 0.06  # units; a thinner part would pass into another within a step, so the steps are divided
TRAVEL = 0.35  # of the least thickness: the most that anything then moves in a substep
MAX_SUBSTEPS = 24


@dataclass(frozen=True)
class Falling:
    solid: Solid
    scale: Array
    size_mm: Array
    thickness_mm: float  # infinite for a distractor, whose overlaps are not worth shorter steps
    centre_mm: Array  # where its centre of mass starts
    xyzw: Array


@cache
def _connect() -> None:
    pybullet.connect(pybullet.DIRECT)


def settle(
    bodies: list[Falling], vessel: Vessel | None, fixtures: Sequence[tuple[Item, Pose]], times_s: Sequence[float] = ()
) -> Array:
    """(times + 1, N, 7): the centres of mass and the XYZW orientations at those times, and at rest on the floor, the
    fixtures or in the vessel.

    Bullet's tolerances suit bodies about 1 unit long, so the scene is simulated at that scale, whatever its own.
    """
    unit_mm = float(np.median([body.size_mm.max() for body in bodies]))
    surface = vessel and vessel.surface_file
    _connect()
    pybullet.resetSimulation()
    # With too few for its depth, a pile in a bin sinks into itself and never comes to rest.
    iterations = min(max(20, len(bodies) // 3 if vessel else 0), 100)
    pybullet.setPhysicsEngineParameter(
        fixedTimeStep=STEP_SECONDS, numSolverIterations=iterations, deterministicOverlappingPairs=1
    )
    _static(pybullet.createCollisionShape(pybullet.GEOM_PLANE), np.zeros(3))
    if surface:
        _static(_concave(surface, np.ones(3) / unit_mm), np.zeros(3))
    for item, pose in fixtures:
        shape = _concave(surface_file(item.mesh_name, Pose(), item.meshes), np.divide(item.scale, unit_mm))
        _static(shape, np.divide(pose.translation_mm, unit_mm), np.array(pose.rotation))
    # A surface has no thickness, and a thin part would pass it in one step.
    pile = _Pile(bodies, unit_mm, least_substeps=6 if surface or fixtures else 0, filmed=bool(times_s))
    if vessel is None:
        state = pile.run()
    else:
        # Thick, tall walls guide the fall: nothing tunnels through them or bounces out.
        size = vessel.size_mm / unit_mm
        top = max(body.centre_mm[2] + body.size_mm.max() for body in bodies) / unit_mm
        guides = _walls(size, max(top, size[2]), 10 * pile.haste, vessel.slope_deg)
        state = pile.run()
        if _lean_on(guides, above=0 if surface else size[2]):
            for guide in guides:
                pybullet.removeBody(guide)
            if not surface:
                _walls(size, size[2], vessel.wall_mm / unit_mm, vessel.slope_deg)
            state = pile.run()
    step_s = STEP_SECONDS * np.sqrt(GRAVITY * pile.haste * unit_mm / TRUE_GRAVITY)
    return np.array([*(_between(pile.film, time / step_s) for time in times_s), state]) * [*[unit_mm] * 3, 1, 1, 1, 1]


def _between(states: Sequence[Array], step: float) -> Array:
    before, after = (states[int(np.clip(own, 0, len(states) - 1))] for own in (np.floor(step), np.ceil(step)))
    signs = np.where((before[:, 3:] * after[:, 3:]).sum(1, keepdims=True) < 0, [1, 1, 1, -1, -1, -1, -1], 1)
    return before + step % 1 * (after * signs - before)


def _concave(file: Path, scale: Array) -> int:
    flags = pybullet.GEOM_FORCE_CONCAVE_TRIMESH
    return pybullet.createCollisionShape(pybullet.GEOM_MESH, fileName=str(file), meshScale=scale, flags=flags)


def _static(shape: int, position: Array, rotation: Array | None = None) -> int:
    xyzw = (0, 0, 0, 1) if rotation is None else np.roll(transforms.to_wxyz(rotation), -1)
    handle = pybullet.createMultiBody(0, shape, basePosition=position, baseOrientation=xyzw, useMaximalCoordinates=True)
    pybullet.changeDynamics(handle, -1, lateralFriction=0.8)
    return handle


def _walls(size: Array, height: float, thickness: float, slope_deg: float) -> list[int]:
    """Each is a box that reaches as far below the floor as above it, and leans about the floor's edge."""
    handles = []
    lean = np.radians(slope_deg)
    for axis in (0, 1):
        half = np.array([*(size[:2] / 2 + thickness + height * np.tan(lean)), height / np.cos(lean)])
        half[axis] = thickness / 2
        shape = pybullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=half)
        for out in -np.eye(3)[axis], np.eye(3)[axis]:
            rotation = transforms.about(np.cross([0, 0, 1], out), slope_deg)
            centre = (out * size[axis] + rotation @ out * thickness) / 2
            handles.append(_static(shape, centre, rotation if slope_deg else None))
    return handles


def _lean_on(walls: list[int], above: float) -> bool:
    pybullet.performCollisionDetection()  # of the bodies that were fixed, too
    return any(point[5][2] > above for wall in walls for point in pybullet.getContactPoints(wall))


class _Pile:
    """The bodies that fall."""

    def __init__(self, bodies: list[Falling], unit_mm: float, least_substeps: int, filmed: bool) -> None:
        # A body's length is its mass too: true masses differ so much that the solver would push light parts aside.
        self._lengths = np.array([body.size_mm.max() for body in bodies]) / unit_mm
        self._half_axes = np.array([np.diag(body.size_mm) for body in bodies]) / 2 / unit_mm
        self.haste = max(1, self._lengths.max() / LARGE)
        thicknesses = np.array([body.thickness_mm for body in bodies]) / unit_mm
        self._thinnest = thicknesses.min() if thicknesses.min() < THIN * self.haste else np.inf
        self._least_substeps = least_substeps
        self._handles = [self._add(body, mass, unit_mm) for body, mass in zip(bodies, self._lengths, strict=True)]
        pybullet.setGravity(0, 0, -GRAVITY * self.haste)
        self.film = [self._state()] * filmed  # the state after each step

    @staticmethod
    def _add(body: Falling, mass: float, unit_mm: float) -> int:
        shape = pybullet.createCollisionShape(
            pybullet.GEOM_MESH, fileName=str(body.solid.pieces_file), meshScale=body.scale / unit_mm
        )
        handle = pybullet.createMultiBody(
            mass, shape, basePosition=body.centre_mm / unit_mm, baseOrientation=body.xyzw, useMaximalCoordinates=True
        )
        pybullet.changeDynamics(handle, -1, lateralFriction=0.7, linearDamping=0.6, angularDamping=0.6)
        return handle

    def run(self) -> Array:
        """Until all has been still for four checks.

        Most steps wait for the last few bodies. Those that are still and out of their reach are fixed meanwhile, which
        spares their contacts. Bullet itself lets only a whole pile sleep.
        """
        state = self._state()
        fixed = np.zeros(len(self._handles), bool)
        lengths = self._lengths
        history = [self._points(state)]
        for check in range(MAX_CHECKS):
            pybullet.setPhysicsEngineParameter(numSubSteps=self._substeps())
            for _ in range(STEPS_BETWEEN_CHECKS):
                pybullet.stepSimulation()
                if self.film:
                    self.film.append(self._state())
            history.append(self._points(state := self._state()))
            if check < 3:
                continue
            earlier, lately = np.abs(np.diff(history[-5::2], axis=0)).max((2, 3))
            moving = lately > np.clip(GROWTH * earlier, STILL / 6, STILL)
            if not moving.any() and earlier.max() < STILL:
                break
            distances = np.linalg.norm(state[moving, None, :3] - state[:, :3], axis=2)
            # One that has only just stopped may be at the top of a swing, on its edge.
            calm = ~(distances < (lengths[moving, None] + lengths) / 2).any(0) & (earlier < STILL)
            for index in np.flatnonzero(calm != fixed).tolist():
                self._set_fixed(index, calm[index])
            fixed = calm
        for index in np.flatnonzero(fixed).tolist():
            self._set_fixed(index, False)
        return state

    def _points(self, state: Array) -> Array:
        """(N, 4, 3): each body's centre, and the ends of its half axes from there. So a rod that spins on the spot
        is still. A large body's are scaled down, as it falls faster by as much."""
        vector, scalar, axes = state[:, None, 3:6], state[:, None, 6:], self._half_axes
        rotated = axes + 2 * np.cross(vector, np.cross(vector, axes) + scalar * axes)
        return np.concatenate([state[:, None, :3], rotated], axis=1) / (self._lengths / LARGE).clip(1)[:, None, None]

    def _substeps(self) -> int:
        if self._thinnest == np.inf:
            return self._least_substeps
        linear, angular = np.linalg.norm([pybullet.getBaseVelocity(handle) for handle in self._handles], axis=2).T
        fastest = (linear + angular * self._lengths / 2).max() + GRAVITY * self.haste * 2 * STEP_SECONDS
        wanted = fastest * STEP_SECONDS / (TRAVEL * max(self._thinnest, 1e-6))
        return int(np.clip(np.ceil(wanted), self._least_substeps, MAX_SUBSTEPS))

    def _set_fixed(self, index: int, fixed: bool) -> None:
        pybullet.resetBaseVelocity(handle := self._handles[index], (0, 0, 0), (0, 0, 0))
        activation = pybullet.ACTIVATION_STATE_SLEEP if fixed else pybullet.ACTIVATION_STATE_WAKE_UP
        pybullet.changeDynamics(handle, -1, mass=0 if fixed else self._lengths[index], activationState=activation)

    def _state(self) -> Array:
        return np.array([sum(pybullet.getBasePositionAndOrientation(handle), ()) for handle in self._handles])
