"""DINOv2 (Oquab et al., 2023), written out so that it can be read at any block, and so that the names in
a saved model never change with a library's release."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional

from absynth_plugins.nn import internals, tensors
from absynth_plugins.nn.hardware import has_onednn

REPOSITORY = "facebook/dinov2-small"
WIDTH, PATCH = 384, 14
STRIDE = 16
BLOCKS = (6, 9, 12)  # the pixels that a token spans, and the blocks that are read; earlier ones name parts worse
FEW_TOKENS = 1025  # with more, the weights of all their pairs take too much memory


@dataclass(frozen=True)
class Config:
    """Under the names of Hugging Face's `config.json`. The defaults are ViT-S/14."""

    hidden_size: int = WIDTH
    num_hidden_layers: int = 12
    num_attention_heads: int = 6
    mlp_ratio: float = 4
    use_swiglu_ffn: bool = False
    layer_norm_eps: float = 1e-6
    patch_size: int = PATCH
    image_size: int = 518
    num_register_tokens: int = 0


class Linear(nn.Linear):
    """Predicts in float32 through oneDNN, since MKL, which torch would use, runs at half speed on AMD's Zen 5."""

    def forward(self, tokens: Tensor) -> Tensor:
        if has_onednn(tokens.device) and torch.is_inference_mode_enabled() and not torch.is_autocast_enabled("cpu"):
            return internals.onednn_linear(tokens, self.weight, self.bias)
        return super().forward(tokens)


def attention(queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
    """In bfloat16 on a CPU, plain products take half the time of torch's fused kernel."""
    if queries.is_cpu and torch.is_autocast_enabled("cpu") and queries.shape[2] <= FEW_TOKENS:
        return (queries * queries.shape[3] ** -0.5 @ keys.mT).softmax(3) @ values
    return functional.scaled_dot_product_attention(queries, keys, values)


class Block(nn.Module):
    def __init__(self, config: Config) -> None:
        super().__init__()
        self.config = config
        width = config.hidden_size
        hidden = int(config.hidden_size * config.mlp_ratio)
        hidden = (int(hidden * 2 / 3) + 7) // 8 * 8 if config.use_swiglu_ffn else hidden
        self.norm1, self.norm2 = (nn.LayerNorm(width, config.layer_norm_eps) for _ in range(2))
        self.qkv, self.out = Linear(width, 3 * width), Linear(width, width)
        self.fc1, self.fc2 = Linear(width, hidden * (1 + config.use_swiglu_ffn)), Linear(hidden, width)
        self.scale1, self.scale2 = nn.Parameter(torch.ones(width)), nn.Parameter(torch.ones(width))

    def forward(self, tokens: Tensor) -> Tensor:
        count = self.config.num_attention_heads
        heads = self.qkv(self.norm1(tokens)).reshape(-1, tokens.shape[1], 3, count, self.config.hidden_size // count)
        heads = heads.permute(2, 0, 3, 1, 4)
        attended = attention(heads[0], heads[1], heads[2]).transpose(1, 2).flatten(2)
        tokens = tokens.addcmul(self.scale1, self.out(attended))
        hidden = self.fc1(self.norm2(tokens))
        if self.config.use_swiglu_ffn:
            gates, values = hidden.chunk(2, 2)
            return tokens.addcmul(self.scale2, self.fc2(functional.silu(gates) * values))
        return tokens.addcmul(self.scale2, self.fc2(functional.gelu(hidden)))


class VisionTransformer(nn.Module):
    """With `pooled`, it has the last norm, which only `embedding` needs."""

    def __init__(self, config: Config | None = None, pooled: bool = False) -> None:
        super().__init__()
        self.config = config = config or Config()
        width = config.hidden_size
        grid = config.image_size // config.patch_size
        self.patches = nn.Conv2d(3, width, config.patch_size, config.patch_size)
        self.class_token = nn.Parameter(torch.zeros(1, 1 + config.num_register_tokens, width))  # with the registers
        self.positions = nn.Parameter(torch.zeros(1, width, grid, grid))
        self.blocks = nn.ModuleList(Block(config) for _ in range(config.num_hidden_layers))
        self.norm = nn.LayerNorm(width, config.layer_norm_eps) if pooled else nn.Identity()

    def forward(self, images: Tensor) -> list[Tensor]:
        """What each block gives: (B, tokens, width), the class token first and the patches last."""
        patches = self.patches(tensors.normalised(images))
        grid = [int(side) for side in patches.shape[2:]]
        antialias = self.config.num_register_tokens > 0
        patches = patches + functional.interpolate(self.positions, grid, mode="bicubic", antialias=antialias)
        tokens = torch.cat([self.class_token.expand(patches.shape[0], -1, -1), patches.flatten(2).transpose(1, 2)], 1)
        return [tokens := block(tokens) for block in self.blocks]

    def embedding(self, images: Tensor) -> Tensor:
        """(B, width): the class token."""
        return self.norm(self(images)[-1][:, 0])

    def patch_features(self, images: Tensor) -> Tensor:
        """(B, cells, 3 * width), of `BLOCKS`."""
        layers = self(shrunk(images))
        return torch.cat([functional.layer_norm(layers[n - 1], [self.config.hidden_size]) for n in BLOCKS], 2)[:, 1:]


def shrunk(images: Tensor) -> Tensor:
    """So that a patch of 14 pixels spans 16 of theirs."""
    sides = [int(side) for side in images.shape[2:]]
    fewer = [side // STRIDE * PATCH for side in sides]
    if not torch.onnx.is_in_onnx_export():
        return functional.interpolate(images, fewer, mode="bicubic")
    rows, columns = (  # the same as products, since OpenCV has no bicubic resizing
        functional.interpolate(torch.eye(old)[None, None], (new, old), mode="bicubic")[0, 0]
        for old, new in zip(sides, fewer, strict=True)
    )
    return rows @ images @ columns.T
