"""Networks for speech and for pictures: a score for each keyword, and a place in one space."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import max_pool2d, normalize, relu

from lipwise.presets.keywords import Layer, Listening

SPACE = 128  # dimensions that speech and pictures share

_CHANNELS = (24, 48, 96, 96, 192)
_POOLED_AFTER = (0, 1, 3)
_DROPOUT = 0.2


class _Convolution(nn.Module):
    """Over (clips, channels, 1, time), centred, so that a frame's score is at its own time."""

    def __init__(self, width: int, layer: Layer, modern: bool) -> None:
        super().__init__()
        reach = (layer.kernel - 1) * layer.dilation
        shape = ((1, layer.kernel), 1, (0, -(-reach // 2)), (1, layer.dilation))
        self.conv = nn.Conv2d(width, layer.width, *shape, bias=not modern)
        self.norm = nn.BatchNorm2d(layer.width) if modern else nn.Identity()
        self._spare, self.skips = reach % 2, modern and width == layer.width and layer.pool == 1

    def forward(self, x: Tensor) -> Tensor:
        y = self.norm(self.conv(x))
        y = y[..., 1:] if self._spare else y
        return x + y if self.skips else y


class SpeechNetwork(nn.Module):
    """Takes (clips, time, width) frames, whose number is a multiple of `stride`."""

    def __init__(self, spec: Listening, width: int, odds: Tensor, frames: float) -> None:
        """It starts by giving each word its log `odds`, in a clip of so many `frames`."""
        super().__init__()
        self.spec, self._gain = spec, math.sqrt(width)
        self.stride = math.prod(layer.pool for layer in spec.layers)
        widths = [width, *(layer.width for layer in spec.layers)]
        self.body = nn.ModuleList(
            map(_Convolution, widths, spec.layers, [spec.modern] * len(widths))
        )
        self.dropout = nn.Dropout(_DROPOUT * spec.modern)
        dense = [nn.Conv2d(widths[-1], spec.dense, 1), nn.ReLU()] if spec.dense else []
        self.dense, self.place = nn.Sequential(*dense), _projection(widths[-1])
        self.words = _Convolution(spec.dense or widths[-1], Layer(len(odds), spec.kernel), False)
        summed = not (spec.dense or spec.mean)
        self.words.conv.bias = nn.Parameter(odds - summed * math.log(frames / self.stride))

    def forward(self, x: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        """Each word's log odds, and the place in the shared space, of clips padded with zeros."""
        real = torch.arange(x.shape[1], device=x.device) < lengths[:, None]
        states, peaks, place = self.heard(x, real)
        if self.spec.dense:
            return self.words(self.dense(peaks)).flatten(1), place
        real = real[:, None, :: self.stride]
        odds = self.words(self.dropout(states))[:, :, 0].masked_fill(~real, -1e4).logsumexp(2)
        return odds - real.sum(2).log() if self.spec.mean else odds, place

    def heard(self, x: Tensor, real: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """The last convolution's (clips, channels, 1, time) states, their peaks, and the place."""
        x = (x * self._gain).transpose(1, 2)[:, :, None]
        for convolution, layer in zip(self.body, self.spec.layers, strict=True):
            x = relu(convolution(self.dropout(x)))
            if layer.pool > 1:
                x = max_pool2d(x, (1, layer.pool))
            if real is not None:
                real = real[:, :: layer.pool]
                x = x * real[:, None, None]
        peaks = x.amax(3, keepdim=True)
        return x, peaks, normalize(self.place(peaks.flatten(1)), dim=1)


class Hearing(nn.Module):
    """All of a speech network but its last layer, of which spotting needs only a row."""

    def __init__(self, network: SpeechNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The place, and (clips, time, width) states. With a dense layer, the peaks' come last."""
        states, peaks, place = self.network.heard(x)
        if self.network.spec.dense:
            states = self.network.dense(torch.cat([states, peaks], 3))
        return place, states[:, :, 0].transpose(1, 2)


def _projection(width: int) -> nn.Module:
    return nn.Sequential(nn.Linear(width, 2 * SPACE), nn.ReLU(), nn.Linear(2 * SPACE, SPACE))


class SmallCnn(nn.Module):
    """(pictures, height, width, 3) from 0 to 255, of any shape, to (pictures, `width`)."""

    width = 2 * _CHANNELS[-1]

    def __init__(self) -> None:
        super().__init__()
        self.layers = nn.Sequential()
        for number, (before, after) in enumerate(zip((3, *_CHANNELS), _CHANNELS, strict=False)):
            pool = [nn.MaxPool2d(2)] * (number in _POOLED_AFTER)
            conv = nn.Conv2d(before, after, 3, padding=1, bias=False)
            self.layers.extend([conv, *pool, nn.BatchNorm2d(after), nn.ReLU()])

    def forward(self, pictures: Tensor) -> Tensor:
        x = self.layers(pictures.permute(0, 3, 1, 2) / 64 - 2)
        # The mean tells what fills a picture, and the greatest what is anywhere in it.
        return torch.cat([x.mean((2, 3)), x.amax((2, 3)) / 4], 1)


class Tagger(nn.Module):
    """From pictures, or from a pretrained model's vectors of `width`, to each word's log odds."""

    def __init__(self, odds: Tensor, width: int | None = None) -> None:
        super().__init__()
        self.eye = nn.LayerNorm(width, elementwise_affine=False) if width else SmallCnn()
        self.width = width or SmallCnn.width
        self.words = nn.Sequential(nn.Dropout(_DROPOUT), last := nn.Linear(self.width, len(odds)))
        last.bias = nn.Parameter(odds.clone())

    def forward(self, pictures: Tensor) -> Tensor:
        return self.words(self.eye(pictures))

    def described(self, pictures: Tensor) -> Tensor:
        """What the shared space is made from: the words' probabilities, and then the features."""
        seen = self.eye(pictures)
        return torch.cat([self.words(seen).sigmoid(), normalize(seen, dim=1)], 1)


class PicturePlace(nn.Module):
    """From what `Tagger.described` gives to the shared space."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.place = _projection(width)

    def forward(self, described: Tensor) -> Tensor:
        return normalize(self.place(described), dim=1)


class Sight(nn.Module):
    """The whole way from the tiles of one picture to the shared space."""

    def __init__(self, tagger: Tagger, place: PicturePlace) -> None:
        super().__init__()
        self.tagger, self.place = tagger, place

    def forward(self, pictures: Tensor) -> Tensor:
        return self.place(self.tagger.described(pictures).amax(0, keepdim=True))
