"""The front of the voice encoder, and the plain features for words and for speakers.

All take (clip, time, BANDS) log-mel frames of 10 ms, and give one frame for every two.
"""

import math

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool1d, max_pool1d, normalize

from lipwise.nets.layers import RELU, normed, space_conv
from lipwise.sound.spectrum import cosine_basis, lifter
from lipwise.streams.senses import LOG_MEL
from recipes.encoder import slope
from recipes.fitting import Plan

BANDS = LOG_MEL.bands
STRIDE = 2
PEAK_REACH = 30  # frames


def levelled(mel: Tensor, depth: float) -> Tensor:
    """From the peak nearby, so that gain has no effect, down to a soft floor `depth` below."""
    peak = max_pool1d(mel.amax(2)[:, None], 2 * PEAK_REACH + 1, 1, PEAK_REACH).transpose(1, 2)
    return torch.log(torch.exp(mel - peak) + math.exp(-depth))


class VoiceFront(nn.Module):
    REACH = PEAK_REACH + 4

    def __init__(self, plan: Plan) -> None:
        super().__init__()
        narrowing = nn.Conv2d(12, 24, 3, (1, 2), 1, bias=False)
        self.convolutions = nn.Sequential(
            normed(space_conv(1, 12, 5, STRIDE), RELU), normed(narrowing, RELU)
        )
        self.gather = nn.Sequential(
            nn.Linear(24 * BANDS // 4, plan.width, bias=False), nn.BatchNorm1d(plan.width)
        )

    def forward(self, mel: Tensor) -> Tensor:
        x = self.convolutions(levelled(mel, 12)[:, None] / 4 + 1.5).permute(0, 2, 3, 1)
        return self.gather(x.flatten(2).flatten(0, 1)).reshape(x.shape[0], x.shape[1], -1)


class Cepstra(nn.Module):
    """Plain MFCCs under 4 kHz and their slope. They keep what training on English phones drops."""

    _BANDS, _COUNT = 30, 13
    _RADIUS = 70  # of the sphere that they are laid on, so that cosines follow their distances

    def __init__(self) -> None:
        super().__init__()
        lifted = cosine_basis(self._BANDS, self._COUNT) * lifter(self._COUNT) / self._RADIUS
        self.cosines = torch.from_numpy(lifted[:, 1:].copy())

    def forward(self, mel: Tensor) -> Tensor:
        cepstra = levelled(mel, 20)[:, :, : self._BANDS] @ self.cosines
        x = avg_pool1d(cepstra.transpose(1, 2), 3, STRIDE, 1, False, False).transpose(1, 2)
        return normalize(torch.cat([x, slope(x) / 2, torch.ones_like(x[:, :, :1])], 2), dim=2)


class Timbre(nn.Module):
    """Fine cepstra beside their local mean. The trained front learns to ignore who speaks."""

    _MEAN_REACH = 5
    REACH = PEAK_REACH + STRIDE * (_MEAN_REACH + 1)

    def __init__(self) -> None:
        super().__init__()
        lifted = cosine_basis(BANDS, BANDS) * np.arange(BANDS, dtype=np.float32) ** 0.65
        self.cosines = torch.from_numpy(lifted[:, 1:].copy())

    def forward(self, mel: Tensor) -> Tensor:
        cepstra = avg_pool1d((levelled(mel, 15) @ self.cosines).transpose(1, 2), 3, STRIDE, 1)
        means = avg_pool1d(cepstra, 2 * self._MEAN_REACH + 1, 1, self._MEAN_REACH)
        return normalize(torch.cat([normalize(cepstra), normalize(means)], 1)).transpose(1, 2)
