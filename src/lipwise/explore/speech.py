"""The utterances of a corpus, cut at its pauses and laid end to end on one clock."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipwise.explore.embedding import main_axes
from lipwise.kernels.distances import unit
from lipwise.streams.activity import utterances
from lipwise.streams.features import Passage

RATE = 50  # frames a second, whatever the features' own
SHORTEST = 4  # frames in an utterance

_WIDTH = 40  # principal components of a frame
_SAMPLE = 20_000  # frames from which they are found
_PAUSE = 8  # frames
_LONGEST = 20 * RATE
_ALONE, _LISTED = 1.1 * RATE, 0.8  # a list has such a share of its speech in utterances so short
_NEARBY = 3 * RATE // 2  # frames on either side
_FAINT = 0.45  # the strength down to which the edge of a word holds something of it
_FADING = 5  # frames for which it may be that faint
_RANGE = 42  # decibels below the strongest sound nearby, under which nothing counts
_VOWEL_RANGE, _VOWEL_RISE = 32, 10  # the same for sonority, and its rise over the background
_BREATH = 25  # decibels by which a stretch that is no speech falls short of the vowels near it


class Heard(NamedTuple):
    passage: Passage
    sonority: np.ndarray | None = None  # in decibels for each of its frames, if it has a voice


@dataclass(frozen=True)
class Speech:
    passages: Sequence[Passage]
    values: np.ndarray  # (frames, width) of length 1
    sonority: np.ndarray  # (frames,) level throughout an utterance that has none
    bounds: np.ndarray  # utterance u has the frames from bounds[u] up to bounds[u + 1]
    places: np.ndarray  # (utterances, 2) its passage's number, and its first frame in that

    @classmethod
    def of(cls, heard: Sequence[Heard]) -> "Speech | None":
        """None if nothing is said."""
        parts, levels, places = [], [], []
        passages = [each.passage for each in heard]
        owned = own_frames(passages)
        for number, (passage, sonority) in enumerate(heard):
            times = np.arange(len(passage.values) * RATE // passage.rate) + 0.5
            picks = (times * passage.rate / RATE).astype(int)
            if len(picks) < SHORTEST:
                continue
            if sonority is None:
                level, spans = np.zeros(len(picks)), passage.utterances * RATE // passage.rate
            else:
                level, spans = sonority[picks], _voiced(passage.strength[picks], sonority[picks])
            spans = spans.clip(*owned[number] * RATE // passage.rate)
            for first, stop in spans[spans[:, 1] - spans[:, 0] >= SHORTEST].astype(int):
                parts.append((passage.values, picks[first:stop]))
                levels.append(level[first:stop])
                places.append((number, first))
        if not parts:
            return None
        bounds = np.cumsum([0, *map(len, levels)])
        step = bounds[-1] // _SAMPLE + 1
        axes = main_axes(np.concatenate([own[picks[::step]] for own, picks in parts]), _WIDTH)
        values = np.concatenate([unit(own[picks] @ axes) for own, picks in parts])
        return cls(passages, values, np.concatenate(levels), bounds, np.array(places))

    @property
    def seconds(self) -> float:
        return len(self.values) / RATE

    @property
    def is_list(self) -> bool:
        """Whether it is mostly single words, with pauses between them."""
        lengths = np.diff(self.bounds)
        return bool(lengths[lengths <= _ALONE].sum() >= _LISTED * lengths.sum())

    def utterance(self, frames: np.ndarray) -> np.ndarray:
        """The one that holds each."""
        return np.searchsorted(self.bounds, frames, "right") - 1

    def located(self, spans: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The number of each span's passage, and the span in that passage's own frames."""
        own = self.utterance(spans[:, 0])
        numbers, firsts = self.places[own].T
        inside = spans + (firsts - self.bounds[own])[:, None]
        return numbers, inside * self.passages[0].rate / RATE


def own_frames(passages: Sequence[Passage]) -> np.ndarray:
    """The first and the stop of what each passage shares with no longer one of its recording.

    Where rows of a manifest overlap, the speech would otherwise be found twice, and match itself.
    """
    owned, recordings = np.zeros((len(passages), 2), int), defaultdict(list)
    for number, passage in enumerate(passages):
        recordings[passage.path].append((passage.first, len(passage.values), number))
    for rows in recordings.values():
        free = np.ones(max(first + length for first, length, _ in rows), bool)
        for first, length, number in sorted(rows, key=lambda row: -row[1]):
            if len(left := np.flatnonzero(free[first : first + length])):
                owned[number] = left[0], left[-1] + 1
            free[first : first + length] = False
    return owned


def nearby(values: np.ndarray, before: int, after: int) -> np.ndarray:
    """Row k has the values from k - before to k + after, with those at the ends repeated."""
    return sliding_window_view(np.pad(values, (before, after), "edge"), before + after + 1)


def _voiced(strength: np.ndarray, sonority: np.ndarray) -> np.ndarray:
    """Unlike the utterances that are read, these keep a weak first or last word."""
    vowels = nearby(sonority, _NEARBY, _NEARBY).max(1)
    quiet = np.percentile(nearby(sonority, 2 * _NEARBY, 2 * _NEARBY)[::_PAUSE], 10, 1)
    floor = np.maximum(vowels - _VOWEL_RANGE, quiet.repeat(_PAUSE)[: len(vowels)] + _VOWEL_RISE)
    audible = strength > nearby(strength, _NEARBY, _NEARBY).max(1) * 10 ** (-_RANGE / 20)
    sure = (audible & (strength > 1)) | (sonority > floor)
    fading = audible & (strength > _FAINT) & nearby(sure, _FADING, _FADING).any(1)
    # Above the threshold, the sonority says where an overlong utterance is best cut.
    going = (sure | fading) * (2 + sonority - sonority.min())
    short = sonority - nearby(vowels, _NEARBY, _NEARBY).max(1)
    spans = [
        (first, stop)
        for first, stop in utterances(going, 0, 1, _PAUSE, _LONGEST)
        if short[int(first) : int(stop)].max() > -_BREATH
        and strength[int(first) : int(stop)].max() > 1
    ]
    found = np.array(spans, int).reshape(-1, 2)
    # A stop consonant begins before it is heard.
    found[:, 0] = np.maximum(found[:, 0] - 1, np.append(0, found[:-1, 1]))
    return found
