"""The camera: its lens, where it stands and what its sensor does."""

from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from absynth_dsl.core.options import (
    Coordinate,
    Length,
    Section,
    Share,
    Varying,
    added,
    integers,
    option,
    reals,
    refuse_changed,
)
from absynth_dsl.kinds import Placement
from absynth_dsl.kinds.registry import PLACEMENTS, Configured

DEFAULT_FOV = 45
Side = Annotated[int, Field(ge=16, le=8192)]


class Intrinsics(Section):
    """A calibration in OpenCV's convention, in pixels."""

    fx: float = Field(gt=0, description="The focal length along x.")
    fy: float = Field(gt=0, description="The focal length along y.")
    cx: float = Field(description="The principal point; the centre of the first pixel is at 0.")
    cy: float = Field(description="Likewise, along y.")


class Effects(Section):
    """The lens and the sensor. False colour has only those of depth, `f_number` and `shutter`."""

    exposure: Annotated[Varying[float], reals(-8, 8)] = option({"uniform": [-0.5, 0.5]}, "Stops from automatic.")
    tint: Share = option(0.04, "The spread of the white balance's error.")
    blur: Annotated[Varying[float], reals(0, 20)] = option({"uniform": [0, 0.8]}, "Gaussian sigma in pixels.")
    noise: Annotated[Varying[float], reals(0, 100)] = option({"uniform": [0, 3]}, "Sigma in grey levels of 255.")
    saturation: Annotated[Varying[float], reals(0, 4)] = option(1, "A factor; 0 gives grey.")
    contrast: Annotated[Varying[float], reals(0, 4)] = option(1, "A factor on the distance from middle grey.")
    jpeg: Annotated[Varying[int], integers(0, 100)] = option({"uniform": [80, 98]}, "JPEG quality; 0 writes PNG.")
    depth_noise: Literal["stereo", "structured_light"] | None = added(
        None, "Adds the pass `sensor_depth`: what a 3D camera of that kind would read."
    )
    depth_baseline: Length | None = added(None, "Between its two lenses. Left out: 55 for stereo, and otherwise 120.")
    f_number: Annotated[Varying[float], reals(0.5, 64)] | None = added(
        None, "For depth of field; left out, all is sharp."
    )
    focus: Length | None = added(None, "With `f_number`, the sharp depth; left out, that of the point aimed at.")
    sensor_width: float = added(7.2, "With `f_number`, in mm. It gives the focal length.", gt=0, le=200)
    shutter: Annotated[Varying[float], reals(0, 1)] = added(0, "With `video`, the seconds of motion blur.")

    @model_validator(mode="after")
    def _has_sensor(self) -> Self:
        if self.depth_baseline and not self.depth_noise:
            raise ValueError("`depth_baseline` is that of a 3D camera; set `depth_noise` too")
        refuse_changed(
            self, ["focus", "sensor_width"] * (not self.f_number), "is for depth of field; set `f_number` too"
        )
        return self


class Stereo(Section):
    """A second camera to the right, rectified. It adds the passes `right` and `disparity`."""

    baseline: Length = Field(description="Between the two.")


class Video(Section):
    """A scene's views are consecutive frames, through one lens."""

    fps: float = option(30, "Frames a second.", ge=0.01, le=10_000)
    orbit: Annotated[Varying[float], reals(-3600, 3600)] | None = option(
        None,
        "Degrees a second about the camera's aim. Left out: 20 if nothing else moves, unless it is `fixed`.",
    )
    travel: tuple[Coordinate, Coordinate, Coordinate] | None = option(None, "The camera's velocity, in mm a second.")


class Camera(Section):
    """Drawn once a view."""

    resolution: tuple[Side, Side] = option([640, 480], "Width and height in pixels.")
    fov: Annotated[Varying[float], reals(1, 150)] | None = option(
        None, f"The horizontal field of view; left out, {DEFAULT_FOV}."
    )
    intrinsics: Intrinsics | None = option(None, "In place of `fov`.")
    calibration: Path | None = option(
        None, "ROS's, OpenCV's or BOP's file, in place of `intrinsics`, `distortion` and `resolution`.", exclude=True
    )
    orthographic: Length | None = option(None, "In place of `fov`: parallel rays, over a view of this width.")
    distortion: tuple[float, ...] = option(
        [], "OpenCV's k1, k2, p1, p2 and k3 to k6; missing ones are 0.", max_length=8
    )
    placement: Annotated[Configured[Placement], PLACEMENTS] = option({}, "Where the camera stands.")
    effects: Effects = option({}, "Exposure, blur, noise and compression.")
    stereo: Stereo | None = added(None, "A stereo pair.")

    @property
    def coefficients(self) -> tuple[float, ...]:
        """`distortion`, at a length that OpenCV takes."""
        return (*self.distortion, 0, 0, 0, 0)[: 8 if self.distortion[5:] else 5] if self.distortion else ()

    @model_validator(mode="before")
    @classmethod
    def _from_the_file(cls, stated: Any) -> Any:
        """Its numbers take the file's place, so that a run's own spec stands without it."""
        if not isinstance(stated, dict) or not stated.get("calibration"):
            return stated
        for key in stated.keys() & {"fov", "intrinsics", "orthographic", "distortion"}:
            raise ValueError(f"give `calibration` or `{key}`, not both; `null` removes one that is inherited")
        from absynth_dsl.assets.calibration import read_calibration

        found = read_calibration(Path(stated["calibration"])).at(stated.get("resolution"))
        lens = dict(zip(Intrinsics.model_fields, found.intrinsics, strict=True))
        return stated | {"resolution": found.size, "intrinsics": lens, "distortion": found.distortion}

    @model_validator(mode="after")
    def _one_lens(self) -> Self:
        given = [f"`{key}`" for key in ("fov", "intrinsics", "orthographic") if getattr(self, key)]
        if len(given) > 1:
            raise ValueError(f"give {given[0]} or {given[1]}, not both; `null` removes one that is inherited")
        if self.orthographic and any(self.distortion):
            raise ValueError("an orthographic camera has no `distortion`")
        if self.orthographic and (self.stereo or self.effects.f_number):
            raise ValueError("an orthographic camera has no `stereo` and no `f_number`")
        if self.stereo and any(self.distortion):
            raise ValueError("a `stereo` pair is rectified, so it has no distortion; give the rectified `intrinsics`")
        return self
