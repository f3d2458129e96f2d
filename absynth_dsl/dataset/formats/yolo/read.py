"""YOLO's text labels, with a `data.yaml` or a list of names, also as CVAT, Roboflow and Label Studio write them."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path, PureWindowsPath

import yaml

from absynth_dsl.core import Annotation
from absynth_dsl.dataset.formats.folders import Folders, choose_split, split_folders, standard_name
from absynth_dsl.dataset.formats.records import LabelledImage, LabelledImages
from absynth_dsl.errors import AbsynthError, some_of
from absynth_dsl.imaging.photos import find_photos

NAMES_FILES = "classes.txt", "obj.names", "_darknet.labels", "labels/classes.txt"
_NONE: tuple[object, ...] = "", "null", "~", "None", []  # as YAML's text
Row = tuple[str, list[float]]  # the class, and the numbers after it


def descriptions(folder: Path) -> list[Path]:
    found = sorted(file for file in folder.glob("[!.]*") if file.suffix.lower() in (".yaml", ".yml"))
    usual = [file for file in found if file.name.lower().startswith("data")]
    return usual or [file for file in found if re.search(rb"(?m)^\W*names\s*:", file.read_bytes())]


def names_file(folder: Path) -> Path | None:
    return next(filter(None, (Folders().find(folder, *name.split("/")) for name in NAMES_FILES)), None)


def read(file: Path, split: str) -> LabelledImages:
    data = yaml.load(file.read_bytes(), yaml.BaseLoader)  # all as text: a class may be named 007
    listed = data.get("names") if isinstance(data, dict) else None
    names = dict(enumerate(listed)) if isinstance(listed, list) else listed
    if not (isinstance(names, dict) and all(isinstance(name, str) and name for name in names.values())):
        raise AbsynthError(f"{file} must give each class a name, as in `names: [gear, bolt]`")
    splits = {key: value for key, value in data.items() if (standard_name(key) or key == split) and value not in _NONE}
    if not splits:
        raise AbsynthError(f"{file} names no pictures; add `val:` with their folder")
    stated = choose_split(splits, split, file)
    folders = Folders()
    bases = [file.parent / ("" if data.get("path", "") in _NONE else data["path"].replace("\\", "/")), file.parent]
    sources = []
    for source in [stated] if isinstance(stated, str) else stated:
        # Roboflow writes `../valid/images` for a folder beside the file. `images` alone might hold every split.
        path = PureWindowsPath(source)
        listed_path = folders.locate(
            source, bases, least=1 if path.anchor else min(2, len(path.parts) - path.parts.count(".."))
        )
        lines = _lines(listed_path) if listed_path.suffix.lower() == ".txt" and listed_path.is_file() else None
        pictures = (
            [listed_path] if lines is None else [folders.locate(line, [listed_path.parent, *bases]) for line in lines]
        )
        sources.append((listed_path, pictures))
    return _labelled(sources, {int(number): name for number, name in names.items()}, "kpt_shape" in data)


def read_folder(folder: Path, split: str) -> LabelledImages:
    """With a list of names, and the pictures anywhere below."""
    listed = names_file(folder)
    assert listed
    names = dict(enumerate(_lines(listed)))
    pictures = Folders().find(folder, "images") or folder
    if splits := split_folders(pictures, split):
        pictures = choose_split(splits, split, folder)
    return _labelled([(pictures, [pictures])], names, keypoints=False)


def _labelled(sources: Sequence[tuple[Path, list[Path]]], names: Mapping[int, str], keypoints: bool) -> LabelledImages:
    folders = Folders()
    notes: list[str] = []
    labels: dict[Path, Path | None] = {}
    for source, paths in sources:
        if not source.exists():
            raise AbsynthError(f"no such file or folder: {source}")
        found = {picture: _label_file(picture, folders) for picture in find_photos(paths, notes.append)}
        if found and not any(found.values()) and all(map(Path.is_file, found)):
            raise AbsynthError(
                f"no picture of {source} has a label file, in `labels` beside `images` or beside the picture; "
                "give a picture that shows no part an empty one"
            )
        labels |= found
    rows = {picture: _rows(label, names) if label else [] for picture, label in labels.items()}
    keypoints = keypoints or _have_keypoints([values for own in rows.values() for _, values in own])
    photos = [
        LabelledImage(picture, tuple(_annotation(*row, keypoints) for row in own), (1, 1))
        for picture, own in rows.items()
    ]

    if unlabelled := [picture for picture, label in labels.items() if label is None]:
        notes.append(f"Taken to show no part, as they have no label file: {some_of(unlabelled, 5)}")
    if all(source.is_dir() for source, _ in sources):
        used = set(filter(None, labels.values()))
        texts = (file for own in {label.parent for label in used} for file in own.glob("[!.]*.[tT][xX][tT]"))
        if orphans := sorted(file for file in texts if file not in used and file.name != NAMES_FILES[0]):
            notes.append(f"Passed over, as they have no picture that is read: {some_of(orphans)}")
    return LabelledImages(
        tuple(photos), tuple(dict.fromkeys(name for _, name in sorted(names.items()))), notes=tuple(notes)
    )


def _label_file(picture: Path, folders: Folders) -> Path | None:
    folder = picture.absolute().parent
    name = f"{picture.stem}.txt"
    for above in (folder, *folder.parents):
        if above.name.lower() == "images":
            if label := folders.find(above.parent, "labels", *folder.relative_to(above).parts, name):
                return label
            break
    return folders.find(folder, name) or folders.find(folder.parent, "labels", name)


def _lines(path: Path) -> list[str]:
    try:
        return [line.strip() for line in path.read_text("utf-8-sig").splitlines() if line.strip()]
    except UnicodeDecodeError:
        raise AbsynthError(f"{path} is not UTF-8 text; save it as UTF-8") from None


def _rows(label: Path, names: Mapping[int, str]) -> list[Row]:
    rows = []
    for line in _lines(label):
        if not (words := line.partition("#")[0].split()):
            continue
        try:
            number, *values = (float(word.rstrip(",").replace(",", ".")) for word in words)
        except ValueError:
            values = []
        if len(values) < 4:
            raise AbsynthError(f"{label}: expected a class's number and at least four more, not '{line[:60]}'")
        if number not in names:
            raise AbsynthError(f"{label} has the class {words[0]}, but the names are numbered {some_of(sorted(names))}")
        if max(values[:4]) > 2:
            raise AbsynthError(f"{label} is in pixels, but YOLO's labels are fractions of the width and the height")
        rows.append((names[int(number)], values))
    return rows


def _have_keypoints(rows: list[list[float]]) -> bool:
    """Without `kpt_shape`, they show by the visibility after each x and y."""
    return len({len(row) for row in rows}) == 1 and all(
        len(row) > 4 and len(row) % 3 == 1 and set(row[6::3]) <= {0, 1, 2} for row in rows
    )


def _annotation(name: str, values: list[float], keypoints: bool) -> Annotation:
    """A confidence may follow a box or a polygon."""
    if len(values) >= 6 and not keypoints:
        values = values[: len(values) // 2 * 2]
        xs, ys = values[::2], values[1::2]
        return Annotation(name, (min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)), segmentation=[values])
    x, y, width, height = values[:4]
    return Annotation(name, (x - width / 2, y - height / 2, width, height))
