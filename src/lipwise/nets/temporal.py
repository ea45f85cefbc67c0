"""Temporal networks: sequences of frame features to sequences that know their context."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

from lipwise.errors import UsageError
from lipwise.nets.attention import squeeze_excite
from lipwise.nets.blocks import BODIES, Block, Body, Branch, Site, full_branch, ghost_branch, scales
from lipwise.nets.layers import SWISH, Mask, Timed, activation_of, normed, run, time_conv
from lipwise.presets.settings import Architecture

_DOUBLINGS = 8  # of the dilation, after which it starts again from 1


class Stack(Timed):
    def __init__(self, layers: list[nn.Module]) -> None:
        super().__init__()
        self.layers = nn.ModuleList(layers)

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        for layer in self.layers:
            x = run(layer, x, mask)
        return x


class DenseLayer(Timed):
    """Two rounds of several kernel sizes, whose result is appended to the layer's input."""

    def __init__(self, site: Site, branch: Branch, growth: int) -> None:
        super().__init__()
        first = scales(site, branch, site.inputs, growth)
        self.gates = nn.ModuleList(squeeze_excite(site.inputs, site.spec, 16, SWISH) for _ in first)
        self.first, self.second = first, scales(site, branch, growth, growth)
        self.skip = time_conv(site.inputs, growth, bias=True)
        self.dropout, self.activation = site.dropout(), site.activation(growth)

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        pairs = zip(self.gates, self.first, strict=True)
        y = self.dropout(torch.cat([branch(gate(x, mask), mask) for gate, branch in pairs], 1))
        y = self.dropout(self.second(y, mask))
        return torch.cat([x, self.activation(y + self.skip(x))], 1)


class Recurrent(Timed):
    """Reads in both directions, unless it is causal."""

    def __init__(self, kind: Callable[..., nn.Module], inputs: int, spec: Architecture) -> None:
        super().__init__()
        _without_attention(spec)
        if spec.factors("temporal") > 1:
            raise UsageError(f"{spec.temporal} has no hypercomplex form; change hypercomplex_parts")
        depth = spec.depth or 2
        dropout = spec.dropout * (depth > 1)
        self.cells = kind(inputs, spec.width, depth, dropout=dropout, bidirectional=not spec.causal)

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        steps = x[:, :, 0].permute(2, 0, 1)
        if mask is None:
            states, _ = self.cells(steps)
        else:
            lengths = mask.flatten(1).count_nonzero(1).cpu()
            packed = pack_padded_sequence(steps, lengths, enforce_sorted=False)
            states, _ = pad_packed_sequence(self.cells(packed)[0], total_length=len(steps))
        return states.permute(1, 2, 0)[:, :, None]


def _without_attention(spec: Architecture) -> None:
    if spec.attention:
        raise UsageError(f"{spec.temporal} has no place for attention; set attention=none")


def _dilations(spec: Architecture) -> tuple[int, ...]:
    if not spec.dilations:
        raise UsageError("dilations is empty; give one for each block, such as 1,2,4,8")
    return spec.dilations


def _blocks(body: Callable[[Site], Body], inputs: int, spec: Architecture) -> Stack:
    dilations = [2 ** (k % _DOUBLINGS) for k in range(spec.depth)] or _dilations(spec)
    sites = (Site(spec, spec.width if k else inputs, each) for k, each in enumerate(dilations))
    return Stack([Block(site, body) for site in sites])


def _dense(branch: Branch, inputs: int, spec: Architecture) -> Stack:
    """DC-TCN (Ma et al., 2021): dense blocks, each with a layer for every dilation."""
    _without_attention(spec)
    layers: list[nn.Module] = []
    growth = spec.width // 4 * len(spec.kernels or (3, 5, 7))
    for block in range(spec.depth or 4):
        entry = activation_of(spec.activation if block else "prelu")
        layers.append(normed(time_conv(inputs, spec.width), entry))
        inputs = spec.width
        for dilation in _dilations(spec):
            layers.append(DenseLayer(Site(spec, inputs, dilation), branch, growth))
            inputs += growth
    return Stack([*layers, nn.Sequential(nn.BatchNorm2d(inputs))])


TEMPORALS: dict[str, Callable[[int, Architecture], nn.Module]] = {
    **{name: partial(_blocks, body) for name, body in BODIES.items()},
    "dc-tcn": partial(_dense, full_branch),
    "ghost-dc-tcn": partial(_dense, ghost_branch),
    "bgru": partial(Recurrent, nn.GRU),
    "blstm": partial(Recurrent, nn.LSTM),
}
