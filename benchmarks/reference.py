"""The two published networks in plain eager PyTorch, layer for layer as their papers give them.

They are the baselines for speed, and the tests check lipwise's own forms against them. Parameters
are registered in the same order as in `lipwise.nets`, so weights can be copied across.
"""

import torch
from torch import nn


class Chomp(nn.Module):
    def __init__(self, frames):
        super().__init__()
        self.frames = frames

    def forward(self, x):
        return x[:, :, self.frames : x.shape[2] - self.frames]


def temporal(inputs, outputs, kernel, dilation, groups=1, bias=False, norm=True):
    """Padded in full on both sides, and trimmed after the norm."""
    padding = (kernel - 1) * dilation
    conv = nn.Conv1d(inputs, outputs, kernel, 1, padding, dilation, groups, bias)
    return nn.Sequential(conv, *[nn.BatchNorm1d(outputs)] * norm, Chomp(padding // 2))


def spatial(inputs, outputs, kernel=1, stride=1, groups=1):
    conv = nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False)
    return [conv, nn.BatchNorm2d(outputs)]


class Sum(nn.Module):
    def __init__(self, body, skip=()):
        super().__init__()
        self.body, self.skip = nn.Sequential(*body), nn.Sequential(*skip)

    def forward(self, x):
        return self.body(x) + self.skip(x)


class SelfGate(nn.Module):
    def forward(self, x):
        return nn.functional.relu6(x) * x


class Eca(nn.Module):
    def __init__(self):
        super().__init__()
        self.filter = nn.Conv1d(1, 1, 5, padding=2, bias=False)

    def forward(self, x):
        return x * self.filter(x.mean(2)[:, None]).sigmoid().transpose(1, 2)


class DenseLayer(nn.Module):
    def __init__(self, inputs, dilation):
        super().__init__()
        self.gates = nn.ModuleList(
            nn.Sequential(
                nn.Linear(inputs, inputs // 16, bias=False),
                nn.SiLU(),
                nn.Linear(inputs // 16, inputs, bias=False),
                nn.Sigmoid(),
            )
            for _ in range(3)
        )
        self.first, self.second = (
            nn.ModuleList(
                temporal(width, 128, k, dilation, bias=True).append(nn.SiLU()) for k in (3, 5, 7)
            )
            for width in (inputs, 384)
        )
        self.skip = nn.Conv1d(inputs, 384, 1)

    def forward(self, x):
        pairs = zip(self.gates, self.first, strict=True)
        y = torch.cat([conv(x * gate(x.mean(2))[:, :, None]) for gate, conv in pairs], 1)
        y = torch.cat([conv(y) for conv in self.second], 1)
        return torch.cat([x, nn.functional.silu(y + self.skip(x))], 1)


class Lipreader(nn.Module):
    """Normalised clips (batch, 1, time, 88, 88) to scores (batch, classes)."""

    def __init__(self, stem, trunk, tcn, classifier):
        super().__init__()
        self.stem, self.trunk, self.tcn = (nn.Sequential(*part) for part in (stem, trunk, tcn))
        self.classifier = classifier

    def forward(self, clips):
        frames = self.stem(clips).transpose(1, 2).flatten(0, 1)
        features = self.trunk(frames).mean((2, 3)).reshape(len(clips), clips.shape[2], -1)
        return self.classifier(self.tcn(features.transpose(1, 2)).mean(2))


def normalise(crops):
    """(time, 88, 88) uint8 to the input of a `Lipreader`."""
    return (torch.from_numpy(crops)[None, None] / 255 - 0.421) / 0.165


def mobilenetv4_star_eca(classes=500):
    conv = nn.Conv3d(1, 32, (3, 5, 5), (1, 2, 2), (1, 2, 2), bias=False)
    rows = [("fused", 3, 32, 32, 2), ("fused", 3, 96, 64, 2), (5, 5, 192, 96, 2)]
    rows += [(0, 3, 192, 96, 1)] * 4 + [(3, 0, 384, 96, 1), (3, 3, 576, 128, 2)]
    rows += [(5, 5, 512, 128, 1), (0, 5, 512, 128, 1), (0, 5, 384, 128, 1)]
    rows += [(0, 3, 512, 128, 1)] * 2
    trunk, width = [], 32
    for first, middle, wide, outputs, stride in rows:
        body = spatial(width, width, first, groups=width) if first in (3, 5) else []
        body += [*spatial(width, wide, 3 if first == "fused" else 1), nn.ReLU()]
        body += [*spatial(wide, wide, middle, stride, wide), nn.ReLU()] if middle else []
        body += spatial(wide, outputs)
        trunk += [Sum(body)] if stride == 1 and width == outputs else body
        width = outputs
    trunk += [*spatial(width, 512), nn.ReLU()]
    tcn = []
    for dilation in (1, 2, 4, 8):
        body = [temporal(512, 512, 7, dilation, 512), nn.Conv1d(512, 3072, 1), SelfGate()]
        body += [nn.Conv1d(3072, 512, 1), nn.BatchNorm1d(512)]
        tcn.append(Sum([*body, temporal(512, 512, 7, dilation, 512, norm=False)], [Eca()]))
    return Lipreader([conv, nn.BatchNorm3d(32), nn.ReLU()], trunk, tcn, nn.Linear(512, classes))


def resnet18_dctcn(classes=500):
    conv = nn.Conv3d(1, 64, (5, 7, 7), (1, 2, 2), (2, 3, 3), bias=False)
    stem = [conv, nn.BatchNorm3d(64), nn.SiLU(), nn.MaxPool3d((1, 3, 3), (1, 2, 2), (0, 1, 1))]
    trunk, width = [], 64
    for outputs in (64, 64, 128, 128, 256, 256, 512, 512):
        stride = outputs // width
        body = [*spatial(width, outputs, 3, stride), nn.SiLU(), *spatial(outputs, outputs, 3)]
        trunk += [Sum(body, spatial(width, outputs, 1, 2) if stride == 2 else ()), nn.SiLU()]
        width = outputs
    tcn = []
    for block in range(4):
        tcn += [nn.Conv1d(1664 if block else 512, 512, 1, bias=False), nn.BatchNorm1d(512)]
        tcn += [nn.SiLU() if block else nn.PReLU(512)]
        tcn += [DenseLayer(512, 1), DenseLayer(896, 2), DenseLayer(1280, 5)]
    return Lipreader(stem, trunk, [*tcn, nn.BatchNorm1d(1664)], nn.Linear(1664, classes))


NETWORKS = {"mobilenetv4-star-eca": mobilenetv4_star_eca, "resnet18-dctcn": resnet18_dctcn}


def copy_weights(source, target):
    pairs = zip(source.state_dict().values(), target.state_dict().values(), strict=True)
    for ours, theirs in pairs:
        theirs.copy_(ours.reshape(theirs.shape))
