"""Transcribed sentences to padded batches: windows of aligned states, or whole ones for CTC."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lipwise.frames import CLIP, Span
from lipwise.recognizers.examples import Example
from lipwise.recognizers.sentences.observations import STEPS
from lipwise.training.clips import Streams, Variation, padded, plain
from lipwise.training.run import Run

_WINDOW = 44  # frames
_OVERHANG = 14  # frames by which a window may pass the first or last word, where there is room
_PAUSE_SHARE = 0.1  # of the windows, which lie anywhere
_EVENNESS = 0.5  # a speaker is drawn in proportion to their speech to this power
_JITTER = 0.15  # of a length, by which the order that groups like lengths is shaken


class Batch(NamedTuple):
    inputs: dict[str, Tensor]
    valid: Tensor
    chosen: list[int]  # the example of each clip
    states: Tensor  # (clips, time, STEPS)
    own: Tensor  # (): as for words

    def to(self, device: torch.device) -> "Batch":
        inputs = {name: each.to(device, non_blocking=True) for name, each in self.inputs.items()}
        moved = (each.to(device, non_blocking=True) for each in (self.valid, self.states, self.own))
        return Batch(inputs, next(moved), self.chosen, *moved)


class Whole:
    """Sentences of like length together. A batch depends only on the seed and its step."""

    def __init__(self, examples: Sequence[Example], run: Run, states: Sequence[np.ndarray]) -> None:
        """`states` has a number for each 10 ms of each example."""
        self._examples, self._run, self._aligned = examples, run, states
        self._extents = [Span(each.span.first, each.span.stop) for each in examples]
        self._lengths = np.array([extent.length for extent in self._extents])
        self._variation = Variation(run.design.recipe, run.noise, [e.reel for e in examples])
        self._frames = run.design.recipe.batch * CLIP
        self._count = int(np.clip(round(self._lengths.sum() / self._frames), 1, len(examples)))
        self._epoch: tuple[int, list[np.ndarray]] = (-1, [])

    def __len__(self) -> int:
        return self._count

    def __getitem__(self, step: int) -> Batch:
        team, rng = self._run.team, np.random.default_rng([self._run.seed, 1, step])
        chosen = self._choose(step, rng)
        chosen = np.resize(chosen, max(len(chosen), 2 * team.size))[team.rank :: team.size]
        rng = np.random.default_rng([self._run.seed, 2, step, team.rank])
        clips, states = [], []
        for index in chosen:
            extent, length = self._cut(index, rng)
            clips.append(self._variation.clip(self._examples[index].reel, extent, length, rng))
            states.append(self._states(index, extent, length))
        batch = _collate(clips, chosen.tolist(), states)
        return batch._replace(own=self._variation.blend(batch.inputs, rng))

    def plain(self, index: int) -> Batch:
        """One sentence, as it is when read."""
        extent = self._extents[index]
        states = self._states(index, extent, int(extent.length))
        return _collate([plain(self._examples[index].reel, extent)], [index], [states])

    def _choose(self, step: int, rng: np.random.Generator) -> np.ndarray:
        epoch, index = divmod(step, len(self))
        if self._epoch[0] != epoch:
            rng = np.random.default_rng([self._run.seed, 0, epoch])
            order = np.argsort(self._lengths * rng.uniform(1, 1 + _JITTER, len(self._lengths)))
            ends = self._lengths[order].cumsum()
            cuts = np.searchsorted(ends, np.arange(1, len(self)) * ends[-1] / len(self))
            groups = [group if len(group) else order[-1:] for group in np.split(order, cuts)]
            self._epoch = epoch, [groups[k] for k in rng.permutation(len(groups))]
        return self._epoch[1][index]

    def _cut(self, index: int, rng: np.random.Generator) -> tuple[Span, int]:
        """The frames to take, and how many to make of them."""
        return self._extents[index], self._variation.length(self._extents[index], rng)

    def _states(self, index: int, extent: Span, length: int) -> np.ndarray:
        places = (np.arange(length * STEPS) + 0.5) * extent.length / length
        start = (extent.first - self._extents[index].first) * STEPS
        return self._aligned[index][start + places.astype(int)]


class Windows(Whole):
    """Stretches of one length from anywhere, with rare speakers drawn more than their share."""

    def __init__(
        self, examples: Sequence[Example], run: Run, states: Sequence[np.ndarray], quiet: int
    ) -> None:
        """The states under `quiet` are pauses."""
        super().__init__(examples, run, states)
        self._speech = [np.flatnonzero(own >= quiet)[[0, -1]] / STEPS for own in states]
        sizes = np.ptp(self._speech, 1) + _OVERHANG
        totals = Counter[str | None]()
        for example, size in zip(examples, sizes, strict=True):
            totals[example.speaker] += size
        shares = sizes * np.array([totals[e.speaker] for e in examples]) ** (_EVENNESS - 1)
        self._shares = shares / shares.sum()
        self._count = max(round(sizes.sum() / self._frames), 1)

    def _choose(self, step: int, rng: np.random.Generator) -> np.ndarray:
        return rng.choice(len(self._shares), round(self._frames / _WINDOW), p=self._shares)

    def _cut(self, index: int, rng: np.random.Generator) -> tuple[Span, int]:
        whole, taken = self._extents[index], self._variation.length(Span(0, _WINDOW), rng)
        room = Span(*(whole.start + self._speech[index])).widened(_OVERHANG, whole)
        if rng.random() < _PAUSE_SHARE:
            room = whole
        # A little past either end, or the first and last words would seldom be seen.
        low, high = sorted((room.start - taken / 8, room.end - taken * 7 / 8))
        start = max(min(round(rng.uniform(low, high)), whole.stop - taken), whole.first)
        extent = Span(start, min(start + taken, whole.stop))
        return extent, max(round(extent.length * _WINDOW / taken), 1)


def _collate(clips: list[Streams], chosen: list[int], states: list[np.ndarray]) -> Batch:
    inputs, valid = padded(clips)
    targets = np.zeros((len(clips), valid.shape[1] * STEPS), np.int64)
    for row, own in zip(targets, states, strict=True):
        row[: len(own)] = own
    aligned = torch.from_numpy(targets).reshape(*valid.shape, STEPS)
    return Batch(inputs, valid, chosen, aligned, torch.tensor(1.0))
