"""Trunks in four stages, after the manner of transformers: InceptionNeXt, StarNet and EMO."""

from functools import partial

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, pad

from lipwise.errors import UsageError
from lipwise.nets.layers import SWISH, Chain, Product, Residual, Split, chain, normed, space_conv
from lipwise.nets.stems import Stem
from lipwise.presets.settings import Architecture

_biased = partial(space_conv, bias=True)


def _depthwise(width: int, rows: int, columns: int) -> nn.Conv2d:
    return nn.Conv2d(width, width, (rows, columns), 1, (rows // 2, columns // 2), groups=width)


def _head(inputs: int, spec: Architecture) -> list[nn.Module]:
    return [nn.AdaptiveAvgPool2d(1), _biased(inputs, spec.trunk_width), nn.Flatten()]


class _Scale(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.scale = nn.Parameter(torch.full((width, 1, 1), 1e-6))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.scale


def inceptionnext_a(stem: Stem, spec: Architecture) -> nn.Module:
    """Yu et al., 2024."""
    if min(stem.size) < 32:
        raise UsageError(f"stem {spec.stem} leaves too small a picture for {spec.trunk}; use b")
    layers: list[nn.Module] = [normed(nn.Conv2d(stem.channels, 40, 4, 4))]
    for width, depth, ratio in ((40, 2, 4), (80, 2, 4), (160, 6, 4), (320, 2, 3)):
        if width > 40:
            layers += [nn.BatchNorm2d(width // 2), nn.Conv2d(width // 2, width, 2, 2)]
        for _ in range(depth):
            mixers = (_depthwise(width // 4, *shape) for shape in ((3, 3), (1, 9), (9, 1)))
            mixer = Split([width // 4] * 4, nn.Identity(), *mixers)
            up, down = _biased(width, ratio * width), _biased(ratio * width, width)
            body = Chain(mixer, nn.BatchNorm2d(width), up, nn.GELU(), down, _Scale(width))
            layers.append(Residual(body))
    return nn.Sequential(*layers, *_head(width, spec))


def starnet_050(stem: Stem, spec: Architecture) -> nn.Module:
    """Ma et al., 2024."""
    layers: list[nn.Module] = []
    inputs = stem.channels
    for width, depth in ((16, 1), (32, 1), (64, 3), (128, 1)):
        layers.append(normed(_biased(inputs, width, 3, 2)))
        for _ in range(depth):
            star = Product(Chain(_biased(width, 3 * width), nn.ReLU6()), _biased(width, 3 * width))
            before, after = normed(_depthwise(width, 7, 7)), _depthwise(width, 7, 7)
            layers.append(Residual(chain(before, star, normed(_biased(3 * width, width)), after)))
        inputs = width
    return nn.Sequential(*layers, nn.BatchNorm2d(inputs), *_head(inputs, spec))


class _ChannelNorm(nn.LayerNorm):
    def forward(self, input: Tensor) -> Tensor:
        last = input.permute(0, 2, 3, 1)
        return layer_norm(last, self.normalized_shape, self.weight, self.bias).permute(0, 3, 1, 2)


class _Windowed(nn.Module):
    """Attention over a picture padded to a window, with the input as values; then `expand`."""

    SIDE = 7

    def __init__(self, width: int, head: int, expand: nn.Module) -> None:
        super().__init__()
        self.width, self.head = width, head
        self.match, self.expand = _biased(width, 2 * width), expand

    def forward(self, x: Tensor) -> Tensor:
        rows, columns = (int(side) for side in x.shape[2:])
        places = rows * columns
        missing = max(rows, self.SIDE) * max(columns, self.SIDE) - places
        # The padded places are all alike, so in an exported graph one of them stands for all.
        kept = min(missing, 1) if torch.onnx.is_in_onnx_export() else missing
        counts = torch.tensor([1.0] * places + [missing / max(kept, 1)] * kept, device=x.device)
        x = pad(x.reshape(-1, self.width, 1, places), (0, kept))
        heads = (-1, self.width // self.head, self.head, places + kept)
        queries, keys = (each.reshape(heads) for each in self.match(x).split(self.width, 1))
        weights = (queries.transpose(2, 3) @ keys * self.head**-0.5 + counts.log()).softmax(3)
        mixed = (x.reshape(heads) @ weights.transpose(2, 3)).reshape(-1, self.width, 1, heads[3])
        return self.expand(mixed)[..., :places].flatten(2).unflatten(2, (rows, columns))


def emo_1m(stem: Stem, spec: Architecture) -> nn.Module:
    """Zhang et al., 2023."""
    squeeze = (nn.AdaptiveAvgPool2d(1), _biased(24, 24), nn.SiLU(), _biased(24, 24), nn.Sigmoid())
    layers: list[nn.Module] = [
        normed(_biased(stem.channels, 24, 3, 2)),
        normed(space_conv(24, 24, 3, groups=24), SWISH),
        Product(Chain(*squeeze)),
        space_conv(24, 24),
    ]
    inputs = 24
    # Of each stage: width, depth, expansion, kernel, and the size of a head where it attends.
    for width, depth, ratio, kernel, head in (
        *((32, 2, 2, 3, 0), (48, 2, 2.5, 3, 0)),
        *((80, 8, 3, 5, 20), (168, 3, 3.5, 5, 21)),
    ):
        norm, activation = (_ChannelNorm, nn.GELU) if head else (nn.BatchNorm2d, nn.SiLU)
        for block in range(depth):
            stride = 1 if block else 2
            wide = int(inputs * ratio * stride)
            expand: nn.Module = Chain(_biased(inputs, wide), activation())
            local: nn.Module = normed(space_conv(wide, wide, kernel, stride, wide), SWISH)
            if block:
                expand, local = _Windowed(inputs, head, expand) if head else expand, Residual(local)
            body = Chain(norm(inputs), expand, local, space_conv(wide, width))
            layers.append(Residual(body) if block else body)
            inputs = width
    return nn.Sequential(*layers, _ChannelNorm(inputs), *_head(inputs, spec))
