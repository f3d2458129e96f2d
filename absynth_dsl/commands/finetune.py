"""Fine-tuning a clusterer on categorised CAD models."""

from pathlib import Path

from absynth_dsl.assets import cad
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.errors import AbsynthError
from absynth_dsl.kinds import Clusterer, Tuning
from absynth_dsl.progress import Progress
from absynth_dsl.system import files


def tune(clusterer: Clusterer, models: Path, out: Path, epochs: int, lr: float, batch: int, progress: Progress) -> None:
    if out.exists():
        raise AbsynthError(f"{out} exists already; name a new folder with --out")
    if min(epochs, batch) < 1 or not 0 < lr <= 1:
        raise AbsynthError("the epochs and the batch must be at least 1, and the learning rate between 0 and 1")
    folders = sorted(path for path in models.glob("[!.]*") if path.is_dir())
    if len(folders) < 2:
        raise AbsynthError(f"{models} must hold a folder of CAD files for each of at least two categories")
    clusterer.check()
    categories = {
        folder.name: [Mesh.load(model.mesh_path) for model in cad.load_models(folder / "**/*", "mm", any_size=True)]
        for folder in folders
    }
    with files.new_folder(out) as made, progress.stage("Fine-tuning", 1, "steps") as stage:
        clusterer.finetune(Tuning(categories, epochs, lr, batch, made, stage.update))
