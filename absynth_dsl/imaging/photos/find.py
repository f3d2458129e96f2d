"""The pictures in folders."""

from collections.abc import Callable, Collection, Iterable, Sequence
from pathlib import Path

from absynth_dsl.errors import AbsynthError, some_of
from absynth_dsl.system import files

_READ = "avif bmp dib gif heic heif hif j2k jfif jp2 jpe jpeg jpg mpo pbm pgm png pnm ppm tga tif tiff webp"
_NOT_READ = "arw cr2 cr3 dcm dng emf eps exr hdr ico jxl jxr nef orf pcx pef pfm psd qoi raf raw rw2 srw svg wmf xcf"
SUFFIXES = frozenset(f".{name}" for name in _READ.split())
OTHER_SUFFIXES = frozenset(f".{name}" for name in _NOT_READ.split())
Note = Callable[[str], None]


def find_photos(paths: Iterable[Path], note: Note = lambda _: None, also: Collection[str] = ()) -> list[Path]:
    """The files named, and the pictures in and below the folders named, hidden ones aside. Pictures of a format that
    is not read are noted. `also` has further suffixes."""
    found, others = list[Path](), list[Path]()
    wanted = SUFFIXES.union(also)
    for path in paths:
        below = files.walk(path) if path.is_dir() else None
        found += [path] if below is None else [file for file in below if file.suffix.lower() in wanted]
        others += [file for file in below or () if file.suffix.lower() in OTHER_SUFFIXES]
    if others:
        note(f"Passed over, as their format is not read; convert them to PNG: {some_of(others)}")
    return list(dict.fromkeys(found))


def named_photos(named: Sequence[Path], note: Note, also: Collection[str] = ()) -> list[Path]:
    if not (paths := find_photos(named, note, also)):
        raise AbsynthError(f"there are no pictures in {', '.join(map(str, named))}")
    return paths
