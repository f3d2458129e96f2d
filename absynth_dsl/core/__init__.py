"""The records that pass between stages, options, and random streams."""

from absynth_dsl.core.arrays import Array, Image, Lines, Rng, inline, kernel
from absynth_dsl.core.frame import PIXEL_PASSES, Frame, Label, Pass, Rect
from absynth_dsl.core.instances import Annotation, Instances, PartPose, Rle
from absynth_dsl.core.job import Body, Camera, Job, Pose, Record
from absynth_dsl.core.streams import Streams

__all__ = [
    "PIXEL_PASSES", "Annotation", "Array", "Body", "Camera", "Frame", "Image", "Instances", "Job", "Label", "Lines",
    "PartPose", "Pass", "Pose", "Record", "Rect", "Rle", "Rng", "Streams", "inline", "kernel",
]  # fmt: skip
