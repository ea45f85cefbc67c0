"""Temporal networks: sequences of frame features to sequences that know their context."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from lipwise.nets.attention import ATTENTIONS, squeeze_excite
from lipwise.nets.layers import ACTIVATIONS, Activation, Mask, masked, normed, time_conv
from lipwise.presets import Architecture


class Stack(nn.Module):
    """Layers in turn, each of which is told of the padding."""

    def __init__(self, layers: list[nn.Module], width: int) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)
        self.width = width  # of the output

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        for layer in self.layers:
            x = layer(x, mask)
        return x


class _EachFrame(nn.Sequential):
    """Layers that do not look across time, and so need no mask."""

    def forward(self, x: Tensor, mask: Mask = None) -> Tensor:
        return super().forward(x)  # type: ignore[no-untyped-call]


class StarBlock(nn.Module):
    """Star-V (Panagos, 2025): a wide layer that gates itself, with attention on the skip path."""

    def __init__(self, spec: Architecture, dilation: int) -> None:
        super().__init__()
        width = spec.width
        depthwise = partial(time_conv, width, width, spec.kernel, dilation, width, bias=False)
        self.before = normed(depthwise())
        self.expand = time_conv(width, spec.expansion * width, bias=True)
        self.project = normed(time_conv(spec.expansion * width, width, bias=True))
        self.after = depthwise()
        self.skip = ATTENTIONS[spec.attention](width) if spec.attention else _EachFrame()
        self.dropout = nn.Dropout(spec.dropout)

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        wide = self.expand(self.before(masked(x, mask)))
        body = self.after(masked(self.project(nn.functional.relu6(wide) * wide), mask))
        return self.dropout(body + self.skip(x, mask))


class DenseLayer(nn.Module):
    """Two rounds of three kernel sizes, whose result is appended to the layer's input."""

    KERNELS = (3, 5, 7)
    GROWTH = 384

    def __init__(self, inputs: int, dilation: int, activation: Activation, dropout: float) -> None:
        super().__init__()

        def branches(width: int) -> nn.ModuleList:
            each = self.GROWTH // len(self.KERNELS)
            convs = (time_conv(width, each, k, dilation, bias=True) for k in self.KERNELS)
            return nn.ModuleList(normed(conv, activation) for conv in convs)

        self.gates = nn.ModuleList(squeeze_excite(inputs, 16, nn.SiLU) for _ in self.KERNELS)
        self.first, self.second = branches(inputs), branches(self.GROWTH)
        self.skip = time_conv(inputs, self.GROWTH, bias=True)
        self.dropout, self.activation = nn.Dropout(dropout), activation()

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        x = masked(x, mask)
        pairs = zip(self.gates, self.first, strict=True)
        y = masked(self.dropout(torch.cat([conv(gate(x, mask)) for gate, conv in pairs], 1)), mask)
        y = self.dropout(torch.cat([conv(y) for conv in self.second], 1))
        return torch.cat([x, self.activation(y + self.skip(x))], 1)


def _blocks(block: Callable[[Architecture, int], nn.Module], spec: Architecture) -> Stack:
    return Stack([block(spec, dilation) for dilation in spec.dilations], spec.width)


def _dense(spec: Architecture) -> Stack:
    """DC-TCN (Ma et al., 2021): four dense blocks, each with a layer for every dilation."""
    activation = ACTIVATIONS[spec.activation]
    layers: list[nn.Module] = []
    width = spec.width
    for block in range(4):
        entry = activation if block else partial(nn.PReLU, spec.width)
        layers.append(_EachFrame(*normed(time_conv(width, spec.width, bias=False), entry)))
        width = spec.width
        for dilation in spec.dilations:
            layers.append(DenseLayer(width, dilation, activation, spec.dropout))
            width += DenseLayer.GROWTH
    return Stack([*layers, _EachFrame(nn.BatchNorm2d(width))], width)


TEMPORALS: dict[str, Callable[[Architecture], Stack]] = {
    "star-v": partial(_blocks, StarBlock),
    "dc-tcn": _dense,
}
