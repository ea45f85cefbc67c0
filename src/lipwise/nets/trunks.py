"""Trunks: a 2D network that turns each frame's feature map into one vector."""

from collections.abc import Callable
from typing import NamedTuple

from torch import nn

from lipwise.nets.layers import ACTIVATIONS, Residual, normed, space_conv
from lipwise.nets.stems import Stem
from lipwise.presets import Architecture


def _resnet18(spec: Architecture, stem: Stem) -> nn.Sequential:
    activation = ACTIVATIONS[spec.activation]
    blocks, inputs = [], stem.channels
    for stage, width in enumerate((64, 128, 256, spec.width)):
        for stride in (2 if stage else 1, 1):
            body = normed(space_conv(inputs, width, 3, stride), activation)
            body += normed(space_conv(width, width, 3))
            reshapes = stride > 1 or inputs != width
            skip = normed(space_conv(inputs, width, 1, stride)) if reshapes else None
            blocks.append(Residual(body, skip, activation))
            inputs = width
    return nn.Sequential(*blocks, nn.AdaptiveAvgPool2d(1), nn.Flatten())


class _Bottleneck(NamedTuple):
    first: int  # kernel of the depthwise convolution before the expansion; 0 for none
    middle: int  # and of the one after it, which carries the stride
    expanded: int
    outputs: int
    stride: int = 1
    expansion: int = 1  # kernel of the expanding convolution; 3 in a fused block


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


def _mobilenet_v4_s(spec: Architecture, stem: Stem) -> nn.Sequential:
    """The thesis's own port, which is not the usual MobileNetV4-S."""
    activation = ACTIVATIONS[spec.activation]
    blocks: list[nn.Module] = []
    inputs = stem.channels
    for row in _MOBILENET_V4_S:
        body, wide = nn.Sequential(), row.expanded
        if row.first:
            body += normed(space_conv(inputs, inputs, row.first, groups=inputs))
        body += normed(space_conv(inputs, wide, row.expansion), activation)
        if row.middle:
            body += normed(space_conv(wide, wide, row.middle, row.stride, wide), activation)
        body += normed(space_conv(wide, row.outputs))
        blocks.append(Residual(body) if row.stride == 1 and inputs == row.outputs else body)
        inputs = row.outputs
    head = normed(space_conv(inputs, spec.width), activation)
    return nn.Sequential(*blocks, head, nn.AdaptiveAvgPool2d(1), nn.Flatten())


def _lean(spec: Architecture, stem: Stem) -> nn.Sequential:
    """Two strided convolutions, then a dense layer in place of a mean: place matters in a mouth."""
    activation = ACTIVATIONS[spec.activation]
    layers, inputs, size = nn.Sequential(), stem.channels, stem.size
    for width in (32, 64):
        layers += normed(space_conv(inputs, width, 3, 2), activation)
        inputs, size = width, (-(-size[0] // 2), -(-size[1] // 2))
    dense = nn.Linear(inputs * size[0] * size[1], spec.width, bias=False)
    return layers.extend(
        [nn.Flatten(), nn.Dropout(spec.dropout), dense, nn.BatchNorm1d(spec.width)]
    )


TRUNKS: dict[str, Callable[[Architecture, Stem], nn.Sequential]] = {
    "lean": _lean,
    "mobilenetv4-s": _mobilenet_v4_s,
    "resnet18": _resnet18,
}
