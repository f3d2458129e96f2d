"""The `absynth` command. It only calls the Python API, and prints."""

import io
import json
import math
import re
import shlex
import signal
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any

import typer
from rich.console import Console

import absynth_dsl as absynth
from absynth_dsl.assets.formats import Unit
from absynth_dsl.progress import Progress
from absynth_dsl.system import files, host
from absynth_dsl.system.defaults import MIN_SCORE, MOST_FRAMES

app = typer.Typer(
    help="From CAD files and one YAML scene to a labelled dataset and a trained detector.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
progress = Progress(Console(stderr=True))

Scene = Annotated[Path, typer.Argument(help="The scene file.")]
RunFolder = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder with a model.")]
Photos = Annotated[list[Path], typer.Argument(help="Photographs, or folders of them.")]
Settings = Annotated[list[str] | None, typer.Option("--set", metavar="KEY.PATH=VALUE", help="Change the scene.")]
Out = Annotated[Path | None, typer.Option(help="The run folder.", show_default="runs/<scene name>")]
Workers = Annotated[int | None, typer.Option(help="Worker processes.", show_default="one a core, if memory allows")]
_DEVICE = "Where networks run: auto, cpu, cuda:N or mps."
Device = Annotated[str, typer.Option(help=_DEVICE)]
SceneDevice = Annotated[str | None, typer.Option(help=_DEVICE, show_default="the scene's")]
CameraFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="A calibration from ROS, OpenCV or BOP, for poses.")
]
DepthFiles = Annotated[
    Path | None, typer.Option(help="A depth picture, or a folder with one for each photograph's stem.")
]
DepthScale = Annotated[float, typer.Option(metavar="MM", help="Millimetres for each unit of the depth.")]
Size = Annotated[
    int | None, typer.Option(min=1, help="Search at no greater length: quicker, but small parts are missed.")
]


@app.command()
def run(
    scene: Scene,
    out: Out = None,
    settings: Settings = None,
    workers: Workers = None,
    ray: Annotated[str | None, typer.Option(metavar="ADDRESS", help="Render on this Ray cluster.")] = None,
    device: SceneDevice = None,
) -> None:
    """Run every stage that the scene asks for. Run it again to resume."""
    result = absynth.run(scene, settings or (), out=out, workers=workers, ray=ray, device=device, progress=progress)
    if not result.redone:
        print("Everything is up to date.")
    for split, scores in result.scores.items():
        print(f"{split}: {scores.summary()}")
        if before := result.scores_before.get(split):
            print(f"{split}, before self-training: {before.summary()}")
    for split, poses in result.poses.items():
        print(f"{split}, poses: {poses.summary()}")
    print(f"Report: {result.folder / 'report.html'}")


@app.command()
def init(
    parts: Annotated[list[Path], typer.Argument(help="CAD files, or folders of them.")],
    unit: Annotated[
        Unit | None, typer.Option(help="Of STL, OBJ, PLY and OFF files, and of glTF if not metres.")
    ] = None,
    out: Annotated[Path, typer.Option(help="The scene file to write.")] = Path("scene.yaml"),
    bin: Annotated[str | None, typer.Option(metavar="L,W,H", help="The bin's inner size in mm, for piles.")] = None,
    camera: Annotated[Path | None, typer.Option(help="Its calibration, from ROS, OpenCV or BOP.")] = None,
    distance: Annotated[
        float | None, typer.Option(metavar="MM", help="From the camera to the floor that the parts lie on.")
    ] = None,
    material: Annotated[str | None, typer.Option(help="Of the parts, such as metal, polished or plastic.")] = None,
) -> None:
    """Write a commented scene for these parts, with the recipe that does best on real photographs."""
    sides = re.split(r"[xX\xd7*,]", bin or "")
    if bin is not None and not all(re.fullmatch(r"\s*\d{1,9}(\.\d*)?\s*", side) for side in sides):
        raise absynth.AbsynthError(f"--bin takes the inner size in millimetres, as in 300,200,120, not '{bin}'")
    size = [float(side) for side in sides] if bin else None
    written = absynth.init(
        parts, unit, out, bin=size, camera=camera, distance=distance, material=material, progress=progress
    )
    path = shlex.quote(str(written))
    print(f"Wrote {path}. Look at it with `absynth preview {path}`, and train with `absynth run {path}`.")


@app.command()
def examples(out: Annotated[Path, typer.Argument(help="A new folder.")] = Path("scenes")) -> None:
    """Copy the example scenes and their parts."""
    scene = shlex.quote(str(absynth.examples(out) / "bin_picking.yaml"))
    print(f"Wrote {out}. Try `absynth preview {scene}`.")


@app.command()
def validate(scene: Scene, settings: Settings = None) -> None:
    """Check all that can be known with nothing downloaded, simulated or rendered."""
    spec = absynth.validate(scene, settings or (), progress=progress)
    print(f"{scene} is valid.")
    for part, model in spec.parts().items():
        print(f"  {part}: {' x '.join(f'{side:.4g}' for side in model.size_mm)} mm, {model.triangles:,} triangles")
    for name, split in spec.splits.items():
        print(f"  {name}: {split.scenes * split.views:,} images, {split.render.engine}, {split.render.shading}")
    for name, source in spec.imported.items():
        print(
            f"  {name.strip('_')}: {len(source.labelled.photos):,} images from a dataset, {source.long_side_px} px long"
        )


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
def cluster(scene: Scene, out: Out = None, settings: Settings = None, device: SceneDevice = None) -> None:
    """Find the parts that look alike: class_map.json, and pictures of it."""
    out = out or Path("runs", scene.stem)
    class_map = absynth.cluster(scene, settings or (), out=out, device=device, progress=progress)
    classes = {name: parts for name, parts in class_map.classes.items() if parts}
    for name, parts in classes.items():
        print(name if parts == (name,) else f"{name}: {', '.join(parts)}")
    print(f"{len(classes)} classes: {out / 'class_map.json'}, pictures in {out / 'clusters'}")


@app.command()
def finetune(
    models: Annotated[Path, typer.Argument(help="A folder with a folder of CAD files for each category.")],
    out: Annotated[Path, typer.Option(help="A new folder, to give as the clusterer's `model`.")],
    clusterer: Annotated[str | None, typer.Option(help="A name, or a YAML mapping.", show_default="dinov2")] = None,
    epochs: Annotated[int, typer.Option(help="Of a triplet loss, as `method: published` has.")] = 10,
    lr: Annotated[float, typer.Option(help="Its learning rate.")] = 1e-4,
    batch: Annotated[int, typer.Option(help="Its triplets in a step.")] = 16,
    device: Device = "auto",
) -> None:
    """Teach a clusterer which shapes belong together."""
    print(
        absynth.finetune(
            models, out, clusterer=clusterer, epochs=epochs, lr=lr, batch=batch, device=device, progress=progress
        )
    )


@app.command()
def abstract(
    images: Photos,
    style: Annotated[list[str], typer.Option(help="A name, or a YAML mapping with options; repeat it to stack.")],
    out: Annotated[Path, typer.Option(help="A folder for the drawings.")],
    size: Annotated[int | None, typer.Option(min=1, max=8192, help="Resize to this length first.")] = None,
    device: Device = "auto",
) -> None:
    """Write line drawings of any pictures."""
    result = absynth.abstract(images, style, out, size=size, device=device, progress=progress)
    print(f"{len(result.paths)} drawings in {out}")
    if result.unreadable:
        raise absynth.AbsynthError("\n".join(result.unreadable))


@app.command()
def predict(
    run: RunFolder,
    sources: Annotated[
        list[str],
        typer.Argument(help="Photographs, videos, folders of them, or a camera: 0, /dev/video0 or rtsp://..."),
    ],
    json_file: Annotated[Path | None, typer.Option("--json", help="Where the list of detections goes.")] = None,
    jsonl: Annotated[Path | None, typer.Option(help="A line for each picture or frame, written at once.")] = None,
    min_score: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="The least confidence.", show_default=f"{MIN_SCORE}; a classifier's best"),
    ] = None,
    roi: Annotated[str | None, typer.Option(metavar="X,Y,W,H", help="Search only this region, in pixels.")] = None,
    size: Size = None,
    camera: CameraFile = None,
    depth: DepthFiles = None,
    depth_scale: DepthScale = 1,
    track: Annotated[bool, typer.Option("--track", help="Give each part an id through a video, and count.")] = False,
    line: Annotated[
        str | None, typer.Option(metavar="X1,Y1,X2,Y2", help="Count what crosses it.", show_default="the middle")
    ] = None,
    tracker: Annotated[str | None, typer.Option(help="A name, or a YAML mapping.", show_default="bytetrack")] = None,
    out: Annotated[Path | None, typer.Option(help="A folder for the pictures.", show_default="RUN/predictions")] = None,
    device: Device = "auto",
) -> None:
    """Detect the parts in photographs, videos or a camera's frames: annotated copies, and a JSON list."""
    from absynth_dsl.imaging.crops import parsed_rect

    out = out or files.unused(run / "predictions")
    json_file = json_file or files.unused(out / "predictions.json")
    options: Any = {"json_file": json_file, "jsonl_file": jsonl, "roi": None if roi is None else parsed_rect(roi)}
    options |= {"min_score": min_score, "size": size, "out": out, "device": device, "progress": progress}
    options |= {"camera": camera, "depth": depth, "depth_scale": depth_scale}
    if line is not None and not re.fullmatch(r"\s*-?\d{1,7}(\.\d*)?(\s*,\s*-?\d{1,7}(\.\d*)?){3}\s*", line):
        raise absynth.AbsynthError(f"--line takes two points in pixels, as in 320,0,320,480, not '{line}'")
    options |= {"track": tracker or track, "line": line and [float(number) for number in line.split(",")]}
    result = absynth.predict(run, sources, stop=(stop := _stop_on_signals()), **options)
    summary = f"{result.count} detections in {result.images} images: {json_file}, pictures in {out}"
    for source, counts in result.counts.items():
        listed = ", ".join(f"{name} {count}" for name, count in counts.items())
        summary += f"\n{source}: {sum(counts.values())} crossed the line" + f": {listed}" * bool(counts)
    print(summary, file=sys.stderr if str(jsonl) == "/dev/stdout" else sys.stdout)
    if result.unreadable:
        raise absynth.AbsynthError("\n".join(result.unreadable))
    if stop.is_set():
        raise typer.Exit(130)


def _stop_on_signals() -> threading.Event:
    """The first Ctrl-C lets the picture in hand be finished. A second interrupts."""
    stop, usual = threading.Event(), signal.getsignal(signal.SIGINT)

    def handle(*_: Any) -> None:
        stop.set()
        signal.signal(signal.SIGINT, usual)

    for number in signal.SIGINT, signal.SIGTERM:
        signal.signal(number, handle)
    return stop


@app.command()
def label(
    run: RunFolder,
    sources: Annotated[list[Path], typer.Argument(help="Photographs, videos or folders of them.")],
    out: Annotated[Path, typer.Option(help="A new folder.")],
    min_score: Annotated[float, typer.Option(min=0, max=1, help="The least confidence of a label.")] = MIN_SCORE,
    frames: Annotated[int, typer.Option(min=1, help="The most to take from videos.")] = MOST_FRAMES,
    camera: CameraFile = None,
    device: Device = "auto",
) -> None:
    """Write the model's labels as a COCO dataset, to correct in CVAT or Label Studio."""
    options: Any = {"min_score": min_score, "frames": frames, "camera": camera, "device": device}
    result = absynth.label(run, sources, out, **options, progress=progress)
    print(f"{result.count} model-made labels in {result.images} images, the least certain first: {result.file}")
    if result.unreadable:
        raise absynth.AbsynthError("\n".join(result.unreadable))


@app.command()
def serve(
    run: RunFolder,
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free one.")] = 8000,
    host: Annotated[str, typer.Option(help="The address to listen on. There is no authentication.")] = "127.0.0.1",
    size: Size = None,
    camera: CameraFile = None,
    device: Device = "auto",
) -> None:
    """Serve the model over HTTP: post a picture, and get its detections."""
    absynth.serve(run, host=host, port=port, size=size, camera=camera, device=device, progress=progress)


@app.command()
def evaluate(
    run: RunFolder,
    dataset: Annotated[Path, typer.Argument(help="A COCO file, YOLO data.yaml, BOP split or folder of class folders.")],
    out: Annotated[Path | None, typer.Option(help="A folder for the results.", show_default="RUN/evaluation")] = None,
    camera: CameraFile = None,
    depth: DepthFiles = None,
    depth_scale: DepthScale = 1,
    no_depth: Annotated[bool, typer.Option("--no-depth", help="Estimate poses from colour alone.")] = False,
    device: Device = "auto",
) -> None:
    """Score a run on labelled photographs, matching classes by name."""
    out = out or files.unused(run / "evaluation")
    if depth and no_depth:
        raise absynth.AbsynthError("give --depth or --no-depth, not both")
    options: Any = {"camera": camera, "depth": depth or not no_depth, "depth_scale": depth_scale}
    result = absynth.evaluate(run, dataset, out=out, **options, device=device, progress=progress)
    totals = {"all": result.scores, "all, by masks": getattr(result.scores, "masks", None)}
    totals["class-agnostic"] = result.without_classes
    _print_scores("Class", [*result.scores.per_class.items(), *((name, row) for name, row in totals.items() if row)])
    for title, scores in ("With the right class", result.scores), ("Class-agnostic", result.without_classes):
        if points := getattr(scores, "thresholds", None):
            print(f"{title}, at the default threshold of {MIN_SCORE}: {points.default.summary()}")
            print(f"  and at {points.best_f1.threshold:g}, which has the best F1: {points.best_f1.summary()}")
    if result.false_per_image is not None:
        print(f"False positives an image at the default confidence: {result.false_per_image:.2f}")
    if result.exact_parts is not None:
        print(f"Instances whose best detection names the exact part: {result.exact_parts:.1%}")
    if poses := result.poses:
        _print_scores("Poses", [*poses.per_part.items(), ("all", poses)])
        print(f"Poses: {poses.summary()}")
    print(f"The confusion matrix and the worst misses are in {out}")


@app.command()
def compare(
    scene: Scene,
    real: Annotated[Path, typer.Option(metavar="DATASET", help="Labelled photographs to score on.")],
    vary: Annotated[list[str], typer.Option(metavar="KEY.PATH=A,B", help="A key and its values; repeat for a grid.")],
    out: Annotated[Path | None, typer.Option(help="For the runs.", show_default="runs/<scene name>-compare")] = None,
    settings: Settings = None,
    workers: Workers = None,
    device: SceneDevice = None,
) -> None:
    """Train each variant of a scene and print one table of their scores."""
    variants = absynth.compare(
        scene, real, vary, settings or (), out=out, workers=workers, device=device, progress=progress
    )
    _print_scores("Variant", [(" ".join(variant.settings), variant.evaluation.scores) for variant in variants])


def _print_scores(title: str, rows: Sequence[tuple[str, Any]]) -> None:
    width = max(len(title), *(len(name) for name, _ in rows))
    columns = {
        key: name
        for _, row in rows
        for key, name in getattr(row, "COLUMNS", {}).items()
        if getattr(row, key) is not None
    }
    print(f"{title:{width}}  Instances", *(f"{name:>6}" for name in columns.values()))
    for name, row in rows:
        print(f"{name:{width}}  {row.instances:9}", *(f"{getattr(row, key, math.nan):6.3f}" for key in columns))


@app.command()
def export(
    run: RunFolder,
    out: Annotated[Path | None, typer.Option(help="The file, or folder.", show_default="RUN/model.onnx")] = None,
    without_style: Annotated[bool, typer.Option("--without-style", help="Take drawings in, not photographs.")] = False,
    plain: Annotated[
        str | None, typer.Option(metavar="WxH", help="Graphs of fixed shape, for OpenVINO, OpenCV and TensorRT.")
    ] = None,
) -> None:
    """Write one ONNX file: photograph in, detections out."""
    sides = None if plain is None else re.fullmatch(r"\s*(\d{1,9})\s*[xX\xd7*,]\s*(\d{1,9})\s*", plain)
    if plain is not None and not sides:
        raise absynth.AbsynthError(f"--plain takes your pictures' width and height, as in 640x480, not '{plain}'")
    print(
        absynth.export(run, out, without_style=without_style, plain=(int(sides[1]), int(sides[2])) if sides else None)
    )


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


@contextmanager
def _interruptible() -> Iterator[None]:
    """Compiled libraries may turn Ctrl-C into another exception, as NumPy does while it warns."""
    interrupted = threading.Event()

    def handle(*_: Any) -> None:
        interrupted.set()
        raise KeyboardInterrupt

    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, handle)
    try:
        yield
    except Exception:
        if interrupted.is_set():
            sys.exit(130)
        raise


def main() -> None:
    host.claim()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for names that its encoding lacks
    try:
        with _interruptible():
            app()
    except (absynth.AbsynthError, OSError) as error:
        sys.exit("\n".join(f"error: {line}" for line in str(error).splitlines()))
    except MemoryError:
        sys.exit("error: out of memory")
