"""Fronts for the voice: sound (batch, time, TICK) to features (batch, time, width)."""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import pad

from lipwise.errors import UsageError
from lipwise.frames import SAMPLE_RATE, TICK
from lipwise.nets.layers import (
    Chain,
    Mask,
    Timed,
    activation_of,
    masked,
    normed,
    space_conv,
    time_conv,
    time_mean,
)
from lipwise.nets.roughening import other_voices
from lipwise.nets.trunks.resnet import stages
from lipwise.presets.settings import Architecture
from lipwise.sound.spectrum import mel_triangles


class VoiceFront(nn.Module):
    """Brings each clip to mean 0 and variance 1, so its level does not matter."""

    def __init__(self, spec: Architecture, stem: nn.Module, trunk: nn.Module) -> None:
        super().__init__()
        self.causal, self.stem, self.trunk = spec.causal, stem, trunk

    def forward(self, sound: Tensor, valid: Tensor | None = None) -> Tensor:
        mask = None if valid is None else valid[:, None, None].float()
        x = sound - self._mean(sound, mask)
        x = x / (self._mean(x * x, mask) + 1e-12).sqrt()
        x = self.trunk(self.stem(x.flatten(1)[:, None, None], mask), mask)
        return x[:, :, 0].transpose(1, 2)

    def _mean(self, x: Tensor, mask: Mask) -> Tensor:
        return time_mean(x.mean(2)[:, None, None], mask, self.causal)[:, 0].transpose(1, 2)


def _resnet18(spec: Architecture) -> VoiceFront:
    """The waveform network of Martinez et al. (2020)."""

    def unit(inputs: int, outputs: int, kernel: int, stride: int) -> Chain:
        return normed(time_conv(inputs, outputs, kernel, stride=stride, causal=spec.causal))

    width = max(spec.trunk_width // 8, 1)
    first = time_conv(1, width, 80, stride=4, causal=spec.causal)
    trunk = Chain(*stages(width, spec, unit), nn.AvgPool2d((1, TICK // 32)))
    return VoiceFront(spec, normed(first, activation_of(spec.activation)), trunk)


class _LogMel(Timed):
    """A fixed filter bank, as matrix products. It gives four steps to a frame."""

    HOP, SIZE, BANDS = TICK // 4, 3 * TICK // 4, 40
    FLOOR = 1e-2  # under a clip of variance 1, so that empty bands and digital silence look alike

    def __init__(self, causal: bool) -> None:
        super().__init__()
        self.before = self.HOP * (1 + causal)
        hertz = np.fft.rfftfreq(self.SIZE, 1 / SAMPLE_RATE)
        waves = np.fft.rfft(np.diag(np.hanning(self.SIZE)))
        bands = mel_triangles(hertz, 20, SAMPLE_RATE / 2, self.BANDS)[0]
        self.waves: Tensor
        self.bands: Tensor
        self.register_buffer("waves", torch.tensor(waves.view(float)).float(), False)
        self.register_buffer("bands", torch.tensor(bands.repeat(2, 0)).float(), False)

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        x = pad(masked(x, mask), (self.before, 2 * self.HOP - self.before))
        hops = x.reshape(x.shape[0], -1, self.HOP)
        windows = torch.cat([hops[:, :-2], hops[:, 1:-1], hops[:, 2:]], 2)
        with torch.autocast("cpu" if x.is_meta else x.device.type, enabled=False):
            if self.training:  # the same numbers, five times as fast, but not fit for export
                waves = torch.view_as_real(torch.fft.rfft(windows * self.waves[:, 0])).flatten(2)
            else:
                waves = windows @ self.waves
            energies = waves.square() @ self.bands
        return ((energies + self.FLOOR).log() / 4).transpose(1, 2)[:, :, None]


def _log_mel(spec: Architecture) -> VoiceFront:
    """Three convolutions over log-mel frames."""
    layers, inputs = Chain(), _LogMel.BANDS
    for kernel, stride in ((5, 1), (3, 2), (3, 2)):
        conv = time_conv(inputs, spec.trunk_width, kernel, stride=stride, causal=spec.causal)
        layers += normed(conv, activation_of(spec.activation))
        inputs = spec.trunk_width
    return VoiceFront(spec, _LogMel(spec.causal), layers)


class _Picture(Timed):
    """Log-mel frames as a picture of one channel. In training, of another voice."""

    def __init__(self, roughness: float) -> None:
        super().__init__()
        self.roughness = roughness

    def forward(self, x: Tensor, mask: Mask) -> Tensor:
        x = x.transpose(1, 2)
        if self.training and self.roughness:
            with torch.autocast("cpu" if x.is_meta else x.device.type, enabled=False):
                return other_voices(4 * x, self.roughness) / 4
        return x


class _Stacked(nn.Module):
    """The bands of a picture become channels."""

    def forward(self, x: Tensor) -> Tensor:
        return x.flatten(1, 2)[:, :, None]


def _spectral(spec: Architecture) -> VoiceFront:
    """Convolutions along frequency too, which carry over from one throat to another."""
    if spec.causal:
        raise UsageError("the spectral voice looks ahead; for a causal network, set voice=logmel")
    layers, inputs = Chain(), 1
    for width, kernel in ((16, 5), (32, 3)):
        layers += normed(space_conv(inputs, width, kernel, 2), activation_of(spec.activation))
        inputs = width
    layers.append(_Stacked())
    layers += normed(time_conv(inputs * _LogMel.BANDS // 4, spec.trunk_width))
    return VoiceFront(spec, Chain(_LogMel(False), _Picture(spec.roughness)), layers)


VOICES: dict[str, Callable[[Architecture], VoiceFront]] = {
    "resnet18-1d": _resnet18,
    "logmel": _log_mel,
    "spectral": _spectral,
}
