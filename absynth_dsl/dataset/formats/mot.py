"""MOTChallenge's sequences, laid out as TrackEval reads them."""

from collections.abc import Sequence

from absynth_dsl.core import boxes
from absynth_dsl.dataset.dataset import Dataset
from absynth_dsl.dataset.store import View
from absynth_dsl.kinds import Exporter
from absynth_dsl.system.files import Files


class MOT(Exporter):
    """Each scene of a video as a sequence, with a track for each instance."""

    METHOD = 1
    needs_video = True

    def __call__(self, dataset: Dataset) -> Files:
        for split in dataset.fps:
            names = [f"{scene:06d}" for scene in range(dataset.scenes[split])]
            yield f"seqmaps/{split}.txt", [f"{name}\n" for name in ("name", *names)]
            for scene, name in enumerate(names):
                sequence = _sequence(dataset, list(dataset.views(split, [scene])), name, dataset.fps[split])
                yield from ((f"{split}/{name}/{path}", content) for path, content in sequence)


def _sequence(dataset: Dataset, views: Sequence[View], name: str, fps: float) -> Files:
    """Flips and crops differ from frame to frame, so where there are any, the frames go as they were rendered."""
    is_moved = any(view.moved_from for view in views)
    pictures = [view.pass_files["rgb"] if is_moved else view.image for view in views]
    rows = []
    for number, view in enumerate(views, 1):
        yield f"img1/{number:06d}{pictures[0].suffix}", pictures[number - 1]
        found = dataset.instances(view.unmoved)
        edges = (boxes.to_xywh(found.boxes) + [1, 1, 0, 0]).tolist()  # noqa: RUF005 (its pixels count from 1)
        for label, box, own in zip(found.labels, edges, found.classes.tolist(), strict=True):
            rows.append([number, label.instance, *box, 1, own + 1, round(label.visible_fraction, 4)])
    yield "gt/gt.txt", [",".join(map(str, row)) + "\n" for row in rows]
    yield "gt/labels.txt", [" ".join(own.split()) + "\n" for own in dataset.classes.names]
    width, height = views[0].unmoved.size
    facts = {"name": name, "imDir": "img1", "frameRate": f"{fps:g}", "seqLength": len(views)}
    facts |= {"imWidth": width, "imHeight": height, "imExt": pictures[0].suffix}
    yield "seqinfo.ini", ["[Sequence]\n", *(f"{key}={value}\n" for key, value in facts.items())]
