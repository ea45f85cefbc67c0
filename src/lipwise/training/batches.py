"""Examples to padded batches.

Words that follow each other in a recording share one window of frames, so each frame passes through
the network once an epoch, however many words it is context for.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lipwise.frames import CLIP, Span
from lipwise.presets import Recipe
from lipwise.recognizers.examples import Example, by_recording
from lipwise.recognizers.words import CONTEXT, MARGIN, Manner
from lipwise.streams.reel import Reel
from lipwise.training.clips import Variation, padded, plain
from lipwise.training.team import Team

_LONGEST_WINDOW = 75  # frames, unless one example is longer
_BARE = 0.15  # the share of windows that lose their context, as a word cut from its video does


class Batch(NamedTuple):
    inputs: dict[str, Tensor]  # as a `Network` takes them
    valid: Tensor  # (clips, time), false on padding
    clip: Tensor  # (words,): the clip that each word is in
    cover: Tensor  # (words, time): how much of each frame the word covers
    label: Tensor  # (words,)
    between: Tensor  # (clips, time): how much of each frame is known to be outside every word
    own: Tensor  # (): the share of each clip that is its own; the rest is of the clip before it

    def to(self, device: torch.device) -> "Batch":
        inputs = {name: each.to(device, non_blocking=True) for name, each in self.inputs.items()}
        return Batch(inputs, *(tensor.to(device, non_blocking=True) for tensor in self[1:]))

    def partners(self) -> "Batch":
        """The same inputs, with the words that mixup brought into them."""
        hosts = (self.clip + 1) % len(self.valid)
        between = self.between.roll(1, 0) * self.valid
        return self._replace(clip=hosts, cover=self.cover * self.valid[hosts], between=between)


@dataclass(frozen=True)
class Plan:
    """What batches depend on, other than their examples."""

    labels: Sequence[str]
    manner: Manner
    recipe: Recipe
    seed: int = 1
    boundary: bool = False  # a network is told where the word is, so each needs its own window
    noise: Sequence[Reel] = ()
    team: Team = field(default_factory=Team)


@dataclass(frozen=True)
class _Window:
    examples: list[Example]
    labelled: np.ndarray  # (spans, 2): every span of the recording, held-out ones too


class _Clip(NamedTuple):
    streams: dict[str, np.ndarray]
    covers: np.ndarray  # (words, time)
    labels: list[int]
    between: np.ndarray
    boundary: np.ndarray


class Batches:
    """Batch number `step` depends only on the seed and on `step`, so a run can resume anywhere."""

    def __init__(self, examples: Sequence[Example], others: Sequence[Example], plan: Plan) -> None:
        """`others` are not used, except that their frames are not taken to be between words."""
        self._plan, self._manner = plan, plan.manner
        self._classes = {label: index for index, label in enumerate(plan.labels)}
        labelled = {
            group[0].reel.key: np.array([example.span for example in group])
            for group in by_recording([*examples, *others])
        }
        self._windows = [
            _Window(run, labelled[group[0].reel.key])
            for group in by_recording(examples)
            for run in self._runs(group)
        ]
        talkers = [window.examples[0].reel for window in self._windows]
        self._variation = Variation(plan.recipe, plan.noise, talkers)
        frames = sum(
            plan.manner.window or self._core(window.examples).length + 2 * MARGIN
            for window in self._windows
        )
        self._count = int(np.clip(round(frames / CLIP / plan.recipe.batch), 1, len(self._windows)))
        self._order = (-1, np.empty(0, int))  # the latest epoch, and its windows

    def __len__(self) -> int:
        """Batches in an epoch."""
        return self._count

    def __getitem__(self, step: int) -> Batch:
        """This process's share of a batch for training."""
        (epoch, index), seed, team = divmod(step, len(self)), self._plan.seed, self._plan.team
        if self._order[0] != epoch:
            rng = np.random.default_rng([seed, 0, epoch])
            self._order = (epoch, rng.permutation(len(self._windows)))
        chosen = self._order[1][index :: len(self)]
        # A norm needs two clips, so a batch with too few repeats them.
        chosen = np.resize(chosen, max(len(chosen), 2 * team.size))[team.rank :: team.size]
        rng = np.random.default_rng([seed, 1, step, team.rank])
        batch = _collate([self._varied(self._windows[k], rng) for k in chosen])
        return batch._replace(own=self._variation.blend(batch.inputs, rng))

    def plain(self, index: int) -> Batch:
        """Framed as they are when read."""
        clips = []
        for window in self._windows[index :: len(self)]:
            extent = self._extent(window.examples, 1, 1)
            clips.append(self._clip(window, plain(window.examples[0].reel, extent), extent))
        return _collate(clips)

    def _runs(self, examples: list[Example]) -> list[list[Example]]:
        runs = [examples[:1]]
        for example in examples[1:]:
            near = example.span.start - runs[-1][-1].span.end < CONTEXT
            fits = example.span.end - runs[-1][0].span.start <= _LONGEST_WINDOW
            if self._manner.spans and near and fits and not self._plan.boundary:
                runs[-1].append(example)
            else:
                runs.append([example])
        return runs

    def _core(self, examples: list[Example]) -> Span:
        words = [self._manner.word_in(example.span, example.motion) for example in examples]
        return Span(words[0].start, max(word.end for word in words))

    def _extent(self, examples: list[Example], before: float, after: float) -> Span:
        """The words, with these multiples of the usual surroundings."""
        core, manner = self._core(examples), self._manner
        whole = Span(0, len(examples[0].reel))
        room = whole if manner.spans or manner.window else examples[0].span
        usual: tuple[float, float] = (CONTEXT, CONTEXT) if manner.spans else (MARGIN, MARGIN)
        if manner.window:
            clip = manner.clip(core, whole)
            usual = (core.start - clip.start, clip.end - core.end)
        start, end = core.widened(before * usual[0], room), core.widened(after * usual[1], room)
        return Span(start.first, end.stop)

    def _varied(self, window: _Window, rng: np.random.Generator) -> _Clip:
        """The thesis's variable length, then the changes to pictures and sound."""
        before, after = rng.random(2)
        if self._manner.window:
            before, after = (1, 1) if self._plan.boundary else (before, after)
        elif rng.random() < _BARE:
            first, last = sorted(rng.integers(len(window.examples), size=2))
            window = _Window(window.examples[first : last + 1], window.labelled)
            before = after = 0
        elif self._manner.spans:
            before, after = before**3, after**3  # context is mostly short, which saves time
        else:
            before, after = 2 * before, 2 * after  # centred on what reading keeps
        extent = self._extent(window.examples, before, after)
        length = self._variation.length(extent, rng)
        streams = self._variation.clip(window.examples[0].reel, extent, length, rng)
        return self._clip(window, streams, extent)

    def _clip(self, window: _Window, streams: dict[str, np.ndarray], extent: Span) -> _Clip:
        time = len(next(iter(streams.values())))

        def covers(spans: Sequence[Span] | np.ndarray) -> np.ndarray:
            moved = (np.asarray(spans) - extent.start) * time / extent.length
            return np.array([Span(*span).coverage(0, time) for span in moved])

        labels = [self._classes[example.text] for example in window.examples]
        boundary = covers([self._core(window.examples)])[0]
        if not self._manner.spans:
            return _Clip(streams, np.ones((1, time)), labels, np.zeros(time), boundary)
        starts, ends = window.labelled.T
        taken = covers(window.labelled[(starts < extent.end) & (ends > extent.start)]).sum(0)
        words = covers([example.span for example in window.examples])
        return _Clip(streams, words, labels, np.maximum(1 - taken, 0), boundary)


def _collate(clips: list[_Clip]) -> Batch:
    inputs, valid = padded([clip.streams for clip in clips])
    owners = np.repeat(np.arange(len(clips)), [len(clip.labels) for clip in clips])
    cover = np.zeros((len(owners), valid.shape[1]), np.float32)
    between, boundary = np.zeros((2, *valid.shape), np.float32)
    for index, clip in enumerate(clips):
        length = len(clip.between)
        cover[owners == index, :length] = clip.covers
        between[index, :length], boundary[index, :length] = clip.between, clip.boundary
    labels = np.concatenate([clip.labels for clip in clips])
    return Batch(
        {**inputs, "boundary": torch.from_numpy(boundary)},
        valid,
        *map(torch.from_numpy, (owners, cover, labels, between)),
        own=torch.tensor(1.0),
    )  # type: ignore[misc]
