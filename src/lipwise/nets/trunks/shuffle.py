"""ShuffleNetV2 (Ma et al., 2018), and a form of it for export that does not shuffle."""

from collections import Counter
from itertools import chain as joined

import torch
from torch import Tensor, nn
from torch.nn.functional import channel_shuffle

from lipwise.nets.layers import RELU, Chain, chain, normed, space_conv
from lipwise.nets.stems import Stem
from lipwise.nets.trunks.mobile import pooled_head
from lipwise.presets.settings import Architecture


def _branch(inputs: int, half: int, stride: int, *, expanding: bool = True) -> Chain:
    first = normed(space_conv(inputs, half), RELU) if expanding else Chain()
    middle = half if expanding else inputs
    depthwise = normed(space_conv(middle, middle, 3, stride, middle))
    return chain(first, depthwise, normed(space_conv(middle, half), RELU))


class Stage(nn.Module):
    """Two branches on the whole input; then units that each work on half the channels."""

    def __init__(self, inputs: int, width: int, units: int) -> None:
        super().__init__()
        self.half_width = half = width // 2
        self.entries = nn.ModuleList(_branch(inputs, half, 2, expanding=e) for e in (False, True))
        self.units = nn.ModuleList(_branch(half, half, 1) for _ in range(units - 1))
        self._takes: list[Counter[int]] = []  # once routed: channels from each earlier branch

    def forward(self, x: Tensor) -> Tensor:
        made = [entry(x) for entry in self.entries]
        if self._takes:
            return self._routed(made)
        x = channel_shuffle(torch.cat(made, 1), 2)
        for unit in self.units:
            kept, rest = x.chunk(2, 1)
            x = channel_shuffle(torch.cat([kept, unit(rest)], 1), 2)
        return x

    @torch.no_grad()
    def route(self) -> None:
        """Shuffles are slow in onnxruntime, and each unit's channels are known beforehand.

        They are the last that are left of each earlier branch. So a unit can take them as slices,
        with its first weights in that order, and one last layer restores the order of the rest.
        """
        half = self.half_width
        last = space_conv(2 * half, 2 * half)
        last.weight.copy_(torch.eye(2 * half)[:, :, None, None])
        self.units.append(Chain(last))
        channels = [(0, k) for k in range(half)]  # each as (its branch, its place there)
        for branch, unit in enumerate(self.units, 1):
            fresh = ((branch, k) for k in range(half))
            channels = list(joined(*zip(channels[:half], fresh, strict=True)))
            weight = unit.get_parameter("0.weight")
            taken = channels[-weight.shape[1] :]
            weight.copy_(weight[:, sorted(range(len(taken)), key=taken.__getitem__)])
            self._takes.append(Counter(source for source, _ in sorted(taken)))

    def _routed(self, made: list[Tensor]) -> Tensor:
        left = [self.half_width] * (len(self.units) + 1)
        for unit, takes in zip(self.units, self._takes, strict=True):
            slices = []
            for source, count in takes.items():
                left[source] -= count
                slices.append(made[source][:, left[source] : left[source] + count])
            made.append(unit(torch.cat(slices, 1)))
        return made[-1]


def shufflenet_v2(stem: Stem, spec: Architecture, widths: tuple[int, ...]) -> nn.Module:
    stages = map(Stage, (stem.channels, *widths), widths, (4, 8, 4))
    return nn.Sequential(*stages, *pooled_head(widths[-1], RELU, spec))
