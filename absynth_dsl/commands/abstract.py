"""Line drawings of any pictures."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from absynth_dsl.errors import AbsynthError
from absynth_dsl.imaging import codecs, images
from absynth_dsl.imaging.photos import named_photos, read_each
from absynth_dsl.kinds import StyleStack
from absynth_dsl.progress import Progress
from absynth_dsl.system import files


@dataclass
class Drawings:
    paths: dict[Path, Path] = field(default_factory=dict)  # by the picture that each was drawn from
    unreadable: list[str] = field(default_factory=list)  # a message for each picture that could not be read


def draw_all(named: Sequence[Path], style: StyleStack, out: Path, size: int | None, progress: Progress) -> Drawings:
    result = Drawings()
    paths = named_photos(named, progress.note)
    for plugin in style.styles:
        plugin.check()
    with progress.stage("Drawing", len(paths)) as stage:
        for path, rgb in read_each(paths, result.unreadable, stage.advance):
            if size is None and max(rgb.shape) > 8192:
                raise AbsynthError(f"{path} is more than 8192 pixels long; give --size")
            result.paths[path] = files.unused(out / f"{path.stem}.png")
            files.write(result.paths[path], codecs.encode(style(images.resize_long_side(rgb, size) if size else rgb)))
    return result
