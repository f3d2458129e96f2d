"""Detectors with seeded weights, whose output is known without any training."""

import json
import shutil

import numpy as np
import onnxruntime
import pytest
import torch
from safetensors.torch import save_file
from transformers import AutoConfig, AutoModel

import absynth_dsl as absynth
from absynth_dsl.imaging import images
from absynth_dsl.imaging.photos import read_photo
from absynth_plugins.nn import dinov2, dinov2_files
from absynth_plugins.nn.hub import model_folder
from absynth_plugins.nn.tensors import normalised
from absynth_plugins.trainers.yolo import Yolo, networks
from absynth_plugins.trainers.yolo.detection import merging
from stage import ROOT, command

RELEASED = ROOT / "tests/released"
PHOTO = RELEASED / "format_1/run/frames/val/000000/0000.rgb.png"


def write_detector(folder, backbone, scales, masks=False, class_bias=0.0, **settings):
    """The pretrained backbone under a seeded head."""
    network, _ = networks.pretrained(backbone, 2, "segment" if masks else "detect")
    weights = network.state_dict()
    rng = np.random.default_rng(0)
    for name, tensor in weights.items():
        if name.startswith("model.") and tensor.ndim == 4 and "dfl" not in name:
            weights[name] = torch.tensor(rng.normal(0, 1.4 / tensor[0].numel() ** 0.5, tensor.shape)).float()
        elif ".cv3." in name and name.endswith(".2.bias"):
            weights[name] = torch.full_like(tensor, class_bias)
        elif ".cv4." in name and name.endswith(".2.bias"):
            weights[name] = torch.zeros_like(tensor)
    save_file({name: tensor.contiguous() for name, tensor in weights.items()}, folder / "weights.safetensors")
    settings |= {"architecture": backbone, "classes": 2, "crop": 64, "scales": scales, "line_drawings": False}
    (folder / "network.json").write_text(json.dumps(settings | {"masks": masks}))


def test_multi_scale_inference_of_dinov2_gives_the_recorded_detections(tmp_path):
    """With tiles, NMS, box voting, the weights of the scales and out-of-distribution rescoring."""
    write_detector(tmp_path, "dinov2", [0.5, 0.9, 1.5], class_bias=-1, log_lengths=[[4, 0.3], [3.5, 0.2]])
    width = 3 * dinov2.WIDTH
    statistics = {"mean": torch.zeros(width), "whitening": torch.eye(width) / 21}
    save_file(statistics, tmp_path / "novelty.safetensors")
    found = Yolo.load_on(tmp_path, "cpu")(images.resize(read_photo(PHOTO), 160, 120))
    best = np.argsort(-found.scores)[:4]
    rows = np.column_stack([found.classes[best], 100 * found.scores[best], found.boxes[best]])
    recorded = [
        [1, 45.44, 63.92, -1.29, 168.6, 113.67],
        [0, 44.93, 9.34, -3.4, 192.65, 177.57],
        [0, 43.17, -51.69, -12.89, 116.26, 184.06],
        [1, 41.59, 0.89, 39.37, 92.93, 145.26],
    ]
    assert rows == pytest.approx(np.array(recorded), abs=0.1)


@pytest.mark.parametrize("masks", [False, True], ids=["detector", "segmenter"])
def test_hundreds_of_confident_detections_all_come_through(tmp_path, masks):
    write_detector(tmp_path, "resnet18", [1], masks, class_bias=9)
    picture = images.resize(read_photo(PHOTO), 256, 192)
    found = Yolo.load_on(tmp_path, "cpu")(picture)
    assert (found.scores > 0.5).sum() > 400
    [scores] = onnxruntime.InferenceSession(Yolo.export_onnx(tmp_path, 256, [])).run(["scores"], {"image": picture})
    assert len(scores) == pytest.approx(len(found.scores), rel=0.02)


def assert_same_network(ours, theirs, size):
    pixels = torch.rand(2, 3, *size, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        expected = theirs(normalised(pixels), output_hidden_states=True)
        assert torch.allclose(ours.embedding(pixels), expected.pooler_output, atol=1e-3)
        for layer, wanted in zip(ours(pixels), expected.hidden_states[1:], strict=True):
            assert torch.allclose(layer, wanted, atol=2e-3, rtol=1e-3)


@pytest.mark.parametrize("size", [(98, 98), (70, 154)])
def test_our_vision_transformer_gives_the_hidden_states_of_transformers(size):
    folder = model_folder(dinov2.REPOSITORY)
    assert_same_network(dinov2_files.load(folder), AutoModel.from_pretrained(folder), size)


@pytest.mark.parametrize(
    ("kind", "options"),
    [("dinov2", {}), ("dinov2", {"use_swiglu_ffn": True}), ("dinov2_with_registers", {"num_register_tokens": 4})],
)
def test_any_dinov2_of_transformers_is_read_and_written_back(tmp_path, kind, options):
    """Earlier releases saved tuned clusterers and classifiers' backbones through that library."""
    torch.manual_seed(0)
    config = AutoConfig.for_model(kind, hidden_size=48, num_hidden_layers=2, num_attention_heads=4, **options)
    theirs = AutoModel.from_config(config).eval()
    for weight in theirs.parameters():
        weight.data += torch.randn_like(weight) / 10
    theirs.save_pretrained(tmp_path / "theirs")
    assert_same_network(ours := dinov2_files.load(tmp_path / "theirs"), theirs, (56, 84))
    dinov2_files.write(ours, tmp_path / "ours")
    assert_same_network(dinov2_files.load(tmp_path / "ours"), AutoModel.from_pretrained(tmp_path / "ours"), (56, 84))
    assert_same_network(ours, AutoModel.from_pretrained(tmp_path / "ours"), (56, 84))


@pytest.mark.parametrize("content", [b"", b'{"format": 2', b"[1]", b"\xff\xfe\x00"])
@pytest.mark.parametrize(
    "file",
    [
        "run/model/model.json",
        "run/model/network.json",
        "run/model/weights.safetensors",
        "classifier/classifier.json",
        "classifier/weights.safetensors",
    ],
)
def test_a_damaged_model_is_named(tmp_path, file, content):
    damaged = RELEASED / "format_2" / file
    shutil.copytree(damaged.parent, tmp_path / "model")
    (tmp_path / "model" / damaged.name).write_bytes(content)
    with pytest.raises(absynth.AbsynthError, match="is damaged"):
        absynth.load_model(tmp_path)


def test_a_model_with_no_weights_gives_no_traceback(tmp_path):
    shutil.copytree(RELEASED / "format_2/run/model", tmp_path / "model", ignore=shutil.ignore_patterns("weights.*"))
    result = command("predict", tmp_path, PHOTO)
    assert result.returncode == 1
    assert result.stderr.startswith("error: the model in")


def test_of_two_boxes_with_one_score_a_plain_graph_keeps_one():
    boxes = torch.tensor([[0, 0, 10, 10], [0, 0, 10, 11], [50, 50, 60, 60], [0, 0, 11, 10.0]])
    kept = merging._cluster_nms(boxes, torch.tensor([[0.9], [0.9], [0.5], [0.1]]), merging.Limits(2))
    assert kept.tolist() == [0, 2]
