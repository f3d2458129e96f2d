"""A run's model as one ONNX file."""

import json
from pathlib import Path

from absynth_dsl.errors import AbsynthError
from absynth_dsl.kinds.registry import TRAINERS
from absynth_dsl.model.card import model_folder, read_card
from absynth_dsl.model.model import styles_of
from absynth_dsl.system import files


def export(run: Path | str, out: Path | str | None = None, *, without_style: bool = False) -> Path:
    """Write the graph, with the class names as JSON in its metadata under `classes`, and give its path."""
    import onnx

    card = read_card(folder := model_folder(run))
    forms = [] if without_style else [style.torch_form() for style in styles_of(card, folder, "cpu")]
    if None in forms:
        raise AbsynthError(
            f"the style {card.style[forms.index(None)]['type']} has no torch form, so it cannot go into an ONNX file. "
            f"--without-style writes the detector alone: give that drawings {card.long_side_px} pixels long."
        )
    graph = onnx.load_from_string(TRAINERS.load(card.train["type"]).export_onnx(folder, card.long_side_px, forms))
    graph.metadata_props.add(key="classes", value=json.dumps(list(card.classes)))
    path = Path(out) if out else files.unused(Path(run, "model.onnx"))
    files.write(path, graph.SerializeToString())
    return path
