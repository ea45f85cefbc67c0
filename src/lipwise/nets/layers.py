"""Small pieces that the other modules share.

Sequences are (batch, channels, 1, time): pictures one pixel high, because PyTorch and onnxruntime
both have their fast convolutions in two dimensions. A mask is (batch, 1, 1, frames), 1 on real
frames and 0 on padding, or None where nothing is padded. Sound has many steps to a frame.
"""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn
from torch.nn.functional import adaptive_avg_pool2d, pad

from lipwise.errors import UsageError
from lipwise.presets.settings import named

Activation = Callable[[int], nn.Module]  # given the number of channels
Mask = Tensor | None


def fixed(kind: Callable[[], nn.Module]) -> Activation:
    """An activation that has no weights."""
    return lambda channels: kind()


RELU, RELU6, SWISH, GELU = map(fixed, (nn.ReLU, nn.ReLU6, nn.SiLU, nn.GELU))
ACTIVATIONS = {"relu": RELU, "relu6": RELU6, "swish": SWISH, "gelu": GELU, "prelu": nn.PReLU}


def activation_of(name: str) -> Activation:
    return named("activation", name, ACTIVATIONS)


def divided(what: str, whole: int, parts: int) -> int:
    if whole % parts or whole < parts:
        raise UsageError(f"{what} is {whole}, which {parts} does not divide; choose a multiple")
    return whole // parts


def masked(x: Tensor, mask: Mask) -> Tensor:
    """Zero the padding, so that a convolution over time sees what it would at a clip's end."""
    if mask is None:
        return x
    steps = x.shape[3] // mask.shape[3]
    return x * (mask.repeat_interleave(steps, 3) if steps > 1 else mask).to(x.dtype)


def time_sum(x: Tensor, mask: Mask, causal: bool) -> Tensor:
    """Over real frames, (batch, channels, 1, 1); if `causal`, over those so far, at each frame."""
    return x.cumsum(3) if causal else masked(x, mask).sum(3, keepdim=True)


def time_mean(x: Tensor, mask: Mask, causal: bool) -> Tensor:
    """As `time_sum`."""
    if mask is None and not causal:
        return adaptive_avg_pool2d(x, 1)
    return time_sum(x, mask, causal) / time_sum(torch.ones_like(x[:, :1]).float(), mask, causal)


class Timed(nn.Module):
    """A module that is told of the padding: `forward(x, mask)`."""


def run(layer: nn.Module, x: Tensor, mask: Mask) -> Tensor:
    """Apply any layer so that the padding cannot reach the real frames."""
    if isinstance(layer, Timed):
        return layer(x, mask)
    looks_round = isinstance(layer, nn.Conv2d) and layer.kernel_size[1] > 1
    return layer(masked(x, mask) if looks_round else x)


class Chain(nn.Sequential, Timed):
    """Layers in turn."""

    def forward(self, x: Tensor, mask: Mask = None) -> Tensor:
        for layer in self:
            x = run(layer, x, mask)
        return x


def chain(*parts: nn.Module) -> Chain:
    """One flat chain of layers and of other chains."""
    return Chain(*(each for part in parts for each in (part if type(part) is Chain else [part])))


class Branches(nn.ModuleList, Timed):
    """Layers side by side, with their outputs joined."""

    def forward(self, x: Tensor, mask: Mask = None) -> Tensor:
        return torch.cat([run(branch, x, mask) for branch in self], 1)


class Split(Timed):
    """Each layer on its own share of the channels."""

    def __init__(self, shares: Iterable[int], *layers: nn.Module) -> None:
        super().__init__()
        self.shares, self.layers = list(shares), nn.ModuleList(layers)

    def forward(self, x: Tensor, mask: Mask = None) -> Tensor:
        pairs = zip(self.layers, torch.split(x, self.shares, 1), strict=True)
        return torch.cat([run(layer, share, mask) for layer, share in pairs], 1)


class Residual(Timed):
    """activation(body(x) + skip(x))."""

    def __init__(
        self, body: nn.Module, skip: nn.Module | None = None, activation: nn.Module | None = None
    ) -> None:
        super().__init__()
        self.body, self.skip = body, skip or nn.Identity()
        self.activation = activation or nn.Identity()

    def forward(self, x: Tensor, mask: Mask = None) -> Tensor:
        return self.activation(run(self.body, x, mask) + run(self.skip, x, mask))


class Product(Timed):
    """first(x) * second(x)."""

    def __init__(self, first: nn.Module, second: nn.Module | None = None) -> None:
        super().__init__()
        self.first, self.second = first, second or nn.Identity()

    def forward(self, x: Tensor, mask: Mask = None) -> Tensor:
        return run(self.first, x, mask) * run(self.second, x, mask)


class Shuffle(nn.Module):
    """Deals the two halves of the channels together like cards."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.channels = channels

    def forward(self, x: Tensor) -> Tensor:
        last = x.permute(0, 2, 3, 1)  # where the fast kernels keep the channels
        dealt = last.reshape(-1, 2, self.channels // 2).transpose(1, 2)
        return dealt.reshape(last.shape).permute(0, 3, 1, 2)


class Ghost(Timed):
    """Han et al., 2020: a few real channels, and the rest made from them cheaply.

    `cheap` is depthwise over `copies` of them, which runs far faster than a grouped convolution.
    """

    def __init__(self, primary: nn.Module, cheap: nn.Module, copies: int = 1) -> None:
        super().__init__()
        self.primary, self.cheap, self.copies = primary, cheap, copies

    def forward(self, x: Tensor, mask: Mask = None) -> Tensor:
        x = run(self.primary, x, mask)
        return torch.cat([x, run(self.cheap, torch.cat([x] * self.copies, 1), mask)], 1)


def normed(conv: nn.Conv2d, activation: Activation | None = None) -> Chain:
    """A convolution, its batch norm and perhaps an activation."""
    after = [activation(conv.out_channels)] if activation else []
    return Chain(conv, nn.BatchNorm2d(conv.out_channels), *after)


def space_conv(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1, bias: bool = False
) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=bias)


class _Backward(nn.Conv2d):
    """Has all its padding before the start."""

    def forward(self, input: Tensor) -> Tensor:
        reach = (self.kernel_size[1] - 1) * self.dilation[1]
        return super().forward(pad(input, (reach, 0)))


def time_conv(
    inputs: int,
    outputs: int,
    kernel: int = 1,
    dilation: int = 1,
    groups: int = 1,
    *,
    bias: bool = False,
    causal: bool = False,
    stride: int = 1,
) -> nn.Conv2d:
    """Divides the length by its stride. It looks as far ahead as back, unless it is `causal`."""
    if kernel % 2 == 0 and stride == 1:
        raise UsageError(f"a temporal kernel is {kernel}; choose an odd number")
    backward = causal and kernel > 1
    padding = (0, 0 if backward else ((kernel - 1) * dilation - stride + 2) // 2)
    kind = _Backward if backward else nn.Conv2d
    # On one row any first stride is the same, but with unequal ones oneDNN overruns its memory
    # when it trains a pointwise layer of under 16 channels.
    strides = (stride if kernel == 1 and inputs < 16 else 1, stride)
    return kind(inputs, outputs, (1, kernel), strides, padding, (1, dilation), groups, bias)
