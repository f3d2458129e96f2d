"""The `dinov2` clusterer. Its work is imported only when it runs."""

import re
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, PlainSerializer, model_validator

from absynth_dsl.plugin import (
    AbsynthError,
    Clusterer,
    Grouping,
    Mesh,
    OnDevice,
    Tuning,
    devices,
    option,
    refuse_changed,
)
from absynth_plugins.nn.hub import model_folder


def _same(value: Any) -> Any:
    return value


# A folder becomes a path, so that it counts by its content.
Model = Annotated[
    str, AfterValidator(lambda name: Path(name) if Path(name).is_absolute() else name), PlainSerializer(_same)
]
OPTIONS_OF = {"stable": {"similarity", "use_size"}, "published": {"reduce", "group", "consensus", "seed"}}


class Dinov2(Clusterer, OnDevice):
    """Merges parts whose rendered views DINOv2 finds alike."""

    METHOD = 1

    method: Literal["stable", "published"] = option("stable", "Ours, or the paper's recipe.")
    model: Model = option(
        "facebook/dinov2-small",
        "A DINOv2 on Hugging Face, or a folder from `absynth finetune`.",
        json_schema_extra={"format": "name-or-path", "folder_ok": True},
    )
    similarity: float = option(
        0.88,
        "`stable`: every two parts of a class are at least this alike. A tuned model has its own default.",
        gt=0,
        le=1,
    )
    use_size: bool = option(False, "`stable`: parts of clearly different size stay apart, as at a known distance.")
    reduce: Literal["tsne", "umap"] = option("tsne", "`published`: how each view is brought to two dimensions.")
    group: Literal["mean_shift", "hdbscan"] = option("mean_shift", "`published`: how it is then clustered.")
    consensus: float = option(
        0.5, "`published`: parts merge if they meet in more than this fraction of views.", ge=0, lt=1
    )
    seed: int = option(0, "`published`: of t-SNE or UMAP.", ge=0, lt=2**32)

    @model_validator(mode="before")
    @classmethod
    def _a_tuned_model_brings_its_threshold(cls, options: Any) -> Any:
        given = options if isinstance(options, dict) else {}
        if given.get("method", "stable") == "stable" and (folder := Path(str(given.get("model")))).is_absolute():
            from absynth_plugins.clustering.head import Head

            if head := Head.read(folder):
                return {"similarity": head.similarity.item()} | options
        return options

    @model_validator(mode="after")
    def _options_suit_the_method(self) -> Self:
        for method, names in OPTIONS_OF.items():
            if method != self.method:
                refuse_changed(self, sorted(names), f"is an option of `method: {method}`")
        return self

    def check(self) -> None:
        self.check_offline()
        if devices.names_gpu(self.device):
            from absynth_plugins.nn.device import choose

            choose(self.device)

    def check_offline(self) -> None:
        if Path(self.model).is_absolute():
            model_folder(self.model)
        elif not re.fullmatch(r"[\w.-]+/[\w.-]+", self.model):
            raise AbsynthError(f"`model`: '{self.model}' is no folder, and no name like facebook/dinov2-small")
        if self.reduce == "umap" and not find_spec("umap"):
            raise AbsynthError("`reduce: umap` needs UMAP: install AbSynth with the extra, as `absynth[umap]`")

    def __call__(self, parts: Mapping[str, Mesh]) -> Grouping:
        from absynth_plugins.clustering.grouping import group_parts

        return group_parts(self, parts)

    def finetune(self, tuning: Tuning) -> None:
        from absynth_plugins.clustering.network import finetune
        from absynth_plugins.clustering.tuning import fit_head

        (fit_head if self.method == "stable" else finetune)(self, tuning)
