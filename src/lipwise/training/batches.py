"""Examples to padded batches.

Words that follow each other in a recording share one window of frames, so each frame passes through
the network once an epoch, however many words it is context for.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from lipwise.frames import VIEW, Span
from lipwise.presets import Recipe
from lipwise.recognizers.examples import Example, by_recording
from lipwise.recognizers.words import CONTEXT, MARGIN, Manner
from lipwise.streams.encoder import network_view
from lipwise.training import augment

_LONGEST_WINDOW = 75  # frames, unless one example is longer
_BARE = 0.15  # the share of windows that lose their context, as a word cut from its video does


class Batch(NamedTuple):
    crops: Tensor  # (clips, time, VIEW, VIEW) uint8
    valid: Tensor  # (clips, time), false on padding
    clip: Tensor  # (words,): the clip that each word is in
    cover: Tensor  # (words, time): how much of each frame the word covers
    label: Tensor  # (words,)
    between: Tensor  # (clips, time): how much of each frame is known to be outside every word
    own: Tensor  # (): the share of each clip that is its own; the rest is of the clip before it

    def to(self, device: torch.device) -> "Batch":
        return Batch(*(tensor.to(device) for tensor in self))

    def partners(self) -> "Batch":
        """The same crops, with the words that mixup brought into them."""
        hosts = (self.clip + 1) % len(self.crops)
        between = self.between.roll(1, 0) * self.valid
        return self._replace(clip=hosts, cover=self.cover * self.valid[hosts], between=between)


@dataclass(frozen=True)
class _Window:
    examples: list[Example]
    labelled: np.ndarray  # (spans, 2): every span of the recording, held-out ones too


class _Clip(NamedTuple):
    crops: np.ndarray
    covers: np.ndarray  # (words, time)
    labels: list[int]
    between: np.ndarray


class Batches:
    """Batch number `step` depends only on the seed and on `step`, so a run can resume anywhere."""

    def __init__(
        self,
        examples: Sequence[Example],
        others: Sequence[Example],
        labels: Sequence[str],
        manner: Manner,
        recipe: Recipe,
        seed: int,
    ) -> None:
        """`others` are not used, except that their frames are not taken to be between words."""
        self._manner, self._recipe, self._seed = manner, recipe, seed
        self._classes = {label: index for index, label in enumerate(labels)}
        labelled = {
            group[0].signal.key: np.array([example.span for example in group])
            for group in by_recording([*examples, *others])
        }
        self._windows = [
            _Window(run, labelled[group[0].signal.key])
            for group in by_recording(examples)
            for run in self._runs(group)
        ]
        frames = sum(self._core(window.examples).length + 2 * MARGIN for window in self._windows)
        self._count = int(np.clip(round(frames / recipe.batch_frames), 1, len(self._windows)))

    def __len__(self) -> int:
        """Batches in an epoch."""
        return self._count

    def augmented(self, step: int) -> Batch:
        epoch, index = divmod(step, len(self))
        order = np.random.default_rng([self._seed, 0, epoch]).permutation(len(self._windows))
        rng = np.random.default_rng([self._seed, 1, step])
        batch = _collate([self._varied(self._windows[k], rng) for k in order[index :: len(self)]])
        own = augment.mix(batch.crops.numpy(), self._recipe.mixup, rng)
        return batch._replace(own=torch.tensor(own))

    def plain(self, index: int) -> Batch:
        """Framed as they are when read."""
        clips = []
        for window in self._windows[index :: len(self)]:
            extent = self._extent(window.examples, 1, 1)
            crops, _ = window.examples[0].signal.read(extent.first, extent.stop)
            clips.append(self._clip(window, network_view(crops)[0], extent))
        return _collate(clips)

    def _runs(self, examples: list[Example]) -> list[list[Example]]:
        runs = [examples[:1]]
        for example in examples[1:]:
            near = example.span.start - runs[-1][-1].span.end < CONTEXT
            fits = example.span.end - runs[-1][0].span.start <= _LONGEST_WINDOW
            if self._manner.spans and near and fits:
                runs[-1].append(example)
            else:
                runs.append([example])
        return runs

    def _core(self, examples: list[Example]) -> Span:
        words = [self._manner.word_in(example.span, example.motion) for example in examples]
        return Span(words[0].start, max(word.end for word in words))

    def _extent(self, examples: list[Example], before: float, after: float) -> Span:
        """The words, with these multiples of the usual surroundings."""
        core, spans = self._core(examples), self._manner.spans
        room = Span(0, len(examples[0].signal)) if spans else examples[0].span
        usual = CONTEXT if spans else MARGIN
        start, end = (
            core.widened(before * usual, room).first,
            core.widened(after * usual, room).stop,
        )
        return Span(start, end)

    def _varied(self, window: _Window, rng: np.random.Generator) -> _Clip:
        """The thesis's variable length, then the changes to the pictures."""
        # Context is mostly short, which saves time; a margin is centred on what reading keeps.
        before, after = rng.random(2) ** 3 if self._manner.spans else 2 * rng.random(2)
        if rng.random() < _BARE:
            first, last = sorted(rng.integers(len(window.examples), size=2))
            window = _Window(window.examples[first : last + 1], window.labelled)
            before = after = 0
        extent = self._extent(window.examples, before, after)
        crops, _ = window.examples[0].signal.read(extent.first, extent.stop)
        crops = augment.stretch(crops, self._recipe.stretch, rng)
        crops = augment.reframe(crops, self._recipe.warp, rng)
        augment.mask_time(crops, self._recipe.time_mask, rng)
        return self._clip(window, crops, extent)

    def _clip(self, window: _Window, crops: np.ndarray, extent: Span) -> _Clip:
        def covers(spans: np.ndarray) -> np.ndarray:
            moved = (spans - extent.start) * len(crops) / extent.length
            return np.array([Span(*span).coverage(0, len(crops)) for span in moved])

        labels = [self._classes[example.text] for example in window.examples]
        if not self._manner.spans:
            return _Clip(crops, np.ones((1, len(crops))), labels, np.zeros(len(crops)))
        starts, ends = window.labelled.T
        taken = covers(window.labelled[(starts < extent.end) & (ends > extent.start)]).sum(0)
        words = covers(np.array([example.span for example in window.examples]))
        return _Clip(crops, words, labels, np.maximum(1 - taken, 0))


def _collate(clips: list[_Clip]) -> Batch:
    lengths = np.array([len(clip.crops) for clip in clips])
    owners = np.repeat(np.arange(len(clips)), [len(clip.labels) for clip in clips])
    time = max(lengths.max(), 2)
    crops = np.empty((len(clips), time, VIEW, VIEW), np.uint8)
    cover = np.zeros((len(owners), time), np.float32)
    between = np.zeros((len(clips), time), np.float32)
    for index, (clip, length) in enumerate(zip(clips, lengths, strict=True)):
        crops[index, :length] = clip.crops
        crops[index, length:] = clip.crops[-1]  # mixup blends this into longer clips
        cover[owners == index, :length] = clip.covers
        between[index, :length] = clip.between
    valid = np.arange(time) < lengths[:, None]
    labels = np.concatenate([clip.labels for clip in clips])
    return Batch(
        *map(torch.from_numpy, (crops, valid, owners, cover, labels, between)),
        own=torch.tensor(1.0),
    )  # type: ignore[misc]
