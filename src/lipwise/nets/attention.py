"""Attention over the channels of a sequence, driven by all its frames or by those so far."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from lipwise.errors import UsageError
from lipwise.nets.layers import (
    RELU,
    Activation,
    Mask,
    Timed,
    chain,
    normed,
    run,
    time_conv,
    time_mean,
    time_sum,
)
from lipwise.presets.settings import Architecture, named

_LOWEST = -1e4
_GATES: dict[str, Callable[[], nn.Module]] = {
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
    "relu": nn.ReLU,
    "softmax": partial(nn.Softmax, 1),
    "linear": nn.Identity,
}


class Attention(Timed):
    def __init__(self, spec: Architecture) -> None:
        super().__init__()
        self.causal = spec.causal


class Gate(Attention):
    """scale * x * sigmoid(score(mean of x over time))."""

    def __init__(self, score: nn.Module, spec: Architecture, scale: float = 1) -> None:
        super().__init__(spec)
        self.score, self.scale = score, scale

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        gate = self.score(time_mean(x, mask, self.causal)).sigmoid()
        return x * (gate if self.scale == 1 else gate * self.scale)


class _AcrossChannels(nn.Module):
    def __init__(self, kernel: int) -> None:
        super().__init__()
        self.filter = time_conv(1, 1, kernel)

    def forward(self, means: Tensor) -> Tensor:
        return self.filter(means.permute(0, 2, 3, 1)).permute(0, 3, 1, 2)


def _hidden(channels: int, reduction: int, spec: Architecture) -> int:
    """Rounded down to suit hypercomplex layers, as in the thesis."""
    n = spec.factors("attention")
    if hidden := channels // reduction // n * n:
        return hidden
    lower = "reduction or hypercomplex" if n > 1 else "reduction"
    raise UsageError(f"attention on {channels} channels would have no hidden unit; lower {lower}")


def _perceptron(channels: int, hidden: int, activation: Activation) -> nn.Sequential:
    down, up = time_conv(channels, hidden), time_conv(hidden, channels)
    return nn.Sequential(down, activation(hidden), up)


def squeeze_excite(
    channels: int, spec: Architecture, reduction: int = 0, activation: Activation = RELU
) -> Gate:
    """SE (Hu et al., 2018)."""
    hidden = _hidden(channels, reduction or spec.reduction or 8, spec)
    return Gate(_perceptron(channels, hidden, activation), spec)


def _efficient_channel(channels: int, spec: Architecture) -> Gate:
    """ECA (Wang et al., 2020): one short filter that slides along the channels."""
    kernel = spec.attention_kernel or int((math.log2(channels) + 1) / 2) | 1
    return Gate(_AcrossChannels(kernel), spec)


def _skip_squeeze_excite(channels: int, spec: Architecture) -> Gate:
    """SSE (Goyal et al., 2022)."""
    return Gate(time_conv(channels, channels, bias=True), spec, spec.scale)


class _BlockAttention(Attention):
    """CBAM (Woo et al., 2018): a gate on the channels, then one on time."""

    def __init__(self, channels: int, spec: Architecture) -> None:
        super().__init__(spec)
        self.score = _perceptron(channels, _hidden(channels, spec.reduction or 16, spec), RELU)
        self.timing = time_conv(2, 1, spec.attention_kernel or 7, causal=spec.causal)

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        scores = self.score(time_mean(x, mask, self.causal)) + self.score(self._peak(x, mask))
        x = x * scores.sigmoid()
        both = torch.cat([x.mean(1, keepdim=True), x.amax(1, keepdim=True)], 1)
        return x * run(self.timing, both, mask).sigmoid()

    def _peak(self, x: Tensor, mask: Mask) -> Tensor:
        if not self.causal:
            return (x if mask is None else x.masked_fill(mask == 0, _LOWEST)).amax(3, keepdim=True)
        # ONNX has no running maximum. Ten doublings cover 1,024 frames, more than any utterance.
        for shift in (2**k for k in range(10)):
            x = torch.maximum(x, pad(x, (shift, 0), value=_LOWEST)[..., :-shift])
        return x


class _ChannelTransformation(Attention):
    """GCT (Yang et al., 2020), by the L1 or the L2 norm."""

    EPSILON = 1e-5

    def __init__(self, channels: int, spec: Architecture, order: int = 2) -> None:
        super().__init__(spec)
        self.order = order
        self.alpha, self.gamma, self.beta = (
            nn.Parameter(torch.full((channels, 1, 1), start)) for start in (1.0, 0.0, 0.0)
        )

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        if self.order == 1:
            sizes = self.alpha * time_sum(x.abs().float(), mask, self.causal)
            usual = sizes.abs().mean(1, keepdim=True) + self.EPSILON
        else:
            squares = time_sum(x.float().square(), mask, self.causal)
            sizes = self.alpha * (squares + self.EPSILON).sqrt()
            usual = (sizes.square().mean(1, keepdim=True) + self.EPSILON).sqrt()
        return x * (1 + torch.tanh(self.gamma * sizes / usual + self.beta))


class _ShiftAndBalance(Attention):
    """SBA (Luo et al., 2021), which adds where the others multiply."""

    def __init__(self, channels: int, spec: Architecture) -> None:
        super().__init__(spec)
        hidden = _hidden(channels, spec.reduction or 2, spec)
        self.shift = chain(
            normed(time_conv(channels, hidden, bias=True), RELU),
            normed(time_conv(hidden, channels, bias=True)),
            named("gate", spec.gate, _GATES)(),
        )
        self.balance = nn.Parameter(torch.full((channels, 1, 1), 0.1))

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        return x + self.balance * self.shift(time_mean(x, mask, self.causal))


ATTENTIONS: dict[str, Callable[[int, Architecture], nn.Module]] = {
    "se": squeeze_excite,
    "cbam": _BlockAttention,
    "gct": _ChannelTransformation,
    "gct-l1": partial(_ChannelTransformation, order=1),
    "sse": _skip_squeeze_excite,
    "sba": _ShiftAndBalance,
    "eca": _efficient_channel,
}
