"""Small pieces that the other modules share.

Sequences are (batch, channels, 1, time): pictures one pixel high, because PyTorch and onnxruntime
both have their fast convolutions in two dimensions. A mask is (batch, 1, 1, time), 1 on real
frames and 0 on padding, or None where nothing is padded.
"""

from collections.abc import Callable

from torch import Tensor, nn

Activation = Callable[[], nn.Module]
Mask = Tensor | None

ACTIVATIONS: dict[str, Activation] = {"relu": nn.ReLU, "swish": nn.SiLU}


def masked(x: Tensor, mask: Mask) -> Tensor:
    """Zero the padding, so that a convolution over time sees what it would at a clip's end."""
    return x if mask is None else x * mask


def time_mean(x: Tensor, mask: Mask) -> Tensor:
    """The mean over real frames, (batch, channels, 1, 1)."""
    if mask is None:
        return nn.functional.adaptive_avg_pool2d(x, 1)
    return (x * mask).sum(3, keepdim=True) / mask.sum(3, keepdim=True)


def normed(conv: nn.Conv2d, activation: Activation | None = None) -> nn.Sequential:
    """A convolution, its batch norm and perhaps an activation."""
    layers = nn.Sequential(conv, nn.BatchNorm2d(conv.out_channels))
    return layers.append(activation()) if activation else layers


def space_conv(
    inputs: int, outputs: int, kernel: int = 1, stride: int = 1, groups: int = 1
) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)


def time_conv(
    inputs: int, outputs: int, kernel: int = 1, dilation: int = 1, groups: int = 1, *, bias: bool
) -> nn.Conv2d:
    """Keeps the length, and looks as far ahead as back."""
    padding = (0, kernel // 2 * dilation)
    return nn.Conv2d(inputs, outputs, (1, kernel), 1, padding, (1, dilation), groups, bias)


class Residual(nn.Module):
    """activation(body(x) + skip(x)), for the blocks of a trunk."""

    def __init__(
        self, body: nn.Module, skip: nn.Module | None = None, activation: Activation = nn.Identity
    ) -> None:
        super().__init__()
        self.body, self.skip, self.activation = body, skip or nn.Identity(), activation()

    def forward(self, x: Tensor) -> Tensor:
        return self.activation(self.body(x) + self.skip(x))
