"""How much a step of pretraining takes on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    views: int  # each of which gives the proposal network one crop
    side: int  # of those crops
    taught: int  # of them, which the teacher sees too
    photos: int  # crops of photographs, for each network
    crops: int  # of objects, for DINOv2
    distilled: int  # of DINOv2's crops, which the published network sees too
    distillation: float  # the weight of that loss, against those of shapes, which need large batches


@dataclass(frozen=True)
class Adaptation:
    """DINOv2's low-rank adapters. Each kind leaves the file under 12 MB."""

    rank: int
    first_block: int
    lr: float


GPU = Recipe(views=160, side=320, taught=48, photos=48, crops=768, distilled=128, distillation=4)
CPU = Recipe(views=8, side=224, taught=1, photos=2, crops=16, distilled=18, distillation=40)
COLOUR = Adaptation(48, 3, 0.0007)  # the first blocks keep what they learned of real pixels
DRAWINGS = Adaptation(36, 0, 0.002)
