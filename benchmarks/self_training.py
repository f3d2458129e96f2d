"""What unlabelled photographs are worth: a run goes on learning from every other picture of a dataset, whose labels it
does not see, and is scored on the rest.

uv run python benchmarks/self_training.py RUN DATASET [--teacher RUN]
"""

import json
import shutil
import time
from pathlib import Path

import typer

import absynth_dsl as absynth


def halves(dataset: Path, folder: Path) -> tuple[Path, Path]:
    """A folder of the odd pictures, and the labels of the even ones."""
    coco = json.loads((dataset / "annotations.json").read_bytes())
    pictures = sorted(coco["images"], key=lambda row: row["file_name"])
    for name, rows in ("unlabelled", pictures[1::2]), ("scored", pictures[::2]):
        (folder / name).mkdir(parents=True, exist_ok=True)
        for row in rows:
            shutil.copyfile(dataset / "images" / row["file_name"], folder / name / row["file_name"])
    ids = {row["id"] for row in pictures[::2]}
    scored = {"images": pictures[::2], "annotations": [row for row in coco["annotations"] if row["image_id"] in ids]}
    (folder / "scored/annotations.json").write_text(json.dumps(coco | scored))
    return folder / "unlabelled", folder / "scored"


def main(run: Path, dataset: Path, teacher: Path | None = None) -> None:
    unlabelled, scored = halves(dataset, run.absolute() / "halves")
    settings = ["real=null", f"real.unlabelled={unlabelled}", *([f"real.teacher={teacher}"] if teacher else [])]
    started = time.perf_counter()
    absynth.run(run / "spec.yaml", settings, out=run)
    print(f"{(time.perf_counter() - started) / 60:.1f} minutes, with the teacher")
    for model in "model_before", "model":
        result = absynth.evaluate(run / model, scored)
        print(f"{model}: {result.scores.summary()}; {result.scores.thresholds.default.summary()}")


if __name__ == "__main__":
    typer.run(main)
