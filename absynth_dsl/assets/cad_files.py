"""The section of a scene that names CAD files."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, PrivateAttr, model_validator

from absynth_dsl.assets import cad
from absynth_dsl.assets.formats import Unit
from absynth_dsl.core.options import Section, option


class CadFiles(Section):
    file: Path = Field(
        description="A CAD file, a folder, or a pattern such as `parts/*.stl`.", json_schema_extra={"pattern_ok": True}
    )
    unit: Unit | None = option(None, "Of STL, OBJ, PLY and OFF files, which state none, and of glTF if not metres.")
    up: Literal["x", "y", "z", "-x", "-y", "-z"] | None = option(
        None, "The file's axis that points up when upright. Left out: `z`, or `y` for glTF."
    )
    _models: list[cad.CadPart] = PrivateAttr()

    @model_validator(mode="after")
    def _read(self) -> Self:
        self._models = cad.load_models(self.file, self.unit, bool(getattr(self, "split", False)))
        return self

    @property
    def models(self) -> list[cad.CadPart]:
        return self._models

    @property
    def meshes(self) -> list[cad.CadPart]:
        """All that a job may name."""
        return self._models
