"""The `mot` export, and tracks and counts in `predict`."""

import json

import numpy as np
import pytest

import absynth_dsl as absynth
from absynth_dsl.core import Instances
from absynth_dsl.imaging import video
from absynth_dsl.model.tracking import Tracking
from absynth_plugins.trackers.bytetrack import ByteTrack
from stage import EASY, Project, command, idf1


def follow(frames, line=None):
    """Each frame is a list of a box's x and y, its score and its share of the second class."""
    tracking = Tracking(ByteTrack(), ["a", "b"], 0.5, line)
    results = []
    for frame in frames:
        x, y, scores, share = np.reshape(frame, (-1, 4)).T.astype(float)
        shares = np.column_stack([1 - share, share])
        found = Instances(np.column_stack([x, y, x + 30, y + 30]), shares.argmax(1), scores=scores, class_scores=shares)
        results.append(tracking(found, np.array([300, 200])))
    return results, tracking.counts()


def test_a_part_keeps_its_id_and_its_class_through_a_gap_a_low_score_and_a_wrong_name():
    frames = [[(10 * step, 20, 0.2 if step == 9 else 0.9, 0.6 if step == 12 else 0.1)] for step in range(26)]
    frames[14:17] = [[]] * 3
    results, counts = follow(frames)
    assert [own.track_ids.tolist() for own in results] == [[1] * len(own) for own in frames]
    assert {index for own in results for index in own.classes.tolist()} == {0} and counts == {"a": 1}


def test_only_what_ends_up_across_the_line_is_counted():
    crossing = [(10 * step, 10, 0.9, 1) for step in range(26)]
    returning = [(200 - 8 * abs(step - 13), 60, 0.9, 0) for step in range(26)]
    trembling = [(135 + 4 * (-1) ** step, 100, 0.9, 0) for step in range(26)]
    unsure = [(10 * step, 150, 0.3, 0) for step in range(26)]
    frames = list(zip(crossing, returning, trembling, unsure, strict=True))
    assert follow(frames)[1] == {"b": 1}
    assert follow(frames, line=(150, 100, 150, 200))[1] == {}
    assert follow([[(20, 7 * step, 0.9, 0)] for step in range(24)])[1] == {"a": 1}


@pytest.fixture(scope="module")
def belt(tmp_path_factory, own_cache):
    layout = {"type": "conveyor", "width": 200, "speed": 300, "count": 5}
    camera = {"resolution": [256, 192], "placement": {"type": "top_down", "distance": 330}}
    sections = {"layout": layout, "camera": camera, "video": {"fps": 30}, "export": ["mot"], "train": None}
    sections |= {"splits": {"val": {"scenes": 1, "views": 90}}, "labels": {"min_visibility": 0.3}}
    return Project(tmp_path_factory.mktemp("belt")).run(**EASY | sections)


def test_trackeval_reads_the_mot_export_and_finds_the_labels_in_it(belt, tmp_path):
    rows = [
        (view.number + 1, label.instance, *label.box_visible)
        for view in belt.dataset.views("val")
        for label in belt.dataset.instances(view).labels
    ]
    assert len({row[1] for row in rows}) > 4
    assert idf1(belt.folder / "mot", rows, tmp_path) == 1
    assert idf1(belt.folder / "mot", [(row[0], row[1] + 100 * (row[0] % 2), *row[2:]) for row in rows], tmp_path) < 0.6
    assert len(list((belt.folder / "mot/val/000000/img1").iterdir())) == 90


@pytest.mark.slow
def test_predict_tracks_and_counts_in_a_video_as_in_its_frames(belt, cascade, tmp_path):
    views = list(belt.dataset.views("val"))
    with video.writing(tmp_path / "belt.mp4") as add:
        for view in views:
            add(view.rgb(), view.number / 30)
    ended = command(
        "predict", cascade[0].out, tmp_path / "belt.mp4", "--track", "--jsonl", tmp_path / "a.jsonl", "--out", tmp_path
    )
    lines = list(map(json.loads, (tmp_path / "a.jsonl").read_text().splitlines()))
    rows = [(line["frame"] + 1, own["track"], *own["bbox"]) for line in lines for own in line["detections"]]
    assert idf1(belt.folder / "mot", rows, tmp_path) > 0.7
    counts = lines[-1]["counts"]
    assert f"{sum(counts.values())} crossed the line" in ended.stdout and sum(counts.values()) >= 3
    frames = belt.folder / "mot/val/000000/img1"
    from_frames = absynth.predict(cascade[0].out, frames, line=(128, 0, 128, 192)).counts[str(frames)]
    assert abs(sum(from_frames.values()) - sum(counts.values())) <= 1
    assert "two different points" in command("predict", cascade[0].out, frames, "--line", "1,1,1,1").stderr
