"""Ultralytics, imported with its analytics, its look-ups of the network and its self-installing turned off."""

import os

import torch  # noqa: F401  (first, or Ultralytics would hold it to one thread)
from PIL import Image

from absynth_dsl.files import cache_folder

_settings = {
    "YOLO_OFFLINE": "true",
    "YOLO_AUTOINSTALL": "false",
    "YOLO_VERBOSE": "false",
    "YOLO_CONFIG_DIR": str(cache_folder()),
    "OMP_NUM_THREADS": os.environ.get("OMP_NUM_THREADS", ""),
}
_before, _open = {name: os.environ.get(name) for name in _settings}, Image.open
os.environ.update(_settings)

from ultralytics.cfg import get_cfg  # noqa: E402
from ultralytics.nn.modules import C2f, Classify, Conv, Detect, Segment  # noqa: E402
from ultralytics.nn.tasks import (  # noqa: E402
    ClassificationModel,
    DetectionModel,
    SegmentationModel,
    load_checkpoint,
    yaml_model_load,
)
from ultralytics.utils.downloads import GITHUB_ASSETS_NAMES, attempt_download_asset  # noqa: E402
from ultralytics.utils.loss import v8DetectionLoss, v8SegmentationLoss  # noqa: E402

Image.open = _open  # its replacement tries to install a decoder for any file that it cannot read
for _name, _value in _before.items():
    if _value is None:
        del os.environ[_name]
    else:
        os.environ[_name] = _value

__all__ = [
    "GITHUB_ASSETS_NAMES",
    "C2f",
    "ClassificationModel",
    "Classify",
    "Conv",
    "Detect",
    "DetectionModel",
    "Segment",
    "SegmentationModel",
    "attempt_download_asset",
    "get_cfg",
    "load_checkpoint",
    "v8DetectionLoss",
    "v8SegmentationLoss",
    "yaml_model_load",
]
