"""Training a correspondence autoencoder: first on the speech itself, and then on pairs."""

import math
import time
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import cross_entropy, normalize
from torch.optim import AdamW

from lipwise.errors import DataError
from lipwise.explore.terms import Pairs
from lipwise.kernels.dtw import align
from lipwise.nets.correspondence import POINTS, Autoencoder, downsampled
from lipwise.presets.correspondence import Variant
from lipwise.results import OnProgress, Progress
from lipwise.streams.features import Passage
from lipwise.training import loop
from lipwise.training.checkpoint import Position, State, weights_of
from lipwise.training.export import to_onnx

_HELD = 0.1  # the share of the pairs that is held out
_NEAR = 2  # seconds of a recording that are held out together
_LONGEST = 100  # frames of a word
_BUCKETS = 3  # of words of like length
_SEEN = 0.5  # the length of a frame under which the face is as good as lost
_TEMPERATURE = 0.1
_CHECKED = 4096  # pairs of frames in a validation, at most; a word counts as several
_RIVALS = 256  # parts of codes, among which each must find its partner
_ALIGNING, _PLAIN = 0.25, 0.15  # of the time that is left, at most
_EXPORT_SECONDS = 2.5  # and for the process to start and end


class _Examples:
    """Pairs of stretches, as (count, 2, 2) firsts and stops. A frame is a stretch of one."""

    def __init__(self, values: Tensor, spans: np.ndarray, batch: int) -> None:
        self._values, self.batch = values, min(batch, len(spans))
        lengths = np.diff(spans).max((1, 2))
        self._spans = torch.from_numpy(spans[np.argsort(lengths, kind="stable")])
        self._buckets = max(min(_BUCKETS, np.ptp(lengths), len(spans) // (8 * batch)), 1)

    def __len__(self) -> int:
        return len(self._spans)

    def steps(self, epochs: int) -> int:
        return math.ceil(epochs * len(self) / self.batch)

    def drawn(self, step: int) -> tuple[Tensor, Tensor]:
        size = len(self) // self._buckets
        return self.taken(step % self._buckets * size + torch.randint(size, (self.batch,)))

    def taken(self, numbers: Tensor) -> tuple[Tensor, Tensor]:
        """The padded frames and the lengths: those of one side, and then those of the other."""
        first, stop = self._spans[numbers].transpose(0, 1).flatten(0, 1).T
        lengths = (stop - first).clamp(max=_LONGEST)
        places = first[:, None] + torch.arange(int(lengths.max()))
        return self._values[places.minimum(stop[:, None] - 1)], lengths.float()


class Outcome(NamedTuple):
    graph: bytes
    about: dict[str, Any]


def train(
    passages: Sequence[Passage],
    pairs: Pairs,
    variant: Variant,
    epochs: int | None,
    deadline: float,
    seed: int,
    report: OnProgress,
) -> Outcome:
    """The encoder as it was when held-out pairs found each other best; perhaps as it began."""
    deadline -= _EXPORT_SECONDS
    torch.manual_seed(seed)
    network = Autoencoder(passages[0].values.shape[1], variant)
    speech, wanted, held = _examples(passages, pairs, variant, deadline, seed, report)
    checks = _checks(network, held)
    # Frames may move from where they were in proportion to how far apart the pairs are.
    with torch.no_grad():
        own, partners = _start(network, *wanted.taken(torch.randint(len(wanted), (512,)))).chunk(2)
    anchor = variant.anchor / max(1 - float((own * partners).sum(2).mean()), 0.05) ** 2

    def validate() -> tuple[float, float]:
        scores = [_likeness(network.encoder(*batch)) for batch in checks]
        right = torch.cat([each.argmax(1) == torch.arange(len(each)) for each in scores])
        return float(sum(map(_confusion, scores))) / len(scores), float(right.float().mean())

    def loss(examples: _Examples, contrast: float) -> Callable[[int], Tensor]:
        return lambda step: _loss(network, *examples.drawn(step), contrast, anchor)

    def fit(task: loop.Task, until: float, stage: str, state: State) -> None:
        state.optimizers = [AdamW(network.parameters(), variant.rate, fused=True)]
        loop.fit(state, task, until, None, lambda news: report(replace(news, stage=stage)))

    with torch.no_grad():
        first_loss, before = validate()
    state = State(network, [], Position(best_loss=first_loss), weights_of(network))
    steps = wanted.steps(epochs or variant.epochs)
    steps = steps if epochs else min(max(steps, variant.least_steps), variant.most_steps)
    plain = speech.steps(variant.plain_epochs)
    plain = min(plain, math.ceil(steps * _PLAIN)) if epochs or network.residual else plain
    task = loop.Task(loss(speech, 0), lambda: (0, 0), plain, variant.rate, seed)
    fit(task, _part(deadline, _PLAIN), "Autoencoding", State(network, []))
    task = loop.Task(loss(wanted, variant.contrast), validate, steps, variant.rate, seed)
    if not network.residual:  # its start is worth nothing
        state = State(network, [])
    fit(task, deadline, "Training", state)

    report(Progress("Exporting", 0))
    with torch.no_grad():
        last_loss, after = validate()
    example = np.zeros((1, 3, passages[0].values.shape[1]), np.float32)
    about = {
        "epochs": round(state.position.step * wanted.batch / len(wanted), 2),
        "steps": state.position.step,
        "steps_planned": steps,
        "seed": seed,
        "validation": {"before": before, "after": after, "gained": last_loss < first_loss},
    }
    return Outcome(to_onnx(network.front(), example, batched=network.recurrent), about)


def _part(deadline: float, share: float) -> float:
    return (1 - share) * time.monotonic() + share * deadline


def _examples(
    passages: Sequence[Passage],
    pairs: Pairs,
    variant: Variant,
    deadline: float,
    seed: int,
    report: OnProgress,
) -> tuple[_Examples, _Examples, _Examples]:
    """The speech paired with itself, the pairs to learn from, and those that are held out."""
    values = np.concatenate([passage.values for passage in passages])
    starts = np.cumsum([0, *(len(passage.values) for passage in passages)])
    spans = starts[pairs.stretches[..., :1]] + pairs.stretches[..., 1:]
    held = _held_out(spans[..., 0] // round(_NEAR * passages[0].rate), seed)
    speech = np.unique(spans[~held].reshape(-1, 2), axis=0)
    if variant.form == "frame":
        paths = _aligned(values, spans, _part(deadline, _ALIGNING), report)
        held = held[: len(paths)].repeat([len(path) for path in paths])
        seen = np.linalg.norm(values, axis=1) >= _SEEN
        cells = np.concatenate(paths)
        spans, held = (each[seen[cells].all(1)] for each in (cells[..., None] + (0, 1), held))
        said = (at + p.utterances for at, p in zip(starts, passages, strict=False))
        frames = np.concatenate([cells[:, 0], *(np.arange(*u) for each in said for u in each)])
        speech = np.unique(frames)[:, None] + (0, 1)
    if held.all() or not held.any():
        raise DataError("too few pairs are left to learn from; give more speech, or more --minutes")
    tensor = torch.from_numpy(values)
    if variant.form == "frame":  # its graph is given the frames before they are weighed
        normalize(tensor, out=tensor)
    sides = (np.stack([speech, speech], 1), spans[~held], spans[held])
    plain, wanted, checked = (_Examples(tensor, each, variant.batch) for each in sides)
    return plain, wanted, checked


def _held_out(places: np.ndarray, seed: int) -> np.ndarray:
    """All the pairs of a few places, so that one side of each has never been seen."""
    turns = np.random.default_rng(seed).permutation(places.max() + 1)[places].min(1)
    held = turns <= np.quantile(turns, _HELD, method="lower")
    return held if held.mean() < 0.5 else np.arange(len(held)) % round(1 / _HELD) == 0


def _aligned(
    values: np.ndarray, spans: np.ndarray, until: float, report: OnProgress
) -> list[np.ndarray]:
    """The (cells, 2) frames that correspond, for as many of the pairs as there is time for."""
    paths: list[np.ndarray] = []
    for (first, stop), (other, end) in spans:
        if len(paths) % 256 == 0:
            if paths and time.monotonic() > until:
                break
            report(Progress("Aligning pairs", len(paths) / len(spans)))
        path = align(values[first:stop], values[other:end], distance="dot").path
        paths.append(np.add(path, (first, other)))
    return paths


def _checks(network: Autoencoder, held: _Examples) -> list[tuple[Tensor, Tensor]]:
    with torch.no_grad():
        parts = network.encoder(*held.taken(torch.arange(1))).shape[1]
    chosen = torch.randperm(len(held))[: _CHECKED // (POINTS if network.recurrent else 1)]
    return [held.taken(each) for each in torch.split(chosen, _RIVALS // parts)]


def _start(network: Autoencoder, frames: Tensor, lengths: Tensor) -> Tensor:
    """The code that a residual encoder gives before it has learnt."""
    return normalize(downsampled(frames, lengths) if network.recurrent else frames, dim=2)


def _likeness(code: Tensor) -> Tensor:
    """Of each part on one side of the pairs to each on the other."""
    own, partners = normalize(code, dim=2).flatten(0, 1).chunk(2)
    return own @ partners.T / _TEMPERATURE


def _confusion(likeness: Tensor) -> Tensor:
    partners = torch.arange(len(likeness))
    return (cross_entropy(likeness, partners) + cross_entropy(likeness.T, partners)) / 2


def _loss(
    network: Autoencoder, frames: Tensor, lengths: Tensor, contrast: float, anchor: float
) -> Tensor:
    """Each side of each pair must rebuild the other."""
    code, half = network.encoder(frames, lengths), len(frames) // 2
    errors = (network.rebuilt(code, frames.shape[1]).roll(half, 0) - frames).square().sum(2)
    loss = errors[torch.arange(frames.shape[1]) < lengths[:, None]].mean()
    if contrast:
        loss = loss + contrast * _confusion(_likeness(code))
    if anchor:
        kept = (normalize(code, dim=2) * _start(network, frames, lengths)).sum(2)
        loss = loss + anchor * (1 - kept.mean())
    return loss
