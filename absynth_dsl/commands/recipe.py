"""The numbers of the scene that `absynth init` writes, from what the user knows of the cell."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from absynth_dsl.assets.cad import CadPart
from absynth_dsl.assets.calibration import Calibration
from absynth_dsl.assets.geometry.transforms import focal_px

WIDTH, MOST_WIDTH = 640, 2048  # of the renders
PART_PX = 64  # how long the smallest part should be in them
USUAL_MM, USUAL_DISTANCE, USUAL_FOV = (70, 140), (550, 1100), (30, 65)  # which show a part at a good size
PACKING, FILL, COVER = 0.55, 0.4, 0.7  # of the parts' boxes in a pile; of the bin's height; and of its floor
MOST_PARTS = 70
IMAGES, PILE_IMAGES, PILE_VIEWS = 2400, 1100, 5  # at 640x480
LIGHT_MESH, SIMPLIFIED_MESH = 15_000, 50_000  # triangles; between them, parts get fewer scenes for the same time
KIN = {
    "metal": ["metal", "metal", "polished", "turned"],
    "polished": ["polished", "polished", "turned", "metal"],
    "turned": ["turned", "turned", "polished", "metal"],
    "brushed": ["brushed", "brushed", "metal"],
    "cast": ["cast", "cast", "metal"],
    "galvanised": ["galvanised", "galvanised", "metal"],
}


@dataclass(frozen=True)
class Cell:
    bin_mm: tuple[float, ...] | None = None
    lens: Calibration | None = None  # with a size
    distance_mm: float | None = None  # to the floor that the parts lie on
    material: str | None = None

    @property
    def true_size(self) -> bool:
        """Whether a part's size in a picture says how large it is."""
        return bool(self.lens and self.distance_mm)

    def shown_mm(self) -> list[float] | None:
        """The lengths that every part is shown at, unless it keeps its own."""
        if self.bin_mm or self.true_size:
            return None
        return _rounded(np.multiply(USUAL_MM, self.distance_mm / _middle(USUAL_DISTANCE) if self.distance_mm else 1))

    def counts(self, model: CadPart) -> list[int]:
        """The least and the most of this part in the bin."""
        assert self.bin_mm
        thick = np.maximum(model.size_mm, max(model.size_mm) / 8)  # flat parts do not lie flat in a pile
        piled = PACKING * FILL * math.prod(self.bin_mm) / thick.prod()
        side_by_side = COVER * math.prod(self.bin_mm[:2]) / np.sort(thick)[1:].prod()
        most = int(np.clip(max(piled, side_by_side), 1, MOST_PARTS))
        return [max(1, most // 4), most]


def settings(cell: Cell, models: Sequence[CadPart]) -> dict[str, Any]:
    """By the names in the template."""
    camera = _camera(cell, [max(model.size_mm) for model in models])
    triangles = np.mean([min(model.triangles, SIMPLIFIED_MESH) for model in models])
    share = min(1, (LIGHT_MESH / triangles) ** 0.6) * (640 * 480 / math.prod(camera["resolution"])) ** 0.5
    found = {
        "true_size": cell.true_size,
        "material": {"choice": KIN[cell.material]} if cell.material in KIN else cell.material,
        "count": [12, 30],
        "bin": None,
        "scenes": round(IMAGES * share / 2),
        "views": 2,
        "minutes": 12 if camera["resolution"][0] == WIDTH and not cell.material else 10.5,
    }
    if cell.bin_mm:
        usual = np.median([np.mean(cell.counts(model)) for model in models])
        found["bin"] = {
            "text": " x ".join(f"{side:g}" for side in cell.bin_mm),
            "wall": _rounded(np.multiply([0.01, 0.04], min(cell.bin_mm[:2]))),
            "removed": [int(usual > PILE_VIEWS), math.ceil(1.4 * usual / PILE_VIEWS)],
        }
        found |= {"scenes": round(PILE_IMAGES * share / PILE_VIEWS), "views": PILE_VIEWS, "minutes": 10.5}
    return found | camera


def _camera(cell: Cell, lengths_mm: list[float]) -> dict[str, Any]:
    lens = cell.lens
    size = lens.size if lens and lens.size else (640, 480)
    usual = WIDTH / focal_px(WIDTH, _middle(USUAL_FOV))
    slope = size[0] / lens.intrinsics[0] if lens else usual  # of the view's width
    fov: Any = USUAL_FOV
    if cell.true_size:
        assert cell.distance_mm
        aim = cell.distance_mm - (cell.bin_mm[2] / 2 if cell.bin_mm else 0)
        distance, spanned = np.multiply([0.97, 1.03], aim), slope * cell.distance_mm
    elif cell.bin_mm:  # the bin fills the view, or as much of it as leaves the parts large enough
        spanned = min(1.25 * math.hypot(*cell.bin_mm[:2]), max(3 * max(lengths_mm), 1600 * min(lengths_mm) / PART_PX))
        slope = spanned / cell.distance_mm if cell.distance_mm else slope if lens else 0.6
        fov = np.degrees(2 * np.arctan(np.multiply([0.85, 1.3], slope / 2))).clip(1, 120)
        distance = np.multiply([0.85, 1.2], spanned / slope).clip(1.5 * cell.bin_mm[2])
    else:
        factor = cell.distance_mm / _middle(USUAL_DISTANCE) if cell.distance_mm else usual / slope
        distance, spanned = np.multiply(USUAL_DISTANCE, factor), 0
    wanted = np.clip(32 * math.ceil(PART_PX * spanned / min(lengths_mm) / 32), WIDTH, MOST_WIDTH)
    width = int(min(wanted, size[0]) if lens else wanted)
    return {
        "fov": _rounded(fov),
        "resolution": [width, round(width * size[1] / size[0])],
        "distance": _rounded(distance),
        "aim_jitter": 0.7 if cell.bin_mm else 0.3,
        "smallest_px": width * min(lengths_mm) / spanned if spanned else PART_PX,
    }


def _middle(span: Sequence[float]) -> float:
    return math.sqrt(span[0] * span[1])


def _rounded(values: Any) -> list[float]:
    return [int(own) if (own := float(f"{value:.3g}")).is_integer() else own for value in values]
