"""Containers, clusters and Windows, as far as they can be mocked."""

import ntpath
import os
import signal
import sys
from functools import partial
from pathlib import Path

import pytest

import absynth_dsl as absynth
from absynth_dsl.core.names import folder_names, spellings
from absynth_dsl.dataset.formats.read import read_labelled
from absynth_dsl.system import files, machine
from absynth_dsl.workers.pool import Work, run_all, team_size
from absynth_dsl.workers.remote import demand
from absynth_dsl.workers.splits import MAX_BLENDERS, RenderedSplit

V1 = "4:memory:/docker/a\n3:cpu,cpuacct:/docker/a\n"


@pytest.mark.parametrize(
    ("membership", "groups", "workers"),
    [
        ("0::/", {"cpu.max": "200000 100000"}, 2),
        ("0::/", {"cpu.max": "50000 100000"}, 1),
        ("0::/", {"cpu.max": "max 100000", "memory.max": "max"}, 64),
        ("0::/pod/a", {"pod/cpu.max": "300000 100000", "pod/a/cpu.max": "max 100000"}, 3),
        ("0::/", {"memory.max": "6000", "memory.stat": "anon 1000\nfile 4000"}, 5),
        (V1, {"cpu/cpu.cfs_quota_us": "200000", "cpu/cpu.cfs_period_us": "100000"}, 2),
        (V1, {"cpu/cpu.cfs_quota_us": "-1", "cpu/cpu.cfs_period_us": "100000"}, 64),
        (V1, {"memory/docker/a/memory.limit_in_bytes": "4000", "memory/docker/a/memory.stat": "total_rss 1000"}, 3),
    ],
)
def test_workers_are_counted_within_a_container_s_limits(project, monkeypatch, membership, groups, workers):
    for name, text in groups.items():
        project.write(text, f"cgroup/{name}")
    monkeypatch.setattr(machine, "CGROUPS", project.folder / "cgroup")
    monkeypatch.setattr(machine, "MEMBERSHIP", project.write(membership, "membership"))
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64))
    assert team_size(None, memory_each=1000) == workers
    assert team_size(7, memory_each=1000) == 7


def be_killed(events, index):
    events.write_text("oom_kill 1")
    os.kill(os.getpid(), signal.SIGKILL)


def test_a_kill_for_memory_is_named(project, monkeypatch):
    monkeypatch.setattr(machine, "CGROUPS", project.folder)
    monkeypatch.setattr(machine, "MEMBERSHIP", project.write("0::/", "membership"))
    work = Work("train", partial(be_killed, project.write("oom_kill 0", "memory.events")), 60)
    with pytest.raises(absynth.AbsynthError, match="killed, since the system ran out of memory; give fewer --workers"):
        list(run_all(work, [0], 1, project.folder))


def test_on_ray_blenders_are_capped_and_ask_for_a_gpu(project):
    def asked(*nodes, **sections):
        return demand(RenderedSplit.prepare(absynth.validate(project.scene(**sections)), "train", project.out), nodes)

    plain, with_gpus = {"CPU": 64}, {"CPU": 32, "GPU": 2}
    assert asked(plain, with_gpus) == {"num_cpus": 1}
    assert asked(plain, render={"engine": "kubric"}) == {"num_cpus": 64 / MAX_BLENDERS}
    assert asked(plain, with_gpus, render={"engine": "kubric"})["num_gpus"] == 2 / MAX_BLENDERS
    assert "num_gpus" not in asked(with_gpus, render={"engine": "kubric", "device": "cpu"})
    assert asked(with_gpus, style={"type": "geometric"}, device="cuda")["num_gpus"] > 0
    with pytest.raises(absynth.AbsynthError, match="no node of the cluster has one"):
        asked(plain, render={"engine": "kubric", "device": "gpu"})


def look_at_stdin(index):
    return os.path.samestat(os.fstat(0), Path(os.devnull).stat()), sys.stdin.read()


def test_a_worker_s_libraries_find_nothing_waiting_on_its_standard_input(tmp_path):
    """On Windows, a pending read of it blocks the loading of SciPy's libraries."""
    assert list(run_all(Work("train", look_at_stdin, 60), [0], 1, tmp_path)) == [(0, (True, ""))]


def test_a_cache_file_that_another_process_has_made_and_holds_open_is_used(monkeypatch):
    def refuse(scratch, path):
        path.write_bytes(b"theirs")
        raise PermissionError(13, "Access is denied")

    monkeypatch.setattr(Path, "replace", refuse)
    path = files.cached("shared/raced", lambda: b"ours")
    assert [own.read_bytes() for own in path.parent.iterdir()] == [b"theirs"]


def test_every_class_has_a_folder_that_windows_can_hold():
    plain, awkward = (
        ["gear", "hex nut", "console"],
        ["CON", "nul.txt", "com1", "Bolt", "bolt", "a/b", "end.", "x" * 300],
    )
    folders = folder_names(plain + awkward)
    assert folders[:3] == plain
    assert len({name.casefold() for name in folders}) == 11
    assert not any(ntpath.isreserved(name) for name in folders)
    assert not any(name.endswith(".") or "/" in name or len(name) > 100 for name in folders)
    assert list(spellings(folders, plain + awkward).values()) == plain + awkward


def test_such_classes_are_exported_and_read_back(project):
    objects = [{"file": "cube.stl", "unit": "mm", "class": "CON"}, {"file": "rod.stl", "unit": "mm", "class": "con"}]
    project.run(objects=objects, export=["yolo_classify"])
    names = read_labelled(project.out / "yolo_classify/train", "visible").names
    assert sorted(spellings(names, ["CON", "con"]).values()) == ["CON", "con"]
    assert not any(ntpath.isreserved(name) for name in names)
