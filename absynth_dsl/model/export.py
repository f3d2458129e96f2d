"""A run's model as one ONNX file, or as a folder of plain graphs."""

import json
from pathlib import Path

from absynth_dsl.errors import AbsynthError
from absynth_dsl.kinds.registry import TRAINERS
from absynth_dsl.model.card import model_folder, read_card
from absynth_dsl.model.model import styles_of
from absynth_dsl.system import files

PLAIN_SIDES = 32, 8192


def export(
    run: Path | str, out: Path | str | None = None, *, without_style: bool = False, plain: tuple[int, int] | None = None
) -> Path:
    """Write the graph, with the class names as JSON in its metadata under `classes`, and give its path. With `plain`,
    a width and a height, write a folder: graphs of fixed shape, `classes.json`, and a program that runs them."""
    import onnx

    card = read_card(folder := model_folder(run))
    if plain and not PLAIN_SIDES[0] <= min(plain) <= max(plain) <= PLAIN_SIDES[1]:
        raise AbsynthError("the sides of a plain graph's picture must be from {} to {} pixels".format(*PLAIN_SIDES))
    if plain and out and Path(out).exists() and (Path(out).is_file() or any(Path(out).iterdir())):
        raise AbsynthError(f"{out} exists already; name a new folder for the plain graphs")
    forms = [] if without_style else [style.torch_form() for style in styles_of(card, folder, "cpu")]
    if None in forms:
        raise AbsynthError(
            f"the style {card.style[forms.index(None)]['type']} has no torch form, so it cannot go into an ONNX file. "
            f"--without-style writes the detector alone: give that drawings {card.long_side_px} pixels long."
        )
    trainer, classes = TRAINERS.load(card.train["type"]), json.dumps(list(card.classes))
    if plain:
        contents = trainer.export_plain(folder, card.long_side_px, forms, plain) | {"classes.json": classes.encode()}
        path = Path(out) if out else files.unused(Path(run, "plain_{}x{}".format(*plain)))
        for name, content in contents.items():
            files.write(path / name, content)
        return path
    graph = onnx.load_from_string(trainer.export_onnx(folder, card.long_side_px, forms))
    graph.metadata_props.add(key="classes", value=classes)
    path = Path(out) if out else files.unused(Path(run, "model.onnx"))
    files.write(path, graph.SerializeToString())
    return path
