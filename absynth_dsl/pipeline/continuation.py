"""`train.from`: what an earlier model knows of the scene's parts, and how much is left to render and to train."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from absynth_dsl.dataset.class_map import ClassMap
from absynth_dsl.errors import AbsynthError
from absynth_dsl.kinds import Start
from absynth_dsl.kinds.trainers import CHANGED, GONE
from absynth_dsl.model.card import Card, model_folder, read_card
from absynth_dsl.spec.scene import Earlier, Spec, Split

EFFORT_A_PART, LEAST_EFFORT = 2.5, 0.2  # of a full training: over the new parts' fraction of all, and at least
NEW_SHARE = 0.4  # of the rendered instances, at least
LEAST_VIEWS = 400


def earlier_card(spec: Spec) -> tuple[Path, Card]:
    """Raises if the scene's model cannot go on from it."""
    train = spec.scene.train
    assert train and train.plugin.from_run
    if not train.plugin.continues:
        raise AbsynthError(f"the trainer {train.type} cannot go on from an earlier model")
    card = read_card(folder := model_folder(train.plugin.from_run))
    goal = train.plugin.goal()
    ours = train.type, goal.task, spec.scene.labels.boxes, [own.type for own in spec.scene.style]
    theirs = card.train["type"], card.task, card.boxes, [own["type"] for own in card.style]
    for key, own, other in zip(("train.type", "train.task", "labels.boxes", "style"), ours, theirs, strict=True):
        if own != other:
            raise AbsynthError(f"that model has `{key}: {other}`, and this scene `{own}`; make them the same")
    train.plugin.continuing(card.train, 1)
    return folder, card


def continued(spec: Spec) -> Spec:
    """With a train split that is mostly of the new parts, and as short a training as they need."""
    if not (train := spec.scene.train) or not train.plugin.from_run:
        return spec
    folder, card = earlier_card(spec)
    parts = spec.class_by_part()
    new = tuple(part for part in parts if part not in _known_parts(card, spec))
    effort = min(1, max(LEAST_EFFORT, EFFORT_A_PART * len(new) / len(parts))) if new else 1
    splits = dict(spec.splits)
    if new and "train" in splits:
        splits["train"] = _for_new_parts(splits["train"], new, effort)
    plugin = train.plugin.continuing(card.train, effort).model_copy(update={"from_run": folder})
    earlier = Earlier(folder, card.classes, new, replace(train, plugin=plugin))
    return replace(spec, splits=splits, earlier=earlier)


def _known_parts(card: Card, spec: Spec) -> set[str]:
    """One whose shape has changed is new."""
    meshes = spec.shapes()
    parts = (part for own in card.classes.values() for part in own)
    return {part for part in parts if card.shapes.get(part, meshes.get(part)) == meshes.get(part)}


def _for_new_parts(split: Split, new: tuple[str, ...], effort: float) -> Split:
    weights = [(model.part in new, entry.weight) for entry in split.objects for model in entry.models]
    fresh, known = (sum(weight for is_new, weight in weights if is_new == wanted) for wanted in (True, False))
    factor = max(1, NEW_SHARE / (1 - NEW_SHARE) * known / fresh) if fresh else 1
    scenes = min(split.scenes, math.ceil(max(effort * split.scenes, LEAST_VIEWS / split.views)))
    return split.model_copy(update={"scenes": scenes, "emphasis": dict.fromkeys(new, factor)})


def start_from(folder: Path, classes: ClassMap, new: tuple[str, ...] = ()) -> Start:
    card = read_card(folder)
    ids = {part: index for index, part in enumerate(classes.class_of)}
    parts = [CHANGED if part in new else ids.get(part, GONE) for own in card.classes.values() for part in own]
    return Start(folder, tuple(_heir(own, classes.class_of, new) for own in card.classes.values()), tuple(parts))


def _heir(parts: tuple[str, ...], class_of: Mapping[str, int], new: tuple[str, ...]) -> int:
    heirs = {CHANGED if part in new else class_of[part] for part in parts if part in class_of}
    return CHANGED if len(heirs) > 1 else next(iter(heirs), GONE)
