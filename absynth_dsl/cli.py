"""The `absynth` command. It only calls the Python API, and prints."""

import json
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

import absynth_dsl as absynth
from absynth_dsl import files
from absynth_dsl.formats import Unit
from absynth_dsl.model import MIN_SCORE
from absynth_dsl.progress import Progress

app = typer.Typer(
    help="From CAD files and one YAML scene to a labelled dataset and a trained detector.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
progress = Progress(Console(stderr=True))

Scene = Annotated[Path, typer.Argument(help="The scene file.")]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder with a model.")]
Settings = Annotated[list[str] | None, typer.Option("--set", metavar="KEY.PATH=VALUE", help="Change the scene.")]
Out = Annotated[Path | None, typer.Option(help="The run folder.", show_default="runs/<scene name>")]
Workers = Annotated[int | None, typer.Option(help="Worker processes.", show_default="one a core")]


@app.command()
def run(scene: Scene, out: Out = None, settings: Settings = None, workers: Workers = None) -> None:
    """Run every stage that the scene asks for. Run it again to resume."""
    result = absynth.run(scene, settings or (), out=out, workers=workers, progress=progress)
    if not result.redone:
        print("Everything is up to date.")
    for split, scores in result.scores.items():
        print(f"{split}: AP {scores.ap:.3f}, AP50 {scores.ap50:.3f} on {scores.images} images")
    print(f"Report: {result.folder / 'report.html'}")


@app.command()
def init(
    parts: Annotated[list[Path], typer.Argument(help="CAD files, or folders of them.")],
    unit: Annotated[Unit | None, typer.Option(help="The unit of STL, OBJ, PLY and OFF files.")] = None,
    out: Annotated[Path, typer.Option(help="The scene file to write.")] = Path("scene.yaml"),
) -> None:
    """Write a commented scene for these parts, with the recipe that does best on real photographs."""
    path = shlex.quote(str(absynth.init(parts, unit, out)))
    print(f"Wrote {path}. Look at it with `absynth preview {path}`, and train with `absynth run {path}`.")


@app.command()
def validate(scene: Scene, settings: Settings = None) -> None:
    """Check the schema, files, units and limits, with nothing rendered."""
    spec = absynth.validate(scene, settings or ())
    print(f"{scene} is valid.")
    for part, model in spec.parts().items():
        print(f"  {part}: {' x '.join(f'{side:.4g}' for side in model.size_mm)} mm, {model.triangles:,} triangles")
    for name, split in spec.splits.items():
        print(f"  {name}: {split.scenes * split.views:,} images, {split.render.engine}, {split.render.shading}")


@app.command()
def preview(
    scene: Scene,
    out: Annotated[Path | None, typer.Option(help="The picture.", show_default="runs/<scene name>/preview.png")] = None,
    settings: Settings = None,
    scenes: Annotated[int, typer.Option(min=1, max=50, help="How many of each split.")] = 3,
) -> None:
    """Write a contact sheet of a few samples with their labels, stage by stage."""
    print(absynth.preview(scene, settings or (), out=out, scenes=scenes, progress=progress))


@app.command()
def compile(
    scene: Scene,
    out: Out = None,
    blend: Annotated[bool, typer.Option("--blend", help="Write a Blender file for each too.")] = False,
    settings: Settings = None,
    workers: Workers = None,
) -> None:
    """Write each scene's job as JSON."""
    print(absynth.compile(scene, settings or (), out=out, blend=blend, workers=workers, progress=progress))


@app.command()
def predict(
    run: RunFolder,
    images: Annotated[list[Path], typer.Argument(help="Photographs, or folders of them.")],
    json_file: Annotated[Path | None, typer.Option("--json", help="Where the list of detections goes.")] = None,
    min_score: Annotated[float, typer.Option(min=0, max=1, help="The least score of a detection.")] = MIN_SCORE,
    out: Annotated[Path | None, typer.Option(help="A folder for the pictures.", show_default="RUN/predictions")] = None,
) -> None:
    """Detect the parts in photographs: annotated pictures, and a JSON list."""
    out = out or files.unused(run / "predictions")
    json_file = json_file or files.unused(out / "predictions.json")
    result = absynth.predict(run, images, min_score=min_score, out=out, json_file=json_file, progress=progress)
    print(f"{len(result.as_json())} detections in {len(result.detections)} images: {json_file}, pictures in {out}")
    if result.unreadable:
        raise absynth.AbsynthError("\n".join(result.unreadable))


@app.command()
def evaluate(
    run: RunFolder,
    dataset: Annotated[Path, typer.Argument(help="Labelled photographs: a COCO file, YOLO data.yaml or BOP split.")],
    out: Annotated[Path | None, typer.Option(help="A folder for the results.", show_default="RUN/evaluation")] = None,
) -> None:
    """Score a run on labelled photographs, matching classes by name."""
    out = out or files.unused(run / "evaluation")
    result = absynth.evaluate(run, dataset, out=out, progress=progress)
    rows = [*result.scores.per_class.items(), ("all", result.scores), ("without classes", result.without_classes)]
    _print_scores("Class", rows)
    print(f"False detections an image at the default score: {result.false_per_image:.2f}")
    print(f"The confusion matrix and the worst misses are in {out}")


@app.command()
def compare(
    scene: Scene,
    real: Annotated[Path, typer.Option(metavar="DATASET", help="Labelled photographs to score on.")],
    vary: Annotated[list[str], typer.Option(metavar="KEY.PATH=A,B", help="A key and its values; repeat for a grid.")],
    out: Annotated[Path | None, typer.Option(help="For the runs.", show_default="runs/<scene name>-compare")] = None,
    settings: Settings = None,
    workers: Workers = None,
) -> None:
    """Train each variant of a scene and print one table of their scores."""
    variants = absynth.compare(scene, real, vary, settings or (), out=out, workers=workers, progress=progress)
    _print_scores("Variant", [(" ".join(variant.settings), variant.evaluation.scores) for variant in variants])


def _print_scores(title: str, rows: Sequence[tuple[str, Any]]) -> None:
    width = max(len(title), *(len(name) for name, _ in rows))
    print(f"{title:{width}}  Instances     AP   AP50   AP75  Recall")
    for name, row in rows:
        print(f"{name:{width}}  {row.instances:9}  {row.ap:.3f}  {row.ap50:.3f}  {row.ap75:.3f}   {row.recall:.3f}")


@app.command()
def export(
    run: RunFolder,
    out: Annotated[Path | None, typer.Option(help="The file to write.", show_default="RUN/model.onnx")] = None,
    without_style: Annotated[bool, typer.Option("--without-style", help="Take drawings in, not photographs.")] = False,
) -> None:
    """Write one ONNX file: photograph in, detections out."""
    print(absynth.export(run, out, without_style=without_style))


@app.command()
def plugins() -> None:
    """List the installed plugins and their options."""
    for plugin in absynth.plugins():
        print(f"{plugin.group}: {plugin.name} ({plugin.package})\n    {plugin.summary}")
        if plugin.options:
            print(f"    Options: {', '.join(plugin.options)}")


@app.command()
def schema() -> None:
    """Print the JSON Schema of a scene, with the installed plugins."""
    print(json.dumps(absynth.schema(), indent=1))


def main() -> None:
    try:
        app()
    except (absynth.AbsynthError, OSError) as error:
        sys.exit("\n".join(f"error: {line}" for line in str(error).splitlines()))
