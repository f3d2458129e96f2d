"""The `bytetrack` tracker (Zhang et al., 2022), which is Ultralytics'."""

from types import SimpleNamespace

import numpy as np

from absynth_dsl.plugin import Array, Associate, Tracker, host, option


class ByteTrack(Tracker):
    """A Kalman filter for each track, matched by overlap to the sure detections first, and then to the unsure."""

    METHOD = 1

    patience: int = option(30, "The frames for which a lost track is kept.", ge=1, le=10_000)
    least_iou: float = option(0.1, "Of a track's predicted box and a detection, for them to match.", gt=0, lt=1)

    def start(self, min_score: float) -> Associate:
        with host.restored():
            from absynth_plugins.trainers.yolo.library import Boxes, BYTETracker

        thresholds = {"track_high_thresh": min_score, "new_track_thresh": min_score, "track_low_thresh": 0}
        settings = SimpleNamespace(
            **thresholds, track_buffer=self.patience, match_thresh=1 - self.least_iou, fuse_score=False
        )
        tracker = BYTETracker(settings)

        def associate(edges: Array, scores: Array) -> Array:
            tracker.update(Boxes(np.column_stack([edges, scores, 0 * scores]), (0, 0)))
            ids = np.zeros(len(scores), int)
            for track in tracker.tracked_stracks:  # with the new ones, which `update` would give only a frame later
                if track.frame_id == tracker.frame_id:
                    ids[int(track.idx)] = track.track_id
            return ids

        return associate
