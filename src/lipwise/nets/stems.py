"""Stems: from grey crops to a feature map for each frame, made with the frames round it.

A 3D convolution of one channel equals a 2D one over stacked frames, which runs much faster, so
that is how the thesis's stems are built.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, pad

from lipwise.frames import VIEW
from lipwise.nets.layers import activation_of, normed, space_conv
from lipwise.presets.settings import Architecture

_LRW_MEAN, _LRW_DEVIATION = 0.421 * 255, 0.165 * 255


class Stem(nn.Sequential):
    """`stack` prepares each frame's input channels; the module itself then convolves them."""

    reach: int  # frames seen on either side, at most
    channels: int  # of the output
    size: tuple[int, int]  # height and width of the output

    def stack(self, crops: Tensor, valid: Tensor | None) -> Tensor:
        """(batch, time, VIEW, VIEW) grey levels to (batch, time, channels, height, width).

        `valid` is (batch, time, 1, 1), and false on padding.
        """
        raise NotImplementedError


class FrameStem(Stem):
    """The thesis's 3D convolution."""

    def __init__(
        self, spec: Architecture, *, frames: int, kernel: int, channels: int, pool: bool
    ) -> None:
        conv = space_conv(frames, channels, kernel, 2)
        super().__init__(*normed(conv, activation_of(spec.activation)))
        if pool:
            self.append(nn.MaxPool2d(3, 2, 1))
        side = VIEW // (4 if pool else 2)
        self.ahead = 0 if spec.causal else frames // 2
        self.reach, self.channels, self.size = frames - 1 - self.ahead, channels, (side, side)

    def stack(self, crops: Tensor, valid: Tensor | None) -> Tensor:
        x = (crops.float() - _LRW_MEAN) / _LRW_DEVIATION
        x = pad(x if valid is None else x * valid, (0, 0, 0, 0, self.reach, self.ahead))
        time = crops.shape[1]
        return torch.stack([x[:, k : k + time] for k in range(self.reach + 1 + self.ahead)], 2)


class FoldedStem(Stem):
    """The mouth alone at half size, folded down its middle, with its change on either side in time.

    Folding halves the work, cancels light from one side, and makes a mirrored video read the same.
    Each frame is standardised by itself, so the exposure does not matter.
    """

    ROWS, COLUMNS = slice(22, 70), slice(16, 72)
    CHANGE_GAIN = 3  # brings the differences to the scale of the picture

    def __init__(self, spec: Architecture) -> None:
        super().__init__(*normed(space_conv(3, 16, 5, 2), activation_of(spec.activation)))
        self.causal = spec.causal
        self.reach, self.channels, self.size = 1 + spec.causal, 16, (12, 7)

    def stack(self, crops: Tensor, valid: Tensor | None) -> Tensor:
        left, right = avg_pool2d(crops[:, :, self.ROWS, self.COLUMNS].float(), 2).chunk(2, 3)
        x = left + right.flip(3)
        x = x - x.mean((2, 3), keepdim=True)
        x = x / ((x * x).mean((2, 3), keepdim=True).sqrt() + 1)
        change = (torch.cat([x, x[:, -1:]], 1) - torch.cat([x[:, :1], x], 1)) * self.CHANGE_GAIN
        if self.causal:
            earlier = torch.cat([change[:, :1], change[:, :-2]], 1)
            return torch.stack([x, earlier, change[:, :-1]], 2)
        ahead = change[:, 1:]
        if valid is not None:
            ahead = ahead * pad(valid[:, 1:], (0, 0, 0, 0, 0, 1))
        return torch.stack([x, change[:, :-1], ahead], 2)


STEMS: dict[str, Callable[[Architecture], Stem]] = {
    "a": partial(FrameStem, frames=5, kernel=7, channels=64, pool=True),
    "a24": partial(FrameStem, frames=5, kernel=7, channels=24, pool=True),
    "b": partial(FrameStem, frames=3, kernel=5, channels=32, pool=False),
    "folded": FoldedStem,
}
