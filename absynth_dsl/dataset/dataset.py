"""The dataset as exports, training and the report see it: stored labels under one class map and one threshold."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from absynth_dsl.assets.geometry import symmetry, transforms
from absynth_dsl.assets.geometry.mesh import Mesh
from absynth_dsl.core import Array, Frame, Instances, Label, Pass, boxes
from absynth_dsl.core.job import Vector
from absynth_dsl.dataset.class_index import ClassIndex
from absynth_dsl.dataset.class_map import ClassMap
from absynth_dsl.dataset.label_rule import Labels
from absynth_dsl.dataset.store import SceneFolder, View


@dataclass(frozen=True)
class Dataset:
    root: Path
    scenes: Mapping[str, int]  # how many each split has
    classes: ClassIndex
    rule: Labels
    meshes: Mapping[str, Path]  # of each part
    centres: Mapping[str, Sequence[float]] = field(default_factory=dict)  # where each mesh's origin is in its CAD file
    axes: Mapping[str, Sequence[tuple[Array, int]]] = field(default_factory=dict)  # of symmetry, where they are stated
    keypoints: Mapping[str, Mapping[str, Vector]] = field(default_factory=dict)  # in each part's CAD file
    fps: Mapping[str, float] = field(default_factory=dict)  # of the splits whose scenes are videos
    frame_with: Callable[[View, Collection[Pass]], Frame] = View.frame  # which may work out passes that are not stored

    @property
    def keypoint_names(self) -> list[str]:
        """Of all parts."""
        return list(dict.fromkeys(name for own in self.keypoints.values() for name in own))

    def depth(self, view: View) -> Array:
        depth = self.frame_with(view.unmoved, ["depth"]).depth
        assert depth is not None
        return view.moved_like(depth)

    def symmetries(self, part: str) -> symmetry.Symmetries:
        """In the frame of its mesh."""
        mesh = Mesh.load(self.meshes[part])
        if part in self.axes:
            return symmetry.Symmetries.generated(self.axes[part], symmetry.centroid(mesh))
        return symmetry.cached_symmetries(self.meshes[part].stem, mesh)

    @property
    def class_map(self) -> ClassMap:
        return self.classes.map

    def views(self, split: str, scenes: Iterable[int] | None = None) -> Iterator[View]:
        for index in range(self.scenes[split]) if scenes is None else scenes:
            yield from SceneFolder(self.root, split, index).views()

    def samples(self, split: str) -> list[View]:
        """A few views to show, each of another scene."""
        return [next(self.views(split, [index])) for index in range(min(4, self.scenes[split]))]

    def match(self, label: Label) -> tuple[int, int] | None:
        """Its class and its part. A rendered label names its part, and a dataset's whatever it likes."""
        if label.camera_from_part:
            return self.classes.of_part.get(label.part)
        return self.classes.match(label.part, label.exact_part)

    def instances(self, view: View | Frame, crowds: bool = False) -> Instances:
        """Those that count as labels. Boxes are whole pixels, of the kind that the scene asks for, within the image."""
        rule = self.rule
        labels: list[Label] = []
        rows: list[int] = []
        for label in view.labels:
            counts = rule.is_visible(label) and not rule.is_tiny(label) and (crowds or not label.crowd)
            if counts and (matched := self.match(label)):
                labels.append(label)
                rows += *(label.box_amodal if rule.boxes == "amodal" else label.box_visible), *matched
        table = np.array(rows, np.int64).reshape(-1, 6)
        edges = np.minimum(np.maximum(boxes.from_xywh(table[:, :4]), 0), 2 * view.size)
        return Instances(edges, table[:, 4], parts=table[:, 5], labels=np.fromiter(labels, object, len(labels)))

    def ground_truth(self, view: View) -> Instances:
        """With masks and poses, and with what is ignored."""
        found = self.instances(view, crowds=True)
        size = [view.height, view.width]
        rles = ({"size": size, "counts": label.mask_rle} if label.has_mask else None for label in found.labels)
        ignored = np.array([label.crowd for label in found.labels], bool)
        poses = np.reshape(list(map(_true_size_pose, found.labels)), (-1, 4, 4))
        return replace(found, rles=np.fromiter(rles, object), ignored=ignored, poses=poses)


def _true_size_pose(label: Label) -> Array:
    """Of its mesh. A scaled part looks as the true one does from further off, or nearer."""
    pose = transforms.matrix(label.camera_from_part) if label.camera_from_part else np.full((4, 4), np.nan)
    pose[:3, 3] /= label.scale
    return pose
