"""AbSynth: from CAD files and one YAML scene to a labelled dataset and a trained detector."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from absynth_dsl.errors import AbsynthError, SceneError
from absynth_dsl.system import host

if TYPE_CHECKING:
    from absynth_dsl.api import (
        abstract,
        cluster,
        compare,
        compile,
        examples,
        finetune,
        init,
        plugins,
        preview,
        run,
        schema,
        validate,
    )
    from absynth_dsl.model.evaluate import evaluate
    from absynth_dsl.model.export import export
    from absynth_dsl.model.label import label
    from absynth_dsl.model.model import load_model
    from absynth_dsl.model.predict import predict
    from absynth_dsl.model.serve import serve

__all__ = [
    "AbsynthError", "SceneError", "abstract", "cluster", "compare", "compile", "evaluate", "examples", "export",
    "finetune", "init", "label", "load_model", "plugins", "predict", "preview", "run", "schema", "serve", "validate",
]  # fmt: skip
_HOMES = {"load_model": "model.model"} | {
    name: f"model.{name}" for name in ("evaluate", "export", "label", "predict", "serve")
}


def __getattr__(name: str) -> Any:
    """Imports on first use, so that `--help` and each worker pay only for what they need."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    with host.restored():
        globals()[name] = getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)
    return globals()[name]
