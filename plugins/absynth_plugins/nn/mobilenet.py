"""MobileNetV4-Conv-S (Qin et al., 2024), up to its last block. It has only convolutions and ReLU, which suits int8."""

from safetensors.torch import load_file
from torch import Tensor, nn

from absynth_plugins.nn.hub import hub_file

REPOSITORY = "timm/mobilenetv4_conv_small.e2400_r224_in1k"
CHANNELS = 64, 96, 128  # at the strides 8, 16 and 32
# Of each bottleneck: the kernel of the first depthwise convolution, the inner width, and the kernel of the second.
_STRIDE_16 = (5, 192, 5), (0, 192, 3), (0, 192, 3), (0, 192, 3), (0, 192, 3), (3, 384, 0)
_STRIDE_32 = (3, 576, 3), (5, 512, 5), (0, 512, 5), (0, 384, 5), (0, 512, 3), (0, 512, 3)


def conv(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, *, groups: int = 1, relu: bool = True
) -> nn.Sequential:
    convolution = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), *[nn.ReLU(inplace=True)] * relu)


class Residual(nn.Sequential):
    def forward(self, features: Tensor) -> Tensor:
        return features + super().forward(features)


def _stage(inputs: int, outputs: int, bottlenecks: tuple[tuple[int, int, int], ...]) -> nn.Sequential:
    stage = nn.Sequential()
    for first, inner, second in bottlenecks:
        layers = [conv(inputs, inputs, first, groups=inputs, relu=False)] if first else []
        layers.append(conv(inputs, inner))
        layers += [conv(inner, inner, second, 1 if stage else 2, groups=inner)] if second else []
        stage.append((Residual if stage else nn.Sequential)(*layers, conv(inner, outputs, relu=False)))
        inputs = outputs
    return stage


class MobileNet(nn.Sequential):
    """Its three stages give the features of `CHANNELS`."""

    def __init__(self) -> None:
        stem = nn.Sequential(conv(3, 32, 3, 2), conv(32, 32, 3, 2), conv(32, 32), conv(32, 96, 3, 2), conv(96, 64))
        super().__init__(stem, _stage(64, 96, _STRIDE_16), _stage(96, 128, _STRIDE_32))

    def load_pretrained(self) -> None:
        theirs = load_file(hub_file(REPOSITORY))
        layers = ["conv_stem", *(f"blocks.{stage}.{block}.conv" for stage in (0, 1) for block in (0, 1))]
        kinds = "dw_start", "pw_exp", "dw_mid", "pw_proj"
        layers += [f"blocks.{stage}.{block}.{kind}.conv" for stage in (2, 3) for block in range(6) for kind in kinds]
        ours = [own for own in self.modules() if isinstance(own, nn.Conv2d | nn.BatchNorm2d)]
        present = (name for name in layers if f"{name}.weight" in theirs)
        for name, convolution, norm in zip(present, ours[::2], ours[1::2], strict=True):
            convolution.load_state_dict({"weight": theirs[f"{name}.weight"]})
            prefix = name.rpartition("conv")[0] + ("bn" if name.endswith(tuple(f"{k}.conv" for k in kinds)) else "bn1")
            norm.load_state_dict({key: theirs[f"{prefix}.{key}"] for key in norm.state_dict()})
