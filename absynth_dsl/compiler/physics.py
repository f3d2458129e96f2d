"""Rigid bodies falling in PyBullet until they are at rest."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import pybullet

from absynth_dsl.arrays import Array
from absynth_dsl.compiler.collision import Solid, Vessel

STEP_SECONDS = 1 / 60
STEPS_BETWEEN_CHECKS = 6
MAX_CHECKS = 160
STILL = 0.006  # the most that a body at rest moves over two checks, in units
GROWTH = 1.3  # a smaller movement that grows by more is the start of a fall


@dataclass(frozen=True)
class Falling:
    solid: Solid
    scale: Array
    size_mm: Array
    centre_mm: Array  # where its centre of mass starts
    xyzw: Array


@cache
def _connect() -> None:
    pybullet.connect(pybullet.DIRECT)


def settle(bodies: list[Falling], vessel: Vessel | None) -> tuple[Array, Array]:
    """The centres of mass (N, 3) and XYZW orientations (N, 4) at rest, on the floor or in the vessel.

    Bullet's tolerances suit bodies about 1 unit long, so the scene is simulated at that scale, whatever its own.
    """
    unit_mm = float(np.median([body.size_mm.max() for body in bodies]))
    surface = vessel and vessel.surface_file
    _connect()
    pybullet.resetSimulation()
    pybullet.setGravity(0, 0, -10)
    pybullet.setPhysicsEngineParameter(
        fixedTimeStep=STEP_SECONDS,
        numSubSteps=6 if surface else 0,  # a surface has no thickness, and a thin part would pass it in one step
        numSolverIterations=20,
        deterministicOverlappingPairs=1,
    )
    _static(pybullet.createCollisionShape(pybullet.GEOM_PLANE), np.zeros(3))
    if surface:
        concave = {"meshScale": [1 / unit_mm] * 3, "flags": pybullet.GEOM_FORCE_CONCAVE_TRIMESH}
        _static(pybullet.createCollisionShape(pybullet.GEOM_MESH, fileName=str(surface), **concave), np.zeros(3))
    # A body's length is its mass too: true masses differ so much that the solver would push light parts aside.
    lengths = np.array([body.size_mm.max() for body in bodies]) / unit_mm
    handles = [_dynamic(body, length, unit_mm) for body, length in zip(bodies, lengths, strict=True)]
    if vessel is None:
        state = _run(handles, lengths)
    else:
        # Thick, tall walls guide the fall: nothing tunnels through them or bounces out.
        size = vessel.size_mm / unit_mm
        top = max(body.centre_mm[2] + body.size_mm.max() for body in bodies) / unit_mm
        guides = _walls(size, max(top, size[2]), thickness=10)
        state = _run(handles, lengths)
        if _lean_on(guides, above=0 if surface else size[2]):
            for guide in guides:
                pybullet.removeBody(guide)
            if not surface:
                _walls(size, size[2], vessel.wall_mm / unit_mm)
            state = _run(handles, lengths)
    return state[:, :3] * unit_mm, state[:, 3:]


def _static(shape: int, position: Array) -> int:
    handle = pybullet.createMultiBody(0, shape, basePosition=position, useMaximalCoordinates=True)
    pybullet.changeDynamics(handle, -1, lateralFriction=0.8)
    return handle


def _walls(size: Array, height: float, thickness: float) -> list[int]:
    handles = []
    for axis in (0, 1):
        half = np.array([size[0] / 2 + thickness, size[1] / 2 + thickness, height])
        half[axis] = thickness / 2
        shape = pybullet.createCollisionShape(pybullet.GEOM_BOX, halfExtents=half)
        handles += [_static(shape, np.eye(3)[axis] * side * (size[axis] + thickness) / 2) for side in (-1, 1)]
    return handles


def _lean_on(walls: list[int], above: float) -> bool:
    pybullet.performCollisionDetection()  # of the bodies that were fixed, too
    return any(point[5][2] > above for wall in walls for point in pybullet.getContactPoints(wall))


def _dynamic(body: Falling, mass: float, unit_mm: float) -> int:
    shape = pybullet.createCollisionShape(
        pybullet.GEOM_MESH, fileName=str(body.solid.pieces_file), meshScale=body.scale / unit_mm
    )
    handle = pybullet.createMultiBody(
        mass,
        shape,
        basePosition=body.centre_mm / unit_mm,
        baseOrientation=body.xyzw,
        useMaximalCoordinates=True,
    )
    pybullet.changeDynamics(handle, -1, lateralFriction=0.7, linearDamping=0.6, angularDamping=0.6)
    return handle


def _run(handles: list[int], lengths: Array) -> Array:
    """Until all has been still for four checks.

    Most steps wait for the last few bodies. Those that are still and out of their reach are fixed meanwhile, which
    spares their contacts. Bullet itself lets only a whole pile sleep.
    """
    states, fixed = [_state(handles)], np.zeros(len(handles), bool)
    for check in range(MAX_CHECKS):
        for _ in range(STEPS_BETWEEN_CHECKS):
            pybullet.stepSimulation()
        states.append(state := _state(handles))
        if check < 3:
            continue
        earlier, lately = np.abs(np.diff(states[-5::2], axis=0)).max(2)
        moving = lately > np.clip(GROWTH * earlier, STILL / 6, STILL)
        if not moving.any() and earlier.max() < STILL:
            break
        near = np.linalg.norm(state[moving, None, :3] - state[:, :3], axis=2) < (lengths[moving, None] + lengths) / 2
        calm = ~near.any(0) if moving.any() else fixed
        for place in np.flatnonzero(calm != fixed):
            _set_mass(handles[place], 0 if calm[place] else lengths[place])
        fixed = calm
    for place in np.flatnonzero(fixed):
        _set_mass(handles[place], lengths[place])
    return states[-1]


def _set_mass(handle: int, mass: float) -> None:
    """With none, a body is fixed."""
    pybullet.resetBaseVelocity(handle, (0, 0, 0), (0, 0, 0))
    activation = pybullet.ACTIVATION_STATE_WAKE_UP if mass else pybullet.ACTIVATION_STATE_SLEEP
    pybullet.changeDynamics(handle, -1, mass=mass, activationState=activation)


def _state(handles: list[int]) -> Array:
    return np.array([sum(pybullet.getBasePositionAndOrientation(handle), ()) for handle in handles])
