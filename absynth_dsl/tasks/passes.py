"""The passes that only an augmentation reads. The fast engine finds them again from the job about as quickly as they
could be decoded, so it does not store them: they would be two thirds of a run's size."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

from absynth_dsl.assets.geometry.store import MeshStore
from absynth_dsl.core import PIXEL_PASSES, Frame, Job, Pass
from absynth_dsl.dataset.store import View


def frame_with(view: View, passes: Collection[Pass], meshes: MeshStore) -> Frame:
    """Of a view that has not been moved."""
    frame = view.frame(passes)
    if not (lacking := [name for name in passes if name in PIXEL_PASSES and name not in view.pass_files]):
        return frame
    from absynth_dsl import engines

    job = Job.model_validate_json(view.job_file.read_bytes())
    found: dict[str, Any] = engines.data_passes(job.of_view(view.number), meshes, lacking)
    return replace(frame, **found)
