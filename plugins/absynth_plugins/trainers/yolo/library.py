"""Ultralytics, imported with its analytics, its look-ups of the network and its self-installing turned off, and with
all put back that it changes in the process as it loads."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import cv2
import numpy as np
import torch  # first, or Ultralytics would hold it to one thread
from PIL import Image

from absynth_dsl.plugin import files, host
from absynth_plugins.nn import internals

_SETTINGS = {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}


@contextmanager
def _undone() -> Iterator[None]:
    patched = (Image, "open"), (torch, "save"), (cv2, "imread"), (cv2, "imwrite"), (cv2, "imshow"), (sys, "stdout")
    originals = [getattr(owner, name) for owner, name in patched]
    levels = {logger: logger.level for logger in map(logging.getLogger, ("coremltools", "sentry_sdk"))}
    threads = cv2.getNumThreads()
    printing = dict(internals.print_options())
    try:
        with host.restored(**_SETTINGS, YOLO_CONFIG_DIR=str(files.cache_folder())), np.printoptions():
            yield
    finally:
        for (owner, name), original in zip(patched, originals, strict=True):
            setattr(owner, name, original)
        for logger, level in levels.items():
            logger.setLevel(level)
        cv2.setNumThreads(threads)
        internals.print_options().update(printing)


with _undone():
    from ultralytics.cfg import get_cfg
    from ultralytics.engine.results import Boxes
    from ultralytics.nn.modules import C2f, Classify, Conv, Detect, Segment
    from ultralytics.nn.tasks import ClassificationModel, DetectionModel, SegmentationModel, _SafeLoad, yaml_model_load
    from ultralytics.trackers.byte_tracker import BYTETracker
    from ultralytics.utils.downloads import GITHUB_ASSETS_NAMES, attempt_download_asset
    from ultralytics.utils.loss import v8DetectionLoss, v8SegmentationLoss


@contextmanager
def layers_only() -> Iterator[None]:
    """Otherwise, building a model evaluates its `activation` as Python, and calls any function that a layer names."""
    before = getattr(_SafeLoad._local, "active", False)
    _SafeLoad._local.active = True
    try:
        yield
    finally:
        _SafeLoad._local.active = before


__all__ = [
    "GITHUB_ASSETS_NAMES", "BYTETracker", "Boxes", "C2f", "ClassificationModel", "Classify", "Conv", "Detect",
    "DetectionModel", "Segment", "SegmentationModel", "attempt_download_asset", "get_cfg", "layers_only",
    "v8DetectionLoss", "v8SegmentationLoss", "yaml_model_load",
]  # fmt: skip
