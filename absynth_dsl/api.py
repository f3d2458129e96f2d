"""The operations on a scene. `settings` are `key.path=value` strings, as `--set` takes them."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from absynth_dsl.assets.formats import Unit
from absynth_dsl.commands.validate import late_conflicts, notes
from absynth_dsl.core.devices import checked_device
from absynth_dsl.dataset.class_map import ClassMap
from absynth_dsl.errors import AbsynthError
from absynth_dsl.kinds import StyleStack
from absynth_dsl.kinds.base import on_device
from absynth_dsl.kinds.registry import CLUSTERERS, GROUPS, STYLES
from absynth_dsl.progress import Progress
from absynth_dsl.spec.load import load_plugins, load_spec
from absynth_dsl.spec.scene import Spec
from absynth_dsl.spec.schema import scene_schema
from absynth_dsl.system import files

if TYPE_CHECKING:
    from absynth_dsl.commands.abstract import Drawings
    from absynth_dsl.commands.compare import Variant
    from absynth_dsl.pipeline.run import Run

DEFAULT_CLUSTERER = "dinov2"


def validate(scene: Path | str, settings: Sequence[str] = (), *, progress: Progress | None = None) -> Spec:
    """Check all that can be known with no download and no simulation. A `SceneError` lists every error."""
    spec = _continued(load_spec(Path(scene), settings, late_conflicts))
    spec.stated_classes()
    if progress:
        for note in notes(spec):
            progress.note(note)
    return spec


def run(
    scene: Path | str,
    settings: Sequence[str] = (),
    *,
    out: Path | str | None = None,
    workers: int | None = None,
    ray: str | None = None,
    device: str | None = None,
    progress: Progress | None = None,
) -> "Run":
    """Every stage that the scene asks for and that is not yet done. `ray` is the address of a cluster to render on."""
    spec = validate(scene, [*settings, *_device(device)], progress=progress)
    from absynth_dsl.pipeline.context import Context
    from absynth_dsl.pipeline.run import run_scene

    return run_scene(Context(spec, _folder(spec, out), progress or Progress(), _workers(workers), ray))


def cluster(
    scene: Path | str,
    settings: Sequence[str] = (),
    *,
    out: Path | str | None = None,
    device: str | None = None,
    progress: Progress | None = None,
) -> ClassMap:
    """Only the clustering: `class_map.json`, and its pictures in `clusters/`. `cluster` may be left out."""
    spec = load_spec(Path(scene), settings := [*settings, *_device(device)])
    if spec.scene.class_map:
        raise AbsynthError("the scene has its own `class_map`; `--set class_map=null` clusters its parts even so")
    if not spec.scene.cluster:
        spec = load_spec(Path(scene), [*settings, f"cluster.type={DEFAULT_CLUSTERER}"])
        (progress or Progress()).note(f"For a run to merge these parts, add `cluster: {{type: {DEFAULT_CLUSTERER}}}`.")
    from absynth_dsl.pipeline.context import Context
    from absynth_dsl.pipeline.run import run_stages
    from absynth_dsl.pipeline.stages.classes import ClassesStage

    run_stages(context := Context(spec, _folder(spec, out), progress or Progress()), [ClassesStage])
    assert context.class_map
    return context.class_map


def finetune(
    models: Path | str,
    out: Path | str,
    *,
    clusterer: str | None = None,
    epochs: int = 10,
    lr: float = 1e-4,
    batch: int = 16,
    device: str = "auto",
    progress: Progress | None = None,
) -> Path:
    """Teach a clusterer from CAD files in a folder for each category, and give the folder of its new model."""
    from absynth_dsl.commands.finetune import tune

    [plugin] = load_plugins(CLUSTERERS, [clusterer or DEFAULT_CLUSTERER])
    tune(on_device(plugin, checked_device(device)), Path(models), Path(out), epochs, lr, batch, progress or Progress())
    return Path(out)


def abstract(
    pictures: Sequence[Path | str] | Path | str,
    style: Sequence[str] | str,
    out: Path | str,
    *,
    size: int | None = None,
    device: str = "auto",
    progress: Progress | None = None,
) -> "Drawings":
    """Line drawings of files and folders of pictures. A style is a name or, as YAML, a mapping with options; several
    are stacked. `size` is the length that the pictures are first brought to."""
    from absynth_dsl.commands.abstract import draw_all

    styles = load_plugins(STYLES, [style] if isinstance(style, str) else style)
    if not 1 <= len(styles) <= 3:
        raise AbsynthError("give one style, or up to three to stack as channels")
    stack = StyleStack(tuple(on_device(own, checked_device(device)) for own in styles))
    return draw_all(files.as_paths(pictures), stack, Path(out), size, progress or Progress())


def compile(
    scene: Path | str,
    settings: Sequence[str] = (),
    *,
    out: Path | str | None = None,
    blend: bool = False,
    workers: int | None = None,
    progress: Progress | None = None,
) -> Path:
    """Write each scene's job as JSON, and with `blend` as a Blender file too. Give the folder that they are in."""
    spec = _continued(load_spec(Path(scene), settings))
    from absynth_dsl.commands.compile import write_jobs

    write_jobs(spec, _folder(spec, out), blend, _workers(workers), progress or Progress())
    return _folder(spec, out) / "jobs"


def preview(
    scene: Path | str,
    settings: Sequence[str] = (),
    *,
    out: Path | str | None = None,
    scenes: int = 3,
    progress: Progress | None = None,
) -> Path:
    """Write a contact sheet of each split's first scenes, stage by stage, and give its path."""
    spec = _continued(load_spec(Path(scene), settings))
    from absynth_dsl.commands.preview import contact_sheet
    from absynth_dsl.imaging import codecs

    path = Path(out) if out else _folder(spec, None) / "preview.png"
    path = path if path.suffix.lower() in (".png", ".jpg") else path / "preview.png"
    files.write(path, codecs.encode(contact_sheet(spec, scenes, progress or Progress()), path.suffix.lower()))
    return path


def compare(
    scene: Path | str,
    real: Path | str,
    vary: Sequence[str],
    settings: Sequence[str] = (),
    *,
    out: Path | str | None = None,
    workers: int | None = None,
    device: str | None = None,
    progress: Progress | None = None,
) -> "list[Variant]":
    """Train the scene with each combination of the `key.path=a,b` in `vary`, and score each on the dataset `real`."""
    from absynth_dsl.commands.compare import combinations, compare_variants

    specs = {variant: validate(scene, [*settings, *_device(device), *variant]) for variant in combinations(vary)}
    folder = Path(out) if out else Path("runs", f"{Path(scene).stem}-compare")
    return compare_variants(specs, Path(real), folder, _workers(workers), progress or Progress())


def init(
    parts: Sequence[Path | str] | Path | str,
    unit: Unit | None = None,
    out: Path | str = "scene.yaml",
    *,
    bin: Sequence[float] | None = None,
    camera: Path | str | None = None,
    distance: float | None = None,
    material: str | None = None,
    progress: Progress | None = None,
) -> Path:
    """Write a commented scene for CAD files, folders or patterns, with the recipe that does best on photographs. It
    takes whatever is known of the cell: the bin's inner size, the camera's calibration file, its distance from the
    floor that the parts lie on, and their material."""
    from absynth_dsl.commands.init import read_cell, write_starter

    calibration = None if camera is None else Path(camera)
    cell = read_cell(bin, calibration, distance, material)
    write_starter(files.as_paths(parts), unit, cell, calibration, Path(out), (progress or Progress()).note)
    return Path(out)


def examples(out: Path | str = "scenes") -> Path:
    """Copy the example scenes and their parts into a new folder."""
    from absynth_dsl.commands.init import copy_examples

    copy_examples(Path(out))
    return Path(out)


def schema() -> dict[str, Any]:
    """The JSON Schema of a scene, with the options of the installed plugins."""
    return scene_schema()


@dataclass(frozen=True)
class PluginInfo:
    group: str
    name: str
    package: str
    summary: str  # or, if it is broken, why
    options: tuple[str, ...] = ()
    broken: bool = False


def plugins() -> list[PluginInfo]:
    found = []
    for group in GROUPS:
        for name in group.installed():
            try:
                plugin = group.load(name)
            except AbsynthError as error:
                found.append(PluginInfo(group.name, name, group.package(name), str(error), broken=True))
            else:
                summary = (plugin.__doc__ or "").strip().partition("\n")[0]
                found.append(PluginInfo(group.name, name, group.package(name), summary, tuple(plugin.model_fields)))
    return found


def _continued(spec: Spec) -> Spec:
    if not (spec.scene.train and spec.scene.train.plugin.from_run):
        return spec
    from absynth_dsl.pipeline.continuation import continued

    return continued(spec)


def _folder(spec: Spec, out: Path | str | None) -> Path:
    return Path(out) if out else Path("runs", spec.name)


def _device(device: str | None) -> list[str]:
    return [f"device={checked_device(device)}"] if device else []


def _workers(workers: int | None) -> int | None:
    if workers is not None and not 1 <= workers <= 1024:
        raise AbsynthError(f"the number of workers must be from 1 to 1024, not {workers}")
    return workers
