"""Training a network to name the phone state of each frame."""

import math
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.functional import cross_entropy, normalize

from lipwise.nets.blocks import Block, Site, star_v
from lipwise.nets.layers import normed, time_conv
from lipwise.presets import Architecture
from lipwise.results import OnProgress
from lipwise.training import loop
from lipwise.training.checkpoint import State
from lipwise.training.optimizers import Muon
from recipes.speech import SILENCE, STATES

_EMBEDDING = 64
_SHARPNESS = 12  # times a cosine gives a log probability
_SMOOTHING = 0.1
_RATE = 7e-3

Batch = tuple[Tensor, Tensor]  # the input, and (clip, frame, part of the frame) states


@dataclass(frozen=True)
class Plan:
    """One network. An encoder joins several, which err in different ways on new people."""

    steps: int
    width: int
    decay: float
    dropout: float
    dilations: tuple[int, ...]  # of the temporal blocks
    kept_blocks: int  # those after these only serve the training
    agreement: float = 0.0  # the weight of finding each frame again in the next clip, its twin
    anonymous: bool = False  # for lips: take out most of the mouth's mean look over a second


class FrameNetwork(nn.Module):
    """`front` gives (clip, frame, width). Temporal blocks and a cosine classifier follow it."""

    def __init__(self, front: nn.Module, plan: Plan) -> None:
        super().__init__()
        spec = Architecture("", "", "", plan.width, (), dropout=plan.dropout, kernel=3, expansion=2)
        self.front, self.kept = front, plan.kept_blocks
        self.reach = 2 * sum(plan.dilations[: self.kept])  # frames, in the blocks that are kept
        self.blocks = nn.ModuleList(
            Block(Site(spec, plan.width, dilation), star_v) for dilation in plan.dilations
        )
        self.embed = normed(time_conv(plan.width, _EMBEDDING, bias=False))
        self.states = nn.Parameter(torch.randn(STATES, _EMBEDDING) / _EMBEDDING**0.5)

    def features(self, x: Tensor, blocks: int) -> Tensor:
        """(clip, width, 1, frame) after so many blocks."""
        x = self.front(x)[:, None].permute(0, 3, 1, 2)
        for block in self.blocks[:blocks]:
            x = block(x, None)
        return x

    def forward(self, x: Tensor) -> Tensor:
        return normalize(self.embed(self.features(x, len(self.blocks)))[:, :, 0].mT, dim=2)


def train(
    network: FrameNetwork,
    batch: Callable[[np.random.Generator, bool], Batch],
    plan: Plan,
    seed: int,
    report: OnProgress,
) -> None:
    """`batch` is told whether each clip must come twice running, changed in two ways."""

    def scores(embeddings: Tensor) -> Tensor:
        return (embeddings @ normalize(network.states).T * _SHARPNESS).log_softmax(2)

    def loss(step: int) -> Tensor:
        x, states = batch(np.random.default_rng((seed, step)), plan.agreement > 0)
        chances = scores(embeddings := network(x))
        total = -(1 - _SMOOTHING) * chances.gather(2, states).mean() - _SMOOTHING * chances.mean()
        return (
            total + plan.agreement * _disagreement(embeddings, states) if plan.agreement else total
        )

    def validate() -> tuple[float, float]:
        """No person can be spared for it, so every loss ties and the last weights are kept."""
        x, states = batch(np.random.default_rng(seed), False)
        return 0.0, (scores(network(x)).argmax(2, keepdim=True) == states).float().mean().item()

    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    inner = dict.fromkeys(w for w in network.parameters() if w.ndim > 1 and w.shape[1] > 3)
    del inner[network.states]
    rest = [weight for weight in network.parameters() if weight not in inner]
    optimizers = [Muon(list(inner), _RATE, plan.decay), torch.optim.AdamW(rest, _RATE, fused=True)]
    task = loop.Task(loss, validate, plan.steps, _RATE, seed)
    with tempfile.TemporaryDirectory() as folder:
        loop.fit(State(network, optimizers), task, math.inf, Path(folder) / "state", report)


def _disagreement(embeddings: Tensor, states: Tensor) -> Tensor:
    """InfoNCE between twins. It keeps what English phones ignore and other languages may need."""
    spoken = ((states[::2] != SILENCE) & (states[1::2] != SILENCE)).all(2)
    likeness = embeddings[::2][spoken] @ embeddings[1::2][spoken].T * _SHARPNESS
    return cross_entropy(likeness, torch.arange(len(likeness)))
