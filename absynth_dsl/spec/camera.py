"""The camera: its lens, where it stands and what its sensor does."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from absynth_dsl.options import Angle, Length, Section, Share, Varying, integers, option, reals

Side: TypeAlias = Annotated[int, Field(ge=16, le=8192)]


class Intrinsics(Section):
    """A calibration in OpenCV's convention, in pixels."""

    fx: float = Field(gt=0, description="The focal length along x.")
    fy: float = Field(gt=0, description="The focal length along y.")
    cx: float = Field(description="The principal point; the centre of the first pixel is at 0.")
    cy: float = Field(description="Likewise, along y.")


class Hemisphere(Section):
    """Views from above the floor, aimed at the middle of the scene."""

    type: Literal["hemisphere"] = "hemisphere"
    distance: Length | None = option(None, "From the point aimed at; left out, the camera frames the scene.")
    elevation: Annotated[Varying[float], reals(0, 90)] | None = option(
        None, "Degrees above the floor; a `uniform` range is even over its area. Left out: 25 to 90, or 55 for a bin."
    )
    azimuth: Angle = option({"uniform": [0, 360]}, "Degrees from +X towards +Y.")
    roll: Angle = option(0, "The turn about the line of sight.")
    aim_jitter: Share = option(0, "How far the aim strays from the middle, as a share of the scene's extent.")


class Effects(Section):
    """The lens and the sensor, in lit shading."""

    exposure: Annotated[Varying[float], reals(-8, 8)] = option({"uniform": [-0.5, 0.5]}, "Stops from automatic.")
    tint: Share = option(0.04, "The spread of the white balance's error.")
    blur: Annotated[Varying[float], reals(0, 20)] = option({"uniform": [0, 0.8]}, "Gaussian sigma in pixels.")
    noise: Annotated[Varying[float], reals(0, 100)] = option({"uniform": [0, 3]}, "Sigma in grey levels of 255.")
    jpeg: Annotated[Varying[int], integers(0, 100)] = option({"uniform": [80, 98]}, "JPEG quality; 0 writes PNG.")


class Camera(Section):
    """Drawn once a view."""

    resolution: tuple[Side, Side] = option([640, 480], "Width and height in pixels.")
    fov: Annotated[Varying[float], reals(1, 150)] | None = option(None, "The horizontal field of view; left out, 45.")
    intrinsics: Intrinsics | None = option(None, "In place of `fov`.")
    placement: Hemisphere = option({}, "Where the camera stands.")
    effects: Effects = option({}, "Exposure, blur, noise and compression.")

    @model_validator(mode="after")
    def _one_lens(self) -> Self:
        if self.fov and self.intrinsics:
            raise ValueError("give `fov` or `intrinsics`, not both; `null` removes one that is inherited")
        return self
