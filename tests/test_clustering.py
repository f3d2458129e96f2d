import json
import runpy
from dataclasses import replace
from itertools import combinations
from unittest.mock import patch

import numpy as np
import pytest
import trimesh

import absynth_dsl as absynth
from absynth_dsl.assets.geometry import shapes, transforms
from absynth_dsl.assets.geometry.normals import make_mesh
from absynth_dsl.conformance import check
from absynth_dsl.dataset import class_map
from absynth_plugins.clustering import Dinov2, grouping, views
from stage import ROOT, command, contents

families = runpy.run_path(ROOT / "benchmarks/families.py")


def part(family, seed=0):
    return families["member"](families[family], seed)


def mesh(surface, turn=None):
    """With a seed as `turn`, as another program might save it: turned, and with its faces in another order."""
    rng = np.random.default_rng(turn)
    rotation = np.eye(3) if turn is None else transforms.from_xyzw(transforms.random_xyzw(rng))
    return make_mesh(
        surface.vertices @ rotation.T, rng.permutation(surface.faces) if turn else surface.faces, closed=False
    )


def gear(teeth):
    return families["_ring"](0.3, 0.4, lambda a: 1 + 0.2 * (np.sin(teeth * a + 0.7) > 0), 4 * teeth).apply_scale(20)


def merged(found):
    return sorted(sorted(group) for group in found if len(group) > 1)


@pytest.mark.parametrize("name", [family.__name__ for family in families["FAMILIES"]] + ["cube", "lump"])
def test_a_part_s_views_do_not_depend_on_how_its_file_is_turned(name):
    surface = {"cube": trimesh.creation.box(), "lump": shapes.shape(12)}.get(name) or part(name)
    first, *others = (views.stable(mesh(surface, turn))[:, ::2, ::2, 0].astype(float) for turn in (None, 1, 2, 3))
    assert max(min(np.abs(first[order] - other).mean() for order in views.AFTER) for other in others) < 1


def test_only_look_alikes_merge_in_any_order_and_orientation():
    surfaces = {"gear_16": gear(16), "gear_17": gear(17), "bolt": part("bolt"), "nut": part("nut")}
    found = Dinov2()({name: mesh(surface) for name, surface in surfaces.items()})
    turned = Dinov2()({name: mesh(surfaces[name], turn) for turn, name in enumerate(reversed(surfaces), 1)})
    assert merged(found) == merged(turned) == [["gear_16", "gear_17"]]
    assert found.similarity == pytest.approx(turned.similarity[::-1, ::-1], abs=0.01)


def test_size_counts_only_when_asked_and_embeddings_are_cached_by_content():
    small = mesh(part("nut"))
    parts = {"small": small, "large": replace(small, vertices=2 * small.vertices)}
    assert merged(Dinov2()(parts)) == [["large", "small"]]
    with patch("absynth_plugins.clustering.network.load_embedder", side_effect=AssertionError):
        assert merged(Dinov2(use_size=True)({"a": parts["small"], "b": parts["large"]})) == []
        assert merged(Dinov2(apart=[["small", "large"]])(parts)) == merged(Dinov2()({"one": small})) == []


def test_near_neighbours_form_no_chain():
    places = np.arange(500.0)
    labels = grouping.complete_linkage(np.abs(places[:, None] - places), 2.5)
    assert max(np.ptp(places[labels == label]) for label in labels) <= 2
    assert len(set(labels)) <= 250


def test_parts_merge_if_they_meet_in_more_than_the_share_of_views():
    by_view = np.array([[0, 0, 0, -1, -1]] * 3 + [[1, 1, 2, -1, -1]] + [[0, 1, 2, -1, -1]] * 2)
    assert grouping.consensus(list(by_view), 0.5).tolist() == [0, 0, 1, 2, 3]


def test_the_published_views_are_six_sides_on_a_checkerboard():
    sides = views.published(mesh(trimesh.creation.box([100, 50, 25])))[..., 0]
    assert sides.shape == (6, 224, 224)
    assert sides[:, 0, 0].max() == 0
    assert sides[:, 0, 16].min() == 255
    areas = ((sides > 180) & (sides < 200)).sum((1, 2)) / (224 / 110) ** 2
    assert areas == pytest.approx([2500, 2500, 5000, 5000, 1250, 1250], rel=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("options", [{}, {"group": "hdbscan"}, {"reduce": "umap", "group": "hdbscan"}], ids=str)
def test_the_published_method_groups_within_families(options):
    parts = {
        f"{family} {seed}": mesh(part(family, seed)) for family in ("gear", "bolt", "channel") for seed in range(4)
    }
    groups = merged(Dinov2(method="published", **options)(parts))
    together = [a.split()[0] == b.split()[0] for group in groups for a, b in combinations(group, 2)]
    assert len(groups) >= 2
    assert np.mean(together) > 0.5  # chance is 3 in 11


@pytest.mark.slow
def test_the_clusterer_conforms():
    check(Dinov2())


def test_pairs_stay_apart_or_together_whatever_a_clusterer_says():
    parts = {name: name for name in "abcde"}
    found = class_map.from_classes(parts, [["a", "b", "c"]], apart=[("a", "c")], together=[("c", "d")])
    assert found.classes == {"a+b": ("a", "b"), "c+d": ("c", "d"), "e": ("e",)}
    with pytest.raises(absynth.AbsynthError, match="'a' and 'c' must stay apart"):
        class_map.from_classes(parts, [], [("a", "c")], [("a", "b"), ("b", "c")])
    many = {f"bracket_{number:03d}": f"bracket_{number:03d}" for number in range(40)}
    assert class_map.from_classes(many, [many]).names == ("bracket_000+bracket_001+38 more",)


@pytest.mark.parametrize(
    ("options", "words"),
    [({"apart": [["cube", "rood"]]}, "did you mean 'rod'"), ({"consensus": 0.7}, "an option of `method: published`")],
)
def test_a_clusterer_s_faults_are_found_before_it_runs(project, options, words):
    with pytest.raises(absynth.AbsynthError, match=words):
        absynth.validate(project.scene(cluster={"type": "dinov2"} | options))


@pytest.mark.slow
def test_the_class_map_follows_the_clusters_and_then_the_user_with_nothing_rendered_again(project):
    project.part("gear_16", gear(16))
    project.part("gear_17", gear(17))
    scene = {"objects": [{"file": "*.stl", "unit": "mm"}], "layout": {"type": "rest", "count": 8}}
    assert "gear_16+gear_17" in absynth.cluster(project.scene(**scene), out=project.out).classes
    assert len(contents(project.out, "clusters/*.png")) == 4
    assert json.loads((project.out / "clusters/nearest.json").read_text())["gear_16"]["part"] == "gear_17"

    scene["cluster"] = {"type": "dinov2"}
    assert "clusters" not in project.run(**scene).redone
    coco = json.loads((project.out / "coco/train.json").read_text())
    assert {a["part"] for a in coco["annotations"] if a["category_id"] == 2} == {"gear_16", "gear_17"}
    assert (project.out / "report.html").read_text().count("data:image/png") == 4

    edited = {"classes": {"gears": ["gear_16", "gear_17"], "rest": ["cube", "rod"]}}
    project.write(json.dumps(edited), "out/class_map.json")
    assert project.run(**scene).redone == ("yolo", "coco", "report")
    project.write(json.dumps(edited | {"apart": [["rod", "cube"]]}), "out/class_map.json")
    with pytest.raises(absynth.AbsynthError, match="'rod' and 'cube' must stay apart"):
        project.run(**scene)


@pytest.mark.slow
def test_a_fine_tuned_model_parts_its_categories_and_serves_as_the_clusterer_s(project):
    surfaces = {f"{family}/{family}{seed}": part(family, seed) for family in ("nut", "washer") for seed in range(2)}
    for name, surface in surfaces.items():
        project.write(surface.export(file_type="stl"), f"models/{name}.STL")
    tuning = ["finetune", "models", "--out", "tuned"]
    assert command(*tuning, cwd=project.folder).returncode == 0
    assert "exists already" in command(*tuning, cwd=project.folder).stderr

    def gap(**options):
        similarity = Dinov2(**options)({name: mesh(surface) for name, surface in surfaces.items()}).similarity
        return (similarity[0, 1] + similarity[2, 3]) / 2 - similarity[:2, 2:].mean()

    assert gap(model=str(project.folder / "tuned")) > gap()
    result = command("cluster", project.scene(cluster={"type": "dinov2", "model": "tuned"}), cwd=project.folder)
    assert "2 classes" in result.stdout
    stricter = {name: mesh(surface) for name, surface in surfaces.items()}
    assert len(Dinov2(model=str(project.folder / "tuned"))(stricter).groups) == 2
    assert len(Dinov2(model=str(project.folder / "tuned"), similarity=1)(stricter).groups) == 4

    assert Dinov2(model=str(project.folder / "tuned"), similarity=0.88).similarity == 0.88
    assert Dinov2(model=str(project.folder / "tuned")).similarity < 0.88

    published = "{type: dinov2, method: published}"
    folder = absynth.finetune(
        project.folder / "models", project.folder / "triplet", clusterer=published, epochs=2, batch=4
    )
    assert gap(model=str(folder), method="published") > gap(method="published")
