"""Models the example parts, in millimetres. Run it with CadQuery installed: `python scenes/parts/model.py`."""

import math
from pathlib import Path

import cadquery as cq
from cadquery import Workplane


def disc(diameter: float, bottom: float, top: float) -> Workplane:
    return Workplane(origin=(0, 0, bottom)).circle(diameter / 2).extrude(top - bottom)


def motor() -> Workplane:
    """A brushed DC motor with a mounting flange, cooling slots and two terminals."""
    can = disc(40, 0, 58).edges("<Z").chamfer(2).union(disc(42, 18, 44))
    flange = Workplane(origin=(0, 0, 58)).rect(46, 46).extrude(5).edges("|Z").chamfer(6)
    flange = flange.cut(Workplane(origin=(0, 0, 58)).rarray(33, 33, 2, 2).circle(2.2).extrude(5))
    slots = Workplane(origin=(0, 0, 7)).polarArray(20, 45, 360, 4).rect(7, 12).extrude(6)
    terminals = Workplane().rarray(24, 1, 2, 1).rect(1.5, 6).extrude(-8)
    shaft = disc(18, 63, 67).union(disc(7, 67, 88)).union(disc(12, -4, 0))
    return can.cut(slots).union(flange).union(shaft).union(terminals)


def gear(teeth: int = 16) -> Workplane:
    outline = [
        (radius * math.cos(angle), radius * math.sin(angle))
        for tooth in range(teeth)
        for share, radius in ((0, 25), (0.18, 31), (0.42, 31), (0.6, 25))
        for angle in [(tooth + share) * math.tau / teeth]
    ]
    return Workplane().polyline(outline).close().extrude(10).union(disc(24, 10, 18)).cut(disc(11, 0, 18))


def bracket() -> Workplane:
    angle = (
        Workplane("XZ").polyline([(0, 0), (62, 0), (62, 4), (4, 4), (4, 42), (0, 42)]).close().extrude(19, both=True)
    )
    slots = Workplane(origin=(38, 0, 0)).rarray(1, 18, 1, 2).slot2D(28, 7).extrude(4)
    return angle.cut(slots).cut(Workplane("YZ", origin=(0, 0, 25)).circle(8).extrude(4))


def bolt() -> Workplane:
    head = Workplane().polygon(6, 30).extrude(11)
    return head.union(disc(16, 11, 72).edges(">Z").chamfer(2))


def pipe_tee() -> Workplane:
    def socket(diameter: float, collar: float) -> Workplane:
        arm = disc(diameter, 0, 34).union(disc(collar, 26, 34))
        arms = [arm.rotate((0, 0, 0), axis, angle) for axis, angle in (((0, 1, 0), 90), ((0, 1, 0), -90))]
        return arms[0].union(arms[1]).union(arm.rotate((0, 0, 0), (1, 0, 0), 90))

    return socket(26, 32).cut(socket(19, 19))


def bearing_block() -> Workplane:
    foot = Workplane().box(84, 22, 8, centered=(True, True, False))
    profile = Workplane("XZ").moveTo(-22, 0).lineTo(-22, 24).threePointArc((0, 46), (22, 24)).lineTo(22, 0).close()
    bore = Workplane("XZ", origin=(0, 0, 24)).circle(12).extrude(11, both=True)
    holes = Workplane().rarray(64, 1, 2, 1).circle(4).extrude(8)
    return foot.union(profile.extrude(11, both=True)).cut(bore).cut(holes)


def brick(columns: int, rows: int, height: float) -> Workplane:
    """A hollow toy brick with studs, on a grid of 10 mm."""
    shell = Workplane().box(10 * columns, 10 * rows, height, centered=(True, True, False)).faces("<Z").shell(-1.5)
    return shell.union(Workplane(origin=(0, 0, height)).rarray(10, 10, columns, rows).circle(3).extrude(2))


def pin() -> Workplane:
    return disc(9, 0, 32).edges().chamfer(0.8)


def pulley() -> Workplane:
    rims = disc(26, 0, 2).union(disc(26, 10, 12))
    return rims.union(disc(20, 2, 10)).union(disc(15, 12, 19)).cut(disc(6, 0, 19))


def tray() -> Workplane:
    """Four by three pockets for the gear."""
    pockets = Workplane(origin=(0, 0, 3)).rarray(80, 80, 4, 3).circle(34).extrude(9)
    return Workplane().box(335, 255, 12, centered=(True, True, False)).edges("|Z").chamfer(8).cut(pockets)


def mount() -> cq.Assembly:
    """A plate with a bush, a seal and four screws."""
    corners = [(x, y) for x in (-35, 35) for y in (-22, 22)]
    holes = Workplane().pushPoints(corners).circle(3).extrude(10)
    plate = Workplane().box(92, 64, 10, centered=(True, True, False)).cut(holes).cut(disc(24, 0, 10))
    screw = disc(6, -10, 0).union(disc(12, 0, 6)).cut(Workplane(origin=(0, 0, 2)).polygon(6, 6.5).extrude(4))
    whole = cq.Assembly(name="mount").add(plate, name="plate")
    whole.add(disc(24, 0, 22).union(disc(34, 10, 13)).cut(disc(15, 0, 22)), name="bush")
    whole.add(disc(29, 17, 21).cut(disc(24, 17, 21)), name="seal")
    for number, corner in enumerate(corners):
        whole.add(screw, name=f"screw_{number}" if number else "screw", loc=cq.Location((*corner, 10)))
    return whole


def save_stl(part: Workplane, path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    part.val().exportStl(str(path), tolerance=0.3, angularTolerance=0.55, relative=False)


if __name__ == "__main__":
    cq.exporters.export(motor(), str(Path(__file__).with_name("motor.step")))
    for part in (gear, bracket, bolt, pipe_tee, bearing_block):
        save_stl(part(), Path(__file__).with_name(f"{part.__name__}.stl"))
    save_stl(gear(18), Path(__file__).with_name("gear_18.stl"))
    for kind, height in (("brick", 12), ("plate", 4)):
        for rows, columns in ((1, 2), (1, 4), (2, 2), (2, 3)):
            save_stl(brick(columns, rows, height), Path(__file__).with_name("bricks") / f"{kind}_{rows}x{columns}.stl")
    for part in (pin, pulley, tray):
        save_stl(part(), Path(__file__).with_name("cell") / f"{part.__name__}.stl")
    mount().export(str(Path(__file__).with_name("cell") / "mount.step"))
