"""A picture with all that `predict` found in it."""

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

from absynth_dsl.core import Image, Instances
from absynth_dsl.imaging.drawing import Figure
from absynth_dsl.imaging.keypoints import OUTSIDE, VISIBLE
from absynth_dsl.imaging.observation import Observation
from absynth_dsl.model.model import Model
from absynth_dsl.model.tracking import Tracking


def annotated(model: Model, rgb: Image, found: Instances, seen: Observation | None, tracking: Tracking | None) -> Image:
    if seen and model.pose_model:
        from absynth_dsl.pose.overlay import with_poses

        parts = model.pose_model().parts
        rgb = with_poses(seen, found, [parts[model.index.parts[part]] for part in found.parts])
        for x, y, visibility in (row for own in found.keypoints for row in own.values() if row[2] != OUTSIDE):
            cv2.circle(rgb, (int(x), int(y)), 3, (255, 255, 0), -1 if visibility == VISIBLE else 1, cv2.LINE_AA)
    rgb = Figure("", rgb, found, model.index.captions(found)).drawn()
    return _with_counts(rgb, tracking) if tracking else rgb


def _with_counts(rgb: Image, tracking: Tracking) -> Image:
    pen = ImageDraw.Draw(picture := Pillow.fromarray(rgb))
    unit = max(1, round(max(picture.size) / 640))
    pen.line(tracking.line.tolist(), "white", 2 * unit)
    text = "\n".join(f"{name}: {count}" for name, count in tracking.counts().items())
    pen.text(
        (8 * unit, 6 * unit),
        text,
        "white",
        ImageFont.load_default(16 * unit),
        stroke_width=2 * unit,
        stroke_fill="black",
    )
    return np.asarray(picture)
