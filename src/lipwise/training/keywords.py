"""Training a speech network on soft labels and, where there are pictures, the shared space."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from lipwise.nets.keywords import PicturePlace, SpeechNetwork
from lipwise.presets.keywords import Listening
from lipwise.training import loop
from lipwise.training.stages import Stages, batcher, judged, prior_odds, tagging_loss

_LEAST_STEPS, _MOST_EPOCHS_AT = 600, 40_000  # steps
_BUCKETS = 4  # of captions of like length
_PACE, _GAP = 0.2, 0.08  # a log; the share of a caption that may be blanked
_NOISE = 0.4  # the length of a random vector added to a caption's frames
_SCALE = 4.0  # of cosines in the shared space, against a margin of 1
_SHARED = 1.0  # the weight of the margin loss


class Pairs(NamedTuple):
    captions: Sequence[np.ndarray]  # (time, width) frames
    targets: np.ndarray  # (captions, words) from 0 to 1
    groups: np.ndarray  # equal for captions of one picture
    described: np.ndarray | None  # (captions, width) what the tagger saw, if there is one
    held: np.ndarray  # whether each validates


class Learnt(NamedTuple):
    network: SpeechNetwork
    place: PicturePlace | None
    about: dict[str, Any]


def train_speech(pairs: Pairs, spec: Listening, epochs: int | None, stages: Stages) -> Learnt:
    torch.manual_seed(stages.seed)
    lengths, device = np.array([len(each) for each in pairs.captions]), stages.device
    width, odds = pairs.captions[0].shape[1], prior_odds(pairs.targets)
    network = SpeechNetwork(spec, width, odds, float(np.median(lengths)))
    place = None if pairs.described is None else PicturePlace(pairs.described.shape[1])
    both = nn.ModuleList([network, *[place] * bool(place)]).to(device)  # type: ignore[list-item]
    wanted, held = np.flatnonzero(~pairs.held), np.flatnonzero(pairs.held)
    buckets = np.clip(len(wanted) // (4 * spec.batch), 1, _BUCKETS)
    draw = batcher(np.argsort(np.argsort(lengths[wanted])) * buckets // len(wanted), spec.batch)

    def tensor(array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(device)

    def heard(numbers: np.ndarray, varied: bool) -> tuple[Tensor, Tensor]:
        frames, real = _padded([pairs.captions[k] for k in numbers], network.stride, varied)
        return network(frames.to(device), real.to(device))

    def loss(step: int) -> Tensor:
        numbers = wanted[draw()]
        odds, spoken = heard(numbers, spec.modern)
        total = tagging_loss(odds, tensor(pairs.targets[numbers]))
        if place and pairs.described is not None:
            seen = place(tensor(pairs.described[numbers]))
            total = total + _SHARED * margin_loss(spoken, seen, tensor(pairs.groups[numbers]))
        return total

    @torch.no_grad()
    def held_odds() -> Tensor:
        batches = np.split(held, range(spec.batch, len(held), spec.batch))
        return torch.cat([heard(each, False)[0] for each in batches]).cpu()

    truth = torch.from_numpy(pairs.targets[held])
    steps = math.ceil((epochs or spec.epochs) * len(wanted) / spec.batch)
    steps = steps if epochs else int(np.clip(steps, _LEAST_STEPS, _MOST_EPOCHS_AT))

    def validate() -> tuple[float, float]:
        """Against noisy labels the loss is least while the words are half learnt, so it ties."""
        loss, accuracy = judged(held_odds(), truth)
        return loss * (not spec.modern), accuracy

    task = loop.Task(loss, validate, steps, spec.rate, stages.seed)
    inputs = [*pairs.captions, pairs.targets, pairs.held]
    about = stages.fit(
        "Training", both, task, inputs, network.body.parameters() if spec.modern else ()
    )
    about |= {
        "epochs": round(about["steps"] * spec.batch / len(wanted), 2),
        "examples": len(wanted),
    }
    both.cpu()
    del about["accuracy"]  # the exported network is judged instead
    return Learnt(network, place, about)


def margin_loss(spoken: Tensor, seen: Tensor, groups: Tensor) -> Tensor:
    """A true pair must beat each impostor of the batch by 1, both ways (Harwath et al., 2016).

    A caption of the same picture is no impostor.
    """
    likeness, others = _SCALE * spoken @ seen.T, groups[:, None] != groups
    true = likeness.diagonal()
    hinges = (1 + likeness - true).relu() + (1 + likeness - true[:, None]).relu()
    return (hinges * others).sum() / others.sum().clamp(min=1)


def _padded(captions: Sequence[np.ndarray], stride: int, varied: bool) -> tuple[Tensor, Tensor]:
    """If `varied`, each is at another pace, has a gap, and is in another voice, as it were."""
    count, rng = len(captions), np.random.default_rng(int(torch.randint(2**31, ())))
    paces = np.exp(rng.uniform(-_PACE, _PACE, count) * varied)
    picks = [
        np.arange(0, len(c), pace).astype(int) for c, pace in zip(captions, paces, strict=True)
    ]
    lengths = np.array([len(each) for each in picks])
    batch = np.zeros(
        (count, -(-lengths.max() // stride) * stride, captions[0].shape[1]), np.float32
    )
    for frames, caption, own in zip(batch, captions, picks, strict=True):
        frames[: len(own)] = caption.take(own, 0, mode="clip")
        if varied:
            frames[: len(own)] += rng.normal(0, _NOISE / frames.shape[1] ** 0.5, frames.shape[1])
            frames[rng.integers(len(own)) :][: int(rng.uniform(0, _GAP) * min(len(own), 75))] = 0
    return torch.from_numpy(batch), torch.from_numpy(lengths)
