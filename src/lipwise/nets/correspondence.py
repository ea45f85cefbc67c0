"""Correspondence autoencoders, which rebuild another saying of a word from the one they are given.

An encoder takes (count, time, width) frames of length 1 and gives a code in parts: one for each
frame, or a few for each word. Where it is residual, it starts as the code that needs no learning.
"""

from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from lipwise.presets.correspondence import Variant

POINTS = 10  # parts in the residual code of a word


def _layers(widths: tuple[int, ...], activation: type[nn.Module]) -> nn.Sequential:
    """The last is linear."""
    layers = [layer for sizes in pairwise(widths) for layer in (nn.Linear(*sizes), activation())]
    return nn.Sequential(*layers[:-1])


def _silenced(layer: nn.Module) -> nn.Module:
    for weight in layer.parameters():
        nn.init.zeros_(weight)
    return layer


def downsampled(frames: Tensor, lengths: Tensor) -> Tensor:
    """The means of equal slices of each word, as `explore.embedding.Downsampling` takes them."""
    edges = torch.linspace(0, 1, POINTS + 1)[:, None] * lengths[:, None, None]
    covered = (edges - torch.arange(frames.shape[1])).clamp(0, 1)
    return (covered[:, 1:] - covered[:, :-1]) @ frames * (POINTS / lengths[:, None, None])


class FrameEncoder(nn.Module):
    def __init__(self, width: int, variant: Variant) -> None:
        super().__init__()
        self.size, self.gain = variant.size or width, width**0.5
        widths = (width, *variant.encoder, self.size)
        self.layers = _layers(widths, nn.Tanh if variant.size else nn.GELU)
        self.direct = None if variant.size else _silenced(nn.Linear(width, width, bias=False))
        if self.direct:
            _silenced(self.layers[-1])

    def forward(self, frames: Tensor, lengths: Tensor | None = None) -> Tensor:
        frames = frames * self.gain
        code = self.layers(frames)
        return frames + self.direct(frames) + code if self.direct else code.tanh()


class FrameDecoder(nn.Module):
    def __init__(self, size: int, width: int, variant: Variant) -> None:
        super().__init__()
        self.layers = _layers((size, *variant.decoder, width), nn.Tanh)

    def forward(self, code: Tensor, time: int) -> Tensor:
        return self.layers(code)


class WordEncoder(nn.Module):
    def __init__(self, width: int, variant: Variant) -> None:
        super().__init__()
        hidden, self.gain = variant.encoder[0], width**0.5
        self.size = variant.size or POINTS * width
        self.gru = nn.GRU(width, hidden, len(variant.encoder), batch_first=True)
        self.out = nn.Linear(hidden, variant.size or width)
        self.direct = None if variant.size else _silenced(nn.Linear(width, width, bias=False))
        if self.direct:
            _silenced(self.out)

    def forward(self, frames: Tensor, lengths: Tensor | None = None) -> Tensor:
        """What follows a word's `lengths` frames has no effect."""
        if lengths is None:
            lengths = torch.ones_like(frames[:, :, 0]).sum(1)
        frames = frames * self.gain
        states = self.gru(frames)[0]
        if self.direct:
            slices = downsampled(frames, lengths)
            return slices + self.direct(slices) + self.out(downsampled(states, lengths))
        last = torch.arange(frames.shape[1]) == lengths[:, None, None] - 1
        return self.out(last.float() @ states)


class WordDecoder(nn.Module):
    def __init__(self, size: int, width: int, variant: Variant) -> None:
        super().__init__()
        hidden = variant.decoder[0]
        self.narrow = nn.Identity() if variant.size else nn.Linear(size, hidden)
        self.gru = nn.GRU(variant.size or hidden, hidden, len(variant.decoder), batch_first=True)
        self.out = nn.Linear(hidden, width)

    def forward(self, code: Tensor, time: int) -> Tensor:
        return self.out(self.gru(self.narrow(code.flatten(1))[:, None].expand(-1, time, -1))[0])


class Autoencoder(nn.Module):
    def __init__(self, width: int, variant: Variant) -> None:
        super().__init__()
        self.recurrent, self.residual = variant.form == "recurrent", not variant.size
        self.encoder = (WordEncoder if self.recurrent else FrameEncoder)(width, variant)
        decoder = WordDecoder if self.recurrent else FrameDecoder
        self.decoder = decoder(self.encoder.size, width, variant)

    def rebuilt(self, code: Tensor, time: int) -> Tensor:
        """(count, time, width) frames of length about 1."""
        if self.residual:
            code = normalize(code, dim=2) * self.encoder.gain
        return self.decoder(code, time) / self.encoder.gain

    def front(self) -> nn.Module:
        """What is kept: frames to frames, or words to one vector each."""
        return nn.Sequential(self.encoder, nn.Flatten()) if self.recurrent else self.encoder
