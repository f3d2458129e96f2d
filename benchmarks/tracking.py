"""`predict --track` on a path-traced conveyor: TrackEval's IDF1, and the counts against the labels'.

uv run python benchmarks/tracking.py [--frames 300]
"""

import sys
import tempfile
from collections import Counter
from pathlib import Path

import typer

import absynth_dsl as absynth

ROOT = Path(__file__).parents[1]
sys.path.append(str(ROOT / "tests"))
from stage import idf1  # noqa: E402

OUT = Path("runs/conveyor")
WIDTH = 480
TRACED = f"{{engine: kubric, samples: 4, passes: [rgb]}}, camera: {{resolution: [{WIDTH}, 360]}}"


def main(frames: int = 300) -> None:
    """The belt is fast and the frames are few, so that many parts pass."""
    belt = f"splits.val={{views: {frames}, layout: {{speed: 250}}, video: {{fps: 15}}, render: {TRACED}}}"
    run = absynth.run(ROOT / "scenes/conveyor.yaml", [belt, "export=[mot]"], out=OUT)
    result = absynth.predict(OUT, pictures := OUT / "mot/val/000000/img1", line=(WIDTH / 2, 0, WIDTH / 2, 360))
    rows = [(int(path.stem), own.track, *own.bbox) for path, found in result.detections.items() for own in found]
    sides: dict[tuple[int, str], list[bool]] = {}
    for view in run.dataset.views("val"):
        for label in run.dataset.instances(view).labels:
            x, _, width, height = label.box_visible
            if abs(offset := x + width / 2 - WIDTH / 2) > max(width, height) / 4:
                sides.setdefault((label.instance, label.part), []).append(offset > 0)
    true = Counter(part for (_, part), own in sides.items() if own[0] != own[-1])
    with tempfile.TemporaryDirectory() as scratch:
        print(f"IDF1 {idf1(OUT / 'mot', rows, Path(scratch)):.3f}; frame by frame, {run.scores['val'].summary()}")
    print(f"Counted {result.counts[str(pictures)]}, of {dict(sorted(true.items()))}")


if __name__ == "__main__":
    typer.run(main)
