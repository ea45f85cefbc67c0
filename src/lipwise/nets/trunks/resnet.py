"""ResNet-18 (He et al., 2016), and its Ghost forms."""

import math
from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import conv2d, interpolate

from lipwise.nets.layers import (
    RELU,
    Chain,
    Ghost,
    Residual,
    activation_of,
    chain,
    divided,
    normed,
    space_conv,
)
from lipwise.nets.stems import Stem
from lipwise.presets.settings import Architecture

# A convolution with its norm, or what stands in for them: from inputs, outputs, kernel and stride.
Unit = Callable[[int, int, int, int], nn.Module]

_GHOST_RATIO = 4


def stages(inputs: int, spec: Architecture, unit: Unit) -> list[nn.Module]:
    activation = activation_of(spec.activation)
    blocks: list[nn.Module] = []
    for stage, width in enumerate(max(spec.trunk_width >> k, 1) for k in (3, 2, 1, 0)):
        for stride in (2 if stage else 1, 1):
            first = unit(inputs, width, 3, stride)
            between = activation(width) if isinstance(first, Chain) else Chain()
            body = chain(first, between, unit(width, width, 3, 1))
            skip = unit(inputs, width, 1, stride) if stride > 1 or inputs != width else None
            blocks.append(Residual(body, skip, activation(width)))
            inputs = width
    return blocks


def resnet18(stem: Stem, spec: Architecture, unit: Unit) -> nn.Module:
    return nn.Sequential(*stages(stem.channels, spec, unit), nn.AdaptiveAvgPool2d(1), nn.Flatten())


def full(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    return normed(space_conv(inputs, outputs, kernel, stride))


def ghost(inputs: int, outputs: int, kernel: int, stride: int, primary: int) -> nn.Module:
    """Has its own activations."""
    real = divided("a Ghost module's width", outputs, _GHOST_RATIO)
    first = space_conv(inputs, real, min(kernel, primary), stride)
    cheap = space_conv(outputs - real, outputs - real, 3, groups=outputs - real)
    return Ghost(normed(first, RELU), normed(cheap, RELU), _GHOST_RATIO - 1)


class _Gated(nn.Module):
    """Ghost V2 (Tang et al., 2022): a gate made at half size, along the rows and the columns."""

    def __init__(self, inputs: int, outputs: int, stride: int) -> None:
        super().__init__()
        self.ghost = ghost(inputs, outputs, 1, stride, 1)
        lines = (
            nn.Conv2d(outputs, outputs, (rows, columns), 1, "same", groups=outputs, bias=False)
            for rows, columns in ((1, 5), (5, 1))
        )
        self.gate = chain(full(inputs, outputs, 1, stride), *map(normed, lines), nn.Sigmoid())

    def forward(self, x: Tensor) -> Tensor:
        y = self.ghost(x)
        size = [int(side) for side in y.shape[2:]]
        # A mean over 2x2, as the convolution that onnxruntime runs faster than a pooling.
        channels, *square = int(x.shape[1]), *(min(int(side), 2) for side in x.shape[2:])
        mean = torch.full((channels, 1, *square), 1 / math.prod(square), device=x.device)
        half = conv2d(x, mean, stride=square, groups=channels)
        return y * interpolate(self.gate(half), size)


def gated_ghost(inputs: int, outputs: int, kernel: int, stride: int) -> nn.Module:
    """The skip paths have no gate."""
    return _Gated(inputs, outputs, stride) if kernel > 1 else ghost(inputs, outputs, 1, stride, 1)
