"""DINOv2 in the folders of Hugging Face: `config.json`, and `model.safetensors` under transformers' names."""

import json
from dataclasses import asdict, fields
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from absynth_dsl.plugin import AbsynthError, files
from absynth_plugins.nn.dinov2 import REPOSITORY, Config, VisionTransformer
from absynth_plugins.nn.hub import model_folder

TYPES = "dinov2", "dinov2_with_registers"


def _names(config: Config) -> dict[str, list[str]]:
    """Each of our tensors, and those of theirs that it is made of; the tokens and positions aside."""
    names = {}
    layers = {"patches": ["embeddings.patch_embeddings.projection"], "norm": ["layernorm"]}
    for number in range(config.num_hidden_layers):
        ours, theirs = f"blocks.{number}", f"encoder.layer.{number}"
        layers[f"{ours}.qkv"] = [f"{theirs}.attention.attention.{name}" for name in ("query", "key", "value")]
        layers[f"{ours}.out"] = [f"{theirs}.attention.output.dense"]
        for n, gated in (1, "weights_in"), (2, "weights_out"):
            names[f"{ours}.scale{n}"] = [f"{theirs}.layer_scale{n}.lambda1"]
            layers[f"{ours}.norm{n}"] = [f"{theirs}.norm{n}"]
            layers[f"{ours}.fc{n}"] = [f"{theirs}.mlp.{gated if config.use_swiglu_ffn else f'fc{n}'}"]
    for kind in "weight", "bias":
        names |= {f"{ours}.{kind}": [f"{own}.{kind}" for own in theirs] for ours, theirs in layers.items()}
    return names


def load(folder: Path, pooled: bool = True) -> VisionTransformer:
    try:
        stated = json.loads((folder / "config.json").read_bytes())
        if stated["model_type"] not in TYPES:
            raise ValueError(f"it is a {stated['model_type']}")
        config = Config(**{own.name: stated[own.name] for own in fields(Config) if own.name in stated})
        prefix = f"{stated['model_type']}."  # which one with a head has
        weights = {
            name.removeprefix(prefix): own.float() for name, own in load_file(folder / "model.safetensors").items()
        }
        state = {
            ours: torch.cat([weights[name] for name in theirs])
            for ours, theirs in _names(config).items()
            if pooled or not ours.startswith("norm.")
        }
        positions = weights["embeddings.position_embeddings"]
        registers = weights.get("embeddings.register_tokens", positions[:, :0])
        state["class_token"] = torch.cat([weights["embeddings.cls_token"] + positions[:, :1], registers], 1)
        state["positions"] = positions[:, 1:].mT.unflatten(2, (config.image_size // config.patch_size, -1)).contiguous()
        with torch.device("meta"):
            network = VisionTransformer(config, pooled)
        network.load_state_dict(state, assign=True)
    except (OSError, LookupError, TypeError, ValueError, RuntimeError, SafetensorError) as error:
        raise AbsynthError(f"{folder} holds no DINOv2 model: {str(error)[:300]}") from error
    return network


def load_published(network: VisionTransformer) -> None:
    network.load_state_dict(load(model_folder(REPOSITORY), pooled=False).state_dict())


def write(network: VisionTransformer, folder: Path) -> None:
    state = network.state_dict()
    config = network.config
    weights = {
        name: own
        for ours, theirs in _names(config).items()
        for name, own in zip(theirs, state[ours].chunk(len(theirs)), strict=True)
    }
    token, registers = state["class_token"].tensor_split([1], 1)
    embeddings = {"cls_token": token, "mask_token": 0 * token[0]} | (
        {"register_tokens": registers} if registers.numel() else {}
    )
    embeddings["position_embeddings"] = torch.cat([0 * token, state["positions"].flatten(2).mT], 1)
    weights |= {f"embeddings.{name}": own for name, own in embeddings.items()}
    files.write(
        folder / "model.safetensors", save({name: own.cpu().contiguous().clone() for name, own in weights.items()})
    )
    files.write(
        folder / "config.json", json.dumps(asdict(config) | {"model_type": TYPES[config.num_register_tokens > 0]})
    )
