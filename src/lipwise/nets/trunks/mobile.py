"""Light trunks made of plain, depthwise and pointwise convolutions."""

from collections.abc import Iterable
from typing import NamedTuple

from torch import nn

from lipwise.nets.layers import (
    RELU6,
    Activation,
    Chain,
    Residual,
    activation_of,
    chain,
    normed,
    space_conv,
)
from lipwise.nets.stems import Stem
from lipwise.presets.settings import Architecture


class _Bottleneck(NamedTuple):
    first: int  # kernel of the depthwise convolution before the expansion; 0 for none
    middle: int  # and of the one after it, which carries the stride
    expanded: int
    outputs: int
    stride: int = 1
    expansion: int = 1  # kernel of the expanding convolution; 3 in a fused block, 0 for none


_MOBILENET_V4_S = (
    _Bottleneck(0, 3, 32, 32, stride=2, expansion=3),
    _Bottleneck(0, 3, 96, 64, stride=2, expansion=3),
    _Bottleneck(5, 5, 192, 96, stride=2),
    *[_Bottleneck(0, 3, 192, 96)] * 4,
    _Bottleneck(3, 0, 384, 96),
    _Bottleneck(3, 3, 576, 128, stride=2),
    _Bottleneck(5, 5, 512, 128),
    _Bottleneck(0, 5, 512, 128),
    _Bottleneck(0, 5, 384, 128),
    *[_Bottleneck(0, 3, 512, 128)] * 2,
)
# The outputs, blocks and first stride of each stage that expands sixfold.
_MOBILENET_V2 = ((24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))


def _bottlenecks(
    inputs: int, rows: Iterable[_Bottleneck], activation: Activation, spec: Architecture
) -> list[nn.Module]:
    blocks: list[nn.Module] = []
    for row in rows:
        layers, wide = [], row.expanded
        if row.first:
            layers.append(normed(space_conv(inputs, inputs, row.first, groups=inputs)))
        if row.expansion:
            layers.append(normed(space_conv(inputs, wide, row.expansion), activation))
        if row.middle:
            layers.append(normed(space_conv(wide, wide, row.middle, row.stride, wide), activation))
        body = chain(*layers, normed(space_conv(wide, row.outputs)))
        blocks.append(Residual(body) if row.stride == 1 and inputs == row.outputs else body)
        inputs = row.outputs
    return [*blocks, *pooled_head(inputs, activation, spec)]


def pooled_head(inputs: int, activation: Activation, spec: Architecture) -> list[nn.Module]:
    last = normed(space_conv(inputs, spec.trunk_width), activation)
    return [last, nn.AdaptiveAvgPool2d(1), nn.Flatten()]


def mobilenet_v4_s(stem: Stem, spec: Architecture) -> nn.Module:
    """The thesis's own port, which is not the usual MobileNetV4-S (Qin et al., 2024)."""
    activation = activation_of(spec.activation)
    return nn.Sequential(*_bottlenecks(stem.channels, _MOBILENET_V4_S, activation, spec))


def mobilenet_v2(stem: Stem, spec: Architecture) -> nn.Module:
    """Sandler et al., 2018."""
    rows = [_Bottleneck(0, 3, 32, 16, expansion=0)]
    for outputs, count, stride in _MOBILENET_V2:
        for block in range(count):
            rows.append(_Bottleneck(0, 3, 6 * rows[-1].outputs, outputs, 1 if block else stride))
    entry = normed(space_conv(stem.channels, 32, 3, 2), RELU6)
    return nn.Sequential(entry, *_bottlenecks(32, rows, RELU6, spec))


def lean(stem: Stem, spec: Architecture) -> nn.Module:
    """Two strided convolutions, then a dense layer in place of a mean: place matters in a mouth."""
    layers, inputs, size = Chain(), stem.channels, stem.size
    for width in (32, 64):
        layers += normed(space_conv(inputs, width, 3, 2), activation_of(spec.activation))
        inputs, size = width, (-(-size[0] // 2), -(-size[1] // 2))
    dense = nn.Linear(inputs * size[0] * size[1], spec.trunk_width, bias=False)
    norm = nn.BatchNorm1d(spec.trunk_width)
    return layers.extend([nn.Flatten(), nn.Dropout(spec.dropout), dense, norm])
