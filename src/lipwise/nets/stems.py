"""Stems: from grey crops to a feature map for each frame, made with the frames round it.

A 3D convolution of one channel equals a 2D one over stacked frames, which runs much faster, so
that is how the thesis's stems are built.
"""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, pad

from lipwise.errors import UsageError
from lipwise.frames import VIEW
from lipwise.nets.layers import activation_of, normed, space_conv
from lipwise.nets.roughening import BELOW, BREADTH, HEIGHT, blurring, other_faces
from lipwise.presets.settings import Architecture

_LRW_MEAN, _LRW_DEVIATION = 0.421 * 255, 0.165 * 255
_LIGHT = blurring(HEIGHT, 3), blurring(BREADTH, 3).T.contiguous()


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

    def __init__(self, spec: Architecture) -> None:
        super().__init__(*normed(space_conv(3, 16, 5, 2), activation_of(spec.activation)))
        self.causal = spec.causal
        self.reach, self.channels, self.size = 1 + spec.causal, 16, (12, 7)

    def stack(self, crops: Tensor, valid: Tensor | None) -> Tensor:
        x = folded(avg_pool2d(crops[:, :, self.ROWS, self.COLUMNS].float(), 2), 1)
        before, ahead = changes(x, valid)
        if self.causal:
            return torch.stack([x, torch.cat([before[:, :1], before[:, :-1]], 1), before], 2)
        return torch.stack([x, before, ahead], 2)


class EvenedStem(Stem):
    """A folded mouth in which little is left of whose it is, or of how it is lit.

    Each pixel is divided by the light round it, and loses most of its mean over the nearest second.
    In training, `roughness` first turns the face into another.
    """

    MEAN_REACH = 11  # frames

    def __init__(self, spec: Architecture) -> None:
        if spec.causal:
            raise UsageError("the evened stem looks ahead; for a causal network, set stem=folded")
        super().__init__(*normed(space_conv(3, 16, 5, 2), activation_of(spec.activation)))
        self.roughness = spec.roughness
        self.reach, self.channels, self.size = self.MEAN_REACH, 16, (HEIGHT // 2, BREADTH // 4)

    def stack(self, crops: Tensor, valid: Tensor | None) -> Tensor:
        with torch.autocast("cpu" if crops.is_meta else crops.device.type, enabled=False):
            if self.training and self.roughness:
                mouths = other_faces(_halved(crops), self.roughness)
            else:
                mouths = halved_mouths(crops)
            x = evened(mouths)
            before, ahead = changes(x, valid)
            return torch.stack([less_local_mean(x, self.MEAN_REACH, valid), before, ahead], 2)


def _halved(crops: Tensor) -> Tensor:
    """Reading two pixels as one number is five times as fast as pooling."""
    pairs = crops.contiguous().view(torch.int16)
    sums = (pairs & 255) + (pairs >> 8 & 255)
    return (sums[:, :, ::2] + sums[:, :, 1::2]) / 4


def halved_mouths(crops: Tensor) -> Tensor:
    """(batch, time, VIEW, VIEW) to (batch, time, HEIGHT, BREADTH)."""
    top, left = VIEW // 2 - HEIGHT + 2 * BELOW, VIEW // 2 - BREADTH
    return avg_pool2d(crops[:, :, top : top + 2 * HEIGHT, left : left + 2 * BREADTH].float(), 2)


def evened(mouths: Tensor) -> Tensor:
    light = _LIGHT[0].to(mouths.device) @ mouths @ _LIGHT[1].to(mouths.device)
    return folded(mouths / (light + 4), 0.01)


def folded(mouths: Tensor, least_contrast: float) -> Tensor:
    """Down the middle, with each frame standardised by itself."""
    left, right = mouths.chunk(2, 3)
    x = left + right.flip(3)
    x = x - x.mean((2, 3), keepdim=True)
    return x / ((x * x).mean((2, 3), keepdim=True).sqrt() + least_contrast)


def changes(x: Tensor, valid: Tensor | None) -> tuple[Tensor, Tensor]:
    """Since the frame before and until the next, on the scale of the picture."""
    change = (torch.cat([x, x[:, -1:]], 1) - torch.cat([x[:, :1], x], 1)) * 3
    ahead = change[:, 1:]
    return change[:, :-1], ahead if valid is None else ahead * pad(valid[:, 1:], (0, 0, 0, 0, 0, 1))


def less_local_mean(x: Tensor, reach: int, valid: Tensor | None) -> Tensor:
    def nearby(values: Tensor) -> Tensor:
        steps = torch.arange(values.shape[1], device=values.device)
        band = ((steps[:, None] - steps).abs() <= reach).to(values.dtype)
        return (band @ values.flatten(2)).reshape(values.shape)

    there = torch.ones_like(x[:, :, :1, :1]) if valid is None else valid.to(x.dtype)
    return 1.5 * (x - 0.8 * nearby(x * there) / nearby(there).clamp(min=1))


STEMS: dict[str, Callable[[Architecture], Stem]] = {
    "a": partial(FrameStem, frames=5, kernel=7, channels=64, pool=True),
    "a24": partial(FrameStem, frames=5, kernel=7, channels=24, pool=True),
    "b": partial(FrameStem, frames=3, kernel=5, channels=32, pool=False),
    "folded": FoldedStem,
    "evened": EvenedStem,
}
