"""Clusterers."""

from abc import abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.core import Array
from absynth_dsl.core.options import added
from absynth_dsl.errors import AbsynthError
from absynth_dsl.kinds.base import Plugin

Pair = tuple[str, str]


@dataclass(frozen=True)
class Grouping:
    """Groups of part names, with what the pictures of a clustering show. Arrays are in the order of the parts."""

    groups: Sequence[Sequence[str]]
    similarity: Array | None = None  # (N, N): greater is more alike
    coordinates: Array | None = None  # (N, 2)

    def __iter__(self) -> Iterator[Sequence[str]]:
        return iter(self.groups)


@dataclass(frozen=True)
class Tuning:
    """How to teach a clusterer which shapes belong together."""

    categories: Mapping[str, Sequence[Mesh]]
    epochs: int
    lr: float
    batch: int
    folder: Path  # the model's files go here
    report: Callable[[int, int], None]  # call it with the steps done and the steps in all


class Clusterer(Plugin):
    """Finds the parts that should share a class."""

    apart: tuple[Pair, ...] = added([], "Pairs of parts that must not share a class.")
    together: tuple[Pair, ...] = added([], "Pairs of parts that must.")

    @abstractmethod
    def __call__(self, parts: Mapping[str, Mesh]) -> Iterable[Iterable[str]]:
        """Groups of part names, or a `Grouping`. A part in no group keeps a class of its own."""

    def finetune(self, tuning: Tuning) -> None:
        raise AbsynthError(f"the clusterer {type(self).__name__} cannot be fine-tuned")
