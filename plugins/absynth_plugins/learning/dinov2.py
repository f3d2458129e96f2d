"""DINOv2 ViT-S/14 (Oquab et al., 2023), written out so that it can be read at any block, and so that the names in
a saved model never change with a library's release."""

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

from absynth_plugins.learning import tensors
from absynth_plugins.learning.hardware import has_onednn
from absynth_plugins.learning.hub import hub_file

REPOSITORY = "facebook/dinov2-small"
WIDTH, DEPTH, HEADS, PATCH, GRID = 384, 12, 6, 14, 37
STRIDE, BLOCKS = 16, (6, 9, 12)  # the pixels that a token spans, and the blocks that are read
FEW_TOKENS = 1025  # with more, the weights of all their pairs take too much memory


class Linear(nn.Linear):
    """Predicts in float32 through oneDNN, since MKL, which torch would use, runs at half speed on AMD's Zen 5."""

    def forward(self, tokens: Tensor) -> Tensor:
        if torch.is_inference_mode_enabled() and not torch.is_autocast_enabled("cpu") and has_onednn(tokens.device):
            return torch.ops.mkldnn._linear_pointwise(tokens, self.weight, self.bias, "none", [], "")
        return super().forward(tokens)


def attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """In bfloat16 on a CPU, plain products take half the time of torch's fused kernel."""
    if queries.is_cpu and torch.is_autocast_enabled("cpu") and queries.shape[2] <= FEW_TOKENS:
        return (queries * queries.shape[3] ** -0.5 @ keys.mT).softmax(3) @ values
    return functional.scaled_dot_product_attention(queries, keys, values)


class Block(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = nn.LayerNorm(WIDTH, eps=1e-6), nn.LayerNorm(WIDTH, eps=1e-6)
        self.qkv, self.out = Linear(WIDTH, 3 * WIDTH), Linear(WIDTH, WIDTH)
        self.fc1, self.fc2 = Linear(WIDTH, 4 * WIDTH), Linear(4 * WIDTH, WIDTH)
        self.scale1, self.scale2 = nn.Parameter(torch.ones(WIDTH)), nn.Parameter(torch.ones(WIDTH))

    def forward(self, tokens: Tensor) -> Tensor:
        heads = (
            self.qkv(self.norm1(tokens)).reshape(-1, tokens.shape[1], 3, HEADS, WIDTH // HEADS).permute(2, 0, 3, 1, 4)
        )
        attended = attention(heads[0], heads[1], heads[2]).transpose(1, 2).flatten(2)
        tokens = tokens.addcmul(self.scale1, self.out(attended))
        return tokens.addcmul(self.scale2, self.fc2(functional.gelu(self.fc1(self.norm2(tokens)))))


class VisionTransformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, WIDTH, PATCH, PATCH)
        self.class_token = nn.Parameter(torch.zeros(1, 1, WIDTH))
        self.positions = nn.Parameter(torch.zeros(1, WIDTH, GRID, GRID))
        self.blocks = nn.ModuleList(Block() for _ in range(DEPTH))

    def forward(self, normalised: Tensor) -> list[Tensor]:
        """What each block gives: (B, 1 + patches, WIDTH), the class token first."""
        patches = self.patches(normalised)
        patches = patches + functional.interpolate(self.positions, [int(n) for n in patches.shape[2:]], mode="bicubic")
        tokens = torch.cat([self.class_token.expand(patches.shape[0], -1, -1), patches.flatten(2).transpose(1, 2)], 1)
        return [tokens := block(tokens) for block in self.blocks]

    def of_images(self, images: Tensor) -> Tensor:
        """(B, 1 + cells, 3 * WIDTH). The images are shrunk so that a patch of 14 pixels spans 16 of theirs."""
        size = [int(side) // STRIDE * PATCH for side in images.shape[2:]]
        layers = self(tensors.normalised(functional.interpolate(images, size, mode="bicubic")))
        return torch.cat([functional.layer_norm(layers[n - 1], [WIDTH]) for n in BLOCKS], 2)

    def load_published(self) -> None:
        weights = load_file(hub_file(REPOSITORY))
        positions = weights["embeddings.position_embeddings"]
        ours = {
            "class_token": weights["embeddings.cls_token"] + positions[:, :1],
            "positions": positions[:, 1:].transpose(1, 2).unflatten(2, (GRID, GRID)),
        }
        sources = {"patches": ["embeddings.patch_embeddings.projection"]}
        for number in range(DEPTH):
            block, theirs = f"blocks.{number}", f"encoder.layer.{number}"
            ours |= {f"{block}.scale{n}": weights[f"{theirs}.layer_scale{n}.lambda1"] for n in (1, 2)}
            sources[f"{block}.qkv"] = [f"{theirs}.attention.attention.{name}" for name in ("query", "key", "value")]
            sources[f"{block}.out"] = [f"{theirs}.attention.output.dense"]
            sources |= {f"{block}.norm{n}": [f"{theirs}.norm{n}"] for n in (1, 2)}
            sources |= {f"{block}.fc{n}": [f"{theirs}.mlp.fc{n}"] for n in (1, 2)}
        for name, layers in sources.items():
            for kind in ("weight", "bias"):
                ours[f"{name}.{kind}"] = torch.cat([weights[f"{layer}.{kind}"] for layer in layers])
        self.load_state_dict(ours)
