"""The one builder: stem, trunk, temporal network and classifier."""

import torch
from torch import Tensor, nn

from lipwise.nets.layers import ACTIVATIONS
from lipwise.nets.stems import STEMS
from lipwise.nets.temporal import TEMPORALS
from lipwise.nets.trunks import TRUNKS
from lipwise.presets import Architecture


class Front(nn.Module):
    """Crops (batch, time, VIEW, VIEW), from 0 to 255, to features (batch, time, width)."""

    def __init__(self, spec: Architecture) -> None:
        super().__init__()
        self.stem = STEMS[spec.stem](ACTIVATIONS[spec.activation])
        self.trunk = TRUNKS[spec.trunk](spec, self.stem)

    def forward(self, crops: Tensor, valid: Tensor | None = None) -> Tensor:
        if valid is None:
            features = self.trunk(self.stem(self.stem.stack(crops, None).flatten(0, 1)))
            return features.reshape(*crops.shape[:2], -1)
        # Only real frames go on, so padding costs no work and stays out of the batch statistics.
        stacked = self.stem.stack(crops, valid[:, :, None, None])
        features = self.trunk(
            self.stem(stacked[valid].contiguous(memory_format=torch.channels_last))
        )
        return features.new_zeros(*valid.shape, features.shape[1]).index_put((valid,), features)


class Head(nn.Module):
    """Features (batch, time, width) to states (batch, time, temporal width)."""

    def __init__(self, spec: Architecture) -> None:
        super().__init__()
        self.temporal = TEMPORALS[spec.temporal](spec)

    def forward(self, features: Tensor, valid: Tensor | None = None) -> Tensor:
        mask = None if valid is None else valid[:, None, None].to(features.dtype)
        return self.temporal(features[:, None].permute(0, 3, 1, 2), mask)[:, :, 0].transpose(1, 2)


class Network(nn.Module):
    """Gives every frame a score for each class.

    The classifier is linear, so the mean of these scores over a word equals the usual classifier
    on the mean of its states. `valid` is (batch, time) and false on padding, which never changes
    the scores of the other frames.
    """

    def __init__(self, spec: Architecture, classes: int) -> None:
        super().__init__()
        self.front, self.head = Front(spec), Head(spec)
        self.classifier = nn.Linear(self.head.temporal.width, classes)

    def forward(self, crops: Tensor, valid: Tensor | None = None) -> Tensor:
        return self.classifier(self.head(self.front(crops, valid), valid))
