import json

import jsonschema
import numpy as np
import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

import absynth_dsl as absynth
from absynth_dsl.core.options import integers, reals
from stage import ROOT, command

HEAD = "version: 1\nobjects: [{file: cube.stl, unit: mm}]\n"


def faults(path, *settings):
    with pytest.raises(absynth.SceneError) as caught:
        absynth.validate(path, settings)
    return [(fault.line, fault.key, fault.message) for fault in caught.value.faults]


def test_the_committed_schema_is_current():
    """`absynth schema > schemas/scene.schema.json` makes it so."""
    assert json.loads((ROOT / "schemas/scene.schema.json").read_text()) == absynth.schema()


@pytest.mark.parametrize("path", sorted(ROOT.glob("**/scenes/*.yaml")), ids=lambda path: path.name)
def test_an_editor_accepts_our_scenes(path):
    jsonschema.validate(yaml.safe_load(path.read_text()), absynth.schema())


def test_an_editor_accepts_a_fragment_but_no_misspelling():
    schema = absynth.schema()
    jsonschema.validate({"extends": "a.yaml", "style": None, "splits": {"val": {"layout": {"upright": True}}}}, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"extends": "a.yaml", "style": {"type": "canny", "lo": 3}}, schema)


def test_version_and_objects_are_enough(project):
    spec = absynth.validate(project.write(HEAD))
    assert list(spec.parts()) == ["cube"]
    assert list(spec.splits) == ["train", "val"]


def test_all_faults_come_at_once_with_line_key_and_remedy(project):
    path = project.write(
        "version: 1\n"
        "objects:\n"
        "  - file: cube.stl\n"
        "  - {file: rood.stl, unit: mm}\n"
        "camera:\n"
        "  resolutoin: [640, 480]\n"
        "  fov: {uniform: [60, 40]}\n"
        "layout: {type: drop, count: many}\n"
        "render: {engine: kubrik}\n"
        "style: {type: canny, low: -1}\n"
        "lighting: {hdri: studoi}\n"
        "seed: 1\n"
        "seed: 2\n"
        "splits:\n"
        "  val: {camera: {placement: {elevation: 120}}}\n"
    )
    expected = [
        (3, "objects[0]", "measures 40 x 40 x 40; set `unit`"),
        (4, "objects[1]", "did you mean 'rod.stl'?"),
        (6, "camera.resolutoin", "did you mean 'resolution'?"),
        (7, "camera.fov", "did you mean [40, 60]?"),
        (8, "layout.count", "expected a whole number or a distribution"),
        (9, "render.engine", "did you mean 'kubric'?"),
        (10, "style.low", "expected at least 0"),
        (11, "lighting.hdri", "did you mean 'studio'?"),
        (13, "seed", "repeated, first on line 12"),
        (15, "splits.val.camera.placement.elevation", "expected at most 90"),
    ]
    found = faults(path)
    assert [fault[:2] for fault in found] == [fault[:2] for fault in expected]
    for (*_, message), (*_, words) in zip(found, expected, strict=True):
        assert words in message


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("layout: {type: drp}", "did you mean 'drop'?"),
        ("layout: drop", "a mapping such as {type: drop}"),
        ("style: {type: cany}", "did you mean 'canny'?"),
        ("augment: [{type: line_fusion}]", "add a `style`"),
        ("camera: {fov: {unifrom: [1, 2]}}", "did you mean 'uniform'?"),
        ("camera: {fov: [30, 60]}", "a distribution such as {uniform: [a, b]}"),
        ("camera: {fov: .nan}", "expected a number"),
        ("camera: {fov: 45, intrinsics: {fx: 1, fy: 1, cx: 0, cy: 0}}", "not both"),
        ("camera: {resolution: [100000, 480]}", "at most 8192"),
        ("camera:\n\tfov: 3", "not tabs"),
        ("camera:\xa0\n  fov: 3", "no-break space"),
        ("distractors:\n  color: #ff0000", "quote it"),
        ("distractors: {color: reed}", "did you mean 'red'?"),
        ("distractors: {files: [{file: rod.stl, unit: mm, color: file}]}", "has no colours"),
        ("background: {images: nowhere}", "no such file or folder"),
        ("background: {images: .}", "no pictures"),
        ("seed: !!python/object/apply:os.getpid []", "tags are not supported"),
        ("splits: {../up: {}}", "expected a name"),
        ("splits: {val: {}}\ntrain: {type: yolo}", "a split named `train`"),
        ("export: [null]", "is empty"),
        ("camera: {orthographic: 200}", "cannot light this camera"),
        ("render: {device: gpu}", "runs on the CPU"),
        ("layout: {type: fixed, poses: [{part: cub}]}", "did you mean 'cube'?"),
        ("export: [bop]\nsplits: {a: {camera: {distortion: [0.1]}}}", "only pinhole"),
        ("camera: {placement: {type: fixed, poses: [{position: [0, 0, 0]}]}}", "its own position"),
        ("extends: scene.yaml", "extend each other"),
        ("a: &a [*a]", "nested more than"),
        ("a0: &a0 [1, 1]\n" + "".join(f"a{i + 1}: &a{i + 1} [*a{i}, *a{i}, *a{i}]\n" for i in range(25)), "more than"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_named(project, text, words):
    assert any(words in message for *_, message in faults(project.write(HEAD + text)))


def test_the_command_prints_faults_without_a_traceback(project):
    result = command("validate", "scene.yaml", cwd=project.write(HEAD + "sed: 1").parent)
    assert result.returncode == 1
    assert result.stderr == "error: scene.yaml:3: sed: unknown key; did you mean 'seed'?\n"


@pytest.mark.parametrize(("text", "value"), [("2.5e2", 250), ("1e2", 100), ("0100", 100), ("1_000", 1000), (".5", 0.5)])
def test_numbers_are_read_as_people_mean_them(project, text, value):
    spec = absynth.validate(project.write(f"{HEAD}camera: {{orthographic: {text}}}\nrender: {{engine: kubric}}"))
    assert spec.scene.camera.orthographic.values == (value,)


@pytest.mark.parametrize("name", ["3001", "007", "no", "1.10", "true", "<b>"])
def test_a_class_name_stays_as_typed(project, name):
    path = project.write(f"version: 1\nobjects: [{{file: cube.stl, unit: mm, class: {name}}}]")
    assert absynth.validate(path).scene.objects[0].class_name == name


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_from_notepad_reads_the_same(project, encoding):
    (project.folder / "mes pièces [v2]").mkdir()
    (project.folder / "cube.stl").rename(project.folder / "mes pièces [v2]/Écrou.STL")
    text = "version: 1\r\nobjects:\r\n  - file: mes pièces [v2]\\*.stl\r\n    unit: mm\r\n"
    assert list(absynth.validate(project.write(text.encode(encoding))).parts()) == ["Écrou"]


def test_extends_merges_mappings_and_replaces_the_rest(project):
    project.write(
        "version: 1\nobjects: [{file: ../cube.stl, unit: mm}]\n"
        "camera: {resolution: [320, 240], fov: {uniform: [30, 40]}}\n"
        "layout: {container: {wall: 5}}\nstyle: {type: canny}\nexport: [yolo, coco]\n",
        "shared/base.yaml",
    )
    child = (
        "extends: shared/base.yaml\ncamera: {fov: {choice: [50]}}\nlayout: {type: rest}\nstyle: null\nexport: [coco]"
    )
    scene = absynth.validate(project.write(child)).scene
    assert scene.objects[0].file == project.folder / "cube.stl"
    assert scene.camera.resolution == (320, 240)
    assert scene.camera.fov.values == (50,)
    assert scene.layout.type == "rest"
    assert scene.style == ()
    assert [own.type for own in scene.export] == ["coco"]


def test_a_fault_is_reported_in_the_file_that_has_it(project):
    base = project.write(HEAD + "seed: -1", "base.yaml")
    with pytest.raises(absynth.SceneError, match=f"{base}:3: seed"):
        absynth.validate(project.write("extends: base.yaml"))


def test_a_split_overrides_the_scene_and_set_changes_both(project):
    path = project.write(
        HEAD + "layout: {type: drop, count: 3, container: {}}\n"
        "splits: {train: {}, test: {render: {engine: kubric}, layout: {container: null}}}"
    )
    splits = absynth.validate(path, ["layout.count=7", "objects.0.unit=cm", "splits.test.views=2"]).splits
    assert list(splits) == ["train", "test"]
    assert [split.render.engine for split in splits.values()] == ["fast", "kubric"]
    assert [split.layout.container is None for split in splits.values()] == [False, True]
    assert splits["test"].layout.count.values == (7,)
    assert splits["test"].views == 2
    assert splits["test"].objects[0].models[0].size_mm == (400, 400, 400)


@pytest.mark.parametrize(
    ("setting", "words"), [("seed", "key.path=value"), ("objects.3.unit=m", "1 items"), ("rendr.engine=fast", "render")]
)
def test_a_bad_setting_is_named(project, setting, words):
    [(_, _, message)] = faults(project.write(HEAD), setting)
    assert words in message


def test_yaml_anchors_and_merge_keys_work(project):
    spec = absynth.validate(project.write(HEAD + "splits: {train: &a {scenes: 3, views: 4}, val: {<<: *a, views: 1}}"))
    assert spec.splits["val"].scenes == 3
    assert spec.splits["val"].views == 1


@given(st.integers(1, 50), st.integers(0, 4), st.sampled_from(["uniform", "log_uniform"]))
def test_integer_ranges_include_both_ends(low, span, kind):
    varying = integers(0, 100).parse({kind: [low, low + span]})
    rng = np.random.default_rng(0)
    assert {varying.draw(rng) for _ in range(300)} == set(range(low, low + span + 1))


def test_a_normal_draw_stays_within_its_key_s_limits():
    varying = reals(0, 90).parse({"normal": [90, 10]})
    rng = np.random.default_rng(0)
    draws = np.array([varying.draw(rng) for _ in range(2000)])
    assert draws.max() < 90
    assert draws.mean() == pytest.approx(90 - 10 * (2 / np.pi) ** 0.5, abs=0.5)


json_values = st.recursive(
    st.none() | st.booleans() | st.integers(-2, 400) | st.sampled_from(["", "drop", "canny", "cube.stl"]),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(["type", "uniform", "choice", "count", "file", "train", "fov"]), inner, max_size=2
        )
    ),
    max_leaves=5,
)


@pytest.mark.parametrize("key", ["objects", "layout", "camera", "splits", "style", "augment", "train", "lighting"])
def test_any_nonsense_is_valid_or_a_scene_error(project, key):
    @given(json_values)
    def check(value):
        try:
            assert absynth.validate(project.scene(**{key: value})).splits
        except absynth.SceneError as error:
            assert error.faults

    check()
