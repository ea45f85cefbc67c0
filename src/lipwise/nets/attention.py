"""Gates on the channels of a sequence, driven by its mean over time."""

import math
from collections.abc import Callable

from torch import Tensor, nn

from lipwise.nets.layers import Activation, Mask, time_conv, time_mean


class Gate(nn.Module):
    """x * sigmoid(score(mean of x over time))."""

    def __init__(self, score: nn.Module) -> None:
        super().__init__()
        self.score = score

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        return x * self.score(time_mean(x, mask)).sigmoid()


class _AcrossChannels(nn.Module):
    def __init__(self, kernel: int) -> None:
        super().__init__()
        self.filter = time_conv(1, 1, kernel, bias=False)

    def forward(self, means: Tensor) -> Tensor:
        return self.filter(means.transpose(1, 3)).transpose(1, 3)


def squeeze_excite(channels: int, reduction: int, activation: Activation) -> Gate:
    """Hu et al., 2018."""
    hidden = channels // reduction
    down, up = time_conv(channels, hidden, bias=False), time_conv(hidden, channels, bias=False)
    return Gate(nn.Sequential(down, activation(), up))


def efficient_channel(channels: int) -> Gate:
    """ECA (Wang et al., 2020): one short filter that slides along the channels."""
    return Gate(_AcrossChannels(int((math.log2(channels) + 1) / 2) | 1))


ATTENTIONS: dict[str, Callable[[int], Gate]] = {"eca": efficient_channel}
