"""How much a step of pretraining takes on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Recipe:
    views: int  # each of which gives the proposal network one crop
    side: int  # of those crops
    taught: int  # of them, which the teacher sees too
    photos: int  # crops of photographs
    weathered: int  # of the views
    crops: int  # new ones for the heads on DINOv2
    replays: int  # earlier steps, whose crops those heads see again
    stem: bool  # whether MobileNet's first stage learns too
    renders: int  # batches of them, at most


GPU = Recipe(views=192, side=320, taught=64, photos=32, weathered=192, crops=256, replays=1, stem=True, renders=10_000)
CPU = Recipe(views=24, side=224, taught=2, photos=2, weathered=6, crops=8, replays=5, stem=False, renders=12)
