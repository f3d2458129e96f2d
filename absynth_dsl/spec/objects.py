"""The parts of a scene, and the distractors among them."""

from typing import Annotated, Any, Self

from pydantic import model_validator

from absynth_dsl.assets import cad
from absynth_dsl.assets.cad_files import CadFiles
from absynth_dsl.core.options import Count, Length, Share, Varying, added, option, reals
from absynth_dsl.spec.appearance import Appearance


class Source(Appearance, CadFiles):
    """CAD files, and how they appear."""

    split: bool = option(False, "Each different body of an assembly is a part, named `<stem>.<body>`.")
    size: Length | None = option(None, "Shown with its longest side this long, in place of its true size.")
    scale: Annotated[Varying[float], reals(0.001, 1000)] = option(1, "A factor on the size of each instance.")

    def length_mm(self, model: cad.CadPart) -> tuple[float, float]:
        """The least and the greatest that an instance is likely to have."""
        low, high = self.scale.likely
        sizes = self.size.likely if self.size else [max(model.size_mm)] * 2
        return low * sizes[0], high * sizes[1]

    @model_validator(mode="after")
    def _has_colors(self) -> Self:
        for model in self.models if "file" in self.color.values else ():
            if model.missing:
                raise ValueError(
                    f"`color` is `file`, but {model.source.name} takes its colours from {model.missing[0]}, which is "
                    "missing or unreadable; put it beside that file, or state a colour"
                )
            if not model.has_colors:
                raise ValueError(
                    f"`color` is `file`, but {model.source.name} has no colours; state one, or leave it out"
                )
        return self


class Objects(Source):
    """Parts to detect. Each is named by its file's stem."""

    class_name: str | None = option(None, "The class; left out, each part is its own.", alias="class", min_length=1)
    weight: float = option(1, "How often each of these parts is drawn, against the others.", gt=0)
    count: Count | None = option(None, "So many of each of these parts in a scene, apart from `layout.count`.")


class Distractors(Appearance):
    """Unlabelled objects among the parts."""

    count: Count = option(0, "How many in a scene.")
    files: tuple[Source, ...] = option([], "CAD files to draw them from; left out, they are generated shapes.")
    distorted: Share = option(0, "The fraction of generated shapes that are strongly distorted copies of the parts.")
    alike: Share = added(0, "The fraction that take a part's `color` and `material`, so that those alone name no part.")
    size: Annotated[Varying[float], reals(0.05, 20)] = option(
        {"log_uniform": [0.5, 1.5]}, "A generated shape's length, as a multiple of that of a random part."
    )


def distinct_parts(entries: tuple[Objects, ...]) -> tuple[Objects, ...]:
    seen: dict[str, tuple[cad.CadPart, Any]] = {}
    for entry in entries:
        for model in entry.models:
            other, class_name = seen.setdefault(model.part, (model, entry.class_name))
            if other.mesh_name != model.mesh_name:
                raise ValueError(f"{other.source} and {model.source} would both be the part '{model.part}'; rename one")
            if class_name != entry.class_name:
                raise ValueError(f"the part '{model.part}' is listed twice, with different classes")
    return entries
