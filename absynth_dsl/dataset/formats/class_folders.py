"""A folder of pictures for each class."""

from pathlib import Path

from absynth_dsl.core import Annotation
from absynth_dsl.core.names import folder_names
from absynth_dsl.dataset.dataset import Dataset
from absynth_dsl.dataset.formats.records import LabelledImage, LabelledImages
from absynth_dsl.errors import AbsynthError, some_of
from absynth_dsl.imaging import codecs, crops
from absynth_dsl.imaging.photos import find_photos
from absynth_dsl.kinds import Exporter
from absynth_dsl.system.files import Files


def read(path: Path) -> LabelledImages:
    notes: list[str] = []
    found = find_photos([path], notes.append)
    pictures = [picture for picture in found if picture.parent != path]
    names = [picture.relative_to(path).parts[0] for picture in pictures]
    if not names or {"images", "jpegimages", "rgb"} & {name.lower() for name in names}:
        kinds = "a COCO file, a YOLO data.yaml or classes.txt, a BOP split or a folder for each class"
        raise AbsynthError(f"{path} holds no labels (expected {kinds})")
    if loose := [picture for picture in found if picture.parent == path]:
        notes.append(f"Passed over, as they are in no class's folder: {some_of(loose)}")
    photos = (
        LabelledImage(file, (Annotation(name, (0, 0, 1, 1)),), (1, 1))
        for file, name in zip(pictures, names, strict=True)
    )
    return LabelledImages(tuple(photos), tuple(dict.fromkeys(names)), has_boxes=False, notes=tuple(notes))


class YOLOClassify(Exporter):
    """A crop of each instance, in a folder for each class."""

    METHOD = 1

    def __call__(self, dataset: Dataset) -> Files:
        folders = folder_names(dataset.classes.names)
        for split in dataset.scenes:
            for view in dataset.views(split):
                image = codecs.decode(view.image.read_bytes())
                found = dataset.instances(view)
                for box, class_id, label in zip(found.boxes, found.classes, found.labels, strict=True):
                    crop = crops.cut(image, crops.around(box, view.size))
                    yield f"{split}/{folders[class_id]}/{view.name}_{label.instance}.png", codecs.encode(crop)
