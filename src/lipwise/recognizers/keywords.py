"""Keywords that were learned from pictures: which of them are said, where, and what is shown."""

import math
from collections.abc import Callable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property
from itertools import pairwise, zip_longest
from pathlib import Path
from threading import Event
from typing import NamedTuple

import numpy as np

from lipwise.errors import MediaError, UsageError
from lipwise.frames import Span
from lipwise.language.text import fold
from lipwise.modelfile import ModelFile
from lipwise.results import Candidate, Word
from lipwise.runtime import Graph
from lipwise.streams.features import Features, Passage
from lipwise.streams.lips import LipOptions
from lipwise.streams.sight import Eye
from lipwise.streams.track import Track

KIND = "keywords"

_OVERLAP = 1.0  # seconds that two windows share
_EDGE = 0.35  # seconds at a window's cut end, in which no word is placed
_WHOLE = 1.5  # windows, up to which a recording is taken whole
_BRIEFEST = 0.02  # seconds that a word keeps beside others
_BATCH = 16  # windows
_STIRRING, _STILL = 0.7, 0.01  # a word in a place that never has this strength keeps so little
_FADED = 2.0  # the fall in evidence at which a word ends
_SECONDS = (0.15, 0.5)  # on either side of its peak, at the least and at the most


class Heard(NamedTuple):
    """Of each window of a passage, for some words. A short passage is one window."""

    chances: np.ndarray  # (windows, words)
    times: np.ndarray  # (windows, words, 2) where each is said, if it is
    places: np.ndarray  # (windows, size) in the shared space
    windows: np.ndarray  # (windows, 2) their own times


class KeywordReader:
    """Threads may share it."""

    def __init__(self, content: ModelFile) -> None:
        about = content.description
        self.labels = tuple(map(str, about["labels"]))
        self.columns = {fold(label): column for column, label in enumerate(self.labels)}
        self.stops, self.labelled_by = frozenset(about["stop_words"]), about["labelled_by"]
        self.threshold, self.priors = float(about["threshold"]), content.arrays["priors"]
        self.features = Features.of(about["features"], content.graphs)
        self._speech, self._stride = Graph(content.graphs["speech"]), int(about["stride"])
        self._window = math.ceil(about["window"] * self.features.rate / self._stride) * self._stride
        self._eye = about["eye"] and Eye(**about["eye"])
        self._weight, self._bias = content.arrays["weight"], content.arrays["bias"]
        self._pooled = _POOLINGS[about["pooling"]]
        self._sight = content.graphs.get("sight")
        if not (2 * _OVERLAP <= about["window"] <= 600 and 1 <= self._stride <= 64):
            raise ValueError("its window or stride is out of range")
        if self._eye and not 8 <= self._eye.side <= 1024:
            raise ValueError("its pictures' side is out of range")

    def try_out(self) -> None:
        blank = np.zeros((self._stride, self.features.width), np.float32)
        if not self.chances(blank).shape == self.priors.shape == (len(self.columns),):
            raise ValueError("it scores other words than it lists")
        if not (np.isfinite(self._weight).all() and np.isfinite(self._bias).all()):
            raise ValueError("its last layer is not all numbers")

    def open(
        self, options: LipOptions, streams: tuple[str, ...], path: Path, threads: int, stop: Event
    ) -> Track:
        return self.features.front.open(options, streams, path, threads, stop)

    def with_threshold(self, threshold: float) -> "KeywordReader":
        if not 0 <= threshold <= 1:
            raise UsageError(f"threshold is {threshold:g}; give a probability from 0 to 1")
        other = copy(self)
        other.threshold = threshold
        return other

    def read(self, track: Track, span: Span, *, given: bool, closed: bool) -> list[Word]:
        """The bag of words over the threshold, in order of time. A long passage may repeat one."""
        passage = self.features.passage(track, span)
        whole = passage.seconds(0), passage.seconds(len(passage.values))
        if not (closed or len(passage.utterances)):
            return [Word(None, *whole, 0.0, reason=track.activity(span).nothing)]
        heard = self.hear(passage)
        best = heard.chances.max(0)
        ranked = tuple(
            Candidate(self.labels[k], round(float(best[k]), 4)) for k in np.argsort(-best)[:5]
        )
        chosen = np.argwhere(heard.chances > self.threshold)
        if not len(chosen):
            if not closed:
                return [Word(None, *whole, ranked[0].score, ranked, "poor fit")]
            chosen = np.argwhere(heard.chances == best.max())[:1]
        said: dict[int, list[Word]] = {}
        for window, k in chosen.tolist():
            score = round(float(heard.chances[window, k]), 4)
            start, end = heard.times[window, k].tolist()
            word = Word(self.labels[k], start, end, score)
            own = said.setdefault(k, [])
            if own and word.start < own[-1].end:  # both windows heard the same saying
                word = max(word, own.pop(), key=lambda each: each.score)
            own.append(word)
        return _in_turn([word for own in said.values() for word in own])

    def hear(self, passage: Passage, words: Sequence[int] | slice = slice(None)) -> Heard:
        parts, rate = [], passage.rate
        active, last = np.append(0, np.cumsum(passage.strength > _STIRRING)), len(passage.values)
        for firsts, length, (odds, places, evidence) in self._run(passage, words):
            frames = firsts[:, None, None] + self._stride * _located(evidence, rate / self._stride)
            windows = np.stack([firsts, firsts + length], 1)
            # Half a word may pass for another. The next window hears it whole.
            cut = (windows > 0) & (windows < len(passage.values))
            inner = windows + cut * np.multiply((1, -1), _EDGE * rate)
            whole = (frames.mean(2) >= inner[:, :1]) & (frames.mean(2) <= inner[:, 1:])
            times, windows = (
                np.round((passage.first + np.minimum(each, len(passage.values))) / rate, 3)
                for each in (frames, windows)
            )
            still = active[frames[..., 0].clip(max=last)] == active[frames[..., 1].clip(max=last)]
            parts.append(
                (_chances(odds) * whole * np.where(still, _STILL, 1), times, places, windows)
            )
        return Heard(*map(np.concatenate, zip(*parts, strict=True)))

    def chances(self, values: np.ndarray) -> np.ndarray:
        """Of each word, in bare frames of the features."""
        passage = Passage(
            Path(), values, self.features.rate, 0, np.ones(len(values)), np.empty((0, 2))
        )
        return self.hear(passage).chances.max(0)

    def within(self, passage: Passage, spans: np.ndarray) -> np.ndarray:
        """(spans, words): each word's chance in its window, shared out by where its evidence is."""
        shares = np.zeros((len(spans), len(self.labels)), np.float32)
        for firsts, length, (odds, _, evidence) in self._run(passage):
            weights = np.exp(evidence - evidence.max(1, keepdims=True))
            weights *= (_chances(odds) / weights.sum(1))[:, None]
            for first, own in zip(firsts, weights, strict=True):
                near = np.flatnonzero((spans[:, 1] > first) & (spans[:, 0] < first + length))
                middles = first + (np.arange(len(own)) + 0.5) * self._stride
                inside = (middles >= spans[near, :1]) & (middles < spans[near, 1:])
                shares[near] = np.maximum(shares[near], inside @ own)
        return shares

    @property
    def sees(self) -> bool:
        return bool(self._eye and self._sight)

    def see(self, pictures: Sequence[Path]) -> Iterator[np.ndarray | MediaError]:
        """The place of each in the shared space."""
        for seen in self._eye.see(pictures):
            if isinstance(seen, MediaError):
                yield seen
            else:
                yield self._seeing(seen.astype(np.float32))[0][0]

    @cached_property
    def _seeing(self) -> Graph:
        return Graph(self._sight or b"")

    def _run(
        self, passage: Passage, words: Sequence[int] | slice = slice(None)
    ) -> Iterator[tuple[np.ndarray, int, tuple[np.ndarray, ...]]]:
        """A few windows at a time: their first frames, their length and the network's answers."""
        values = np.pad(passage.values, ((0, -len(passage.values) % self._stride), (0, 0)))
        length = len(values) if len(values) <= _WHOLE * self._window else self._window
        step = max(length - _OVERLAP * passage.rate, 1)
        count = math.ceil((len(values) - length) / step) + 1
        firsts = np.linspace(0, len(values) - length, count).astype(int)
        weight, bias = self._weight[:, :, words], self._bias[words]
        for some in np.split(firsts, range(_BATCH, count, _BATCH)):
            places, states = self._speech(values[some[:, None] + np.arange(length)])
            before, after = (len(weight) - 1) // 2, len(weight) // 2
            taps = (np.pad(states @ each, ((0, 0), (before, after), (0, 0))) for each in weight)
            evidence = bias + sum(own[:, k : k + states.shape[1]] for k, own in enumerate(taps))
            odds, evidence = self._pooled(evidence)
            yield some, length, (odds, places, evidence)


def _in_turn(words: list[Word]) -> list[Word]:
    """In order, with each overlap cut midway between the two middles."""
    words = sorted(words, key=lambda word: word.start + word.end)
    cuts = [(a.start + a.end + b.start + b.end) / 4 for a, b in pairwise(words)]
    placed, free = [], 0.0
    for word, cut, after in zip_longest(words, cuts, words[1:]):
        start = max(word.start, free)
        end = min(word.end, max(cut, after.start)) if after else word.end
        free = round(max(end, start + _BRIEFEST), 3)
        placed.append(replace(word, start=start, end=free))
    return placed


def _summed(evidence: np.ndarray) -> np.ndarray:
    top = evidence.max(1)
    return top + np.log(np.exp(evidence - top[:, None]).sum(1))


# From the last layer's (windows, time, words) to each word's log odds, and the evidence in time.
_POOLINGS: dict[str, Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]] = {
    "sum": lambda evidence: (_summed(evidence), evidence),
    "mean": lambda evidence: (_summed(evidence) - math.log(evidence.shape[1]), evidence),
    "peaks": lambda evidence: (evidence[:, -1], evidence[:, :-1]),
}


def _chances(odds: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-np.clip(odds, -60, 60), dtype=float))


def _located(evidence: np.ndarray, rate: float) -> np.ndarray:
    """(windows, words, 2) frames: the stretch round each word's peak of evidence."""
    peaks, frames = evidence.argmax(1), np.arange(evidence.shape[1])[:, None]
    away = frames - peaks[:, None]
    faded = evidence < evidence.max(1, keepdims=True) - _FADED
    least, most = (max(round(seconds * rate), 1) for seconds in _SECONDS)
    before = np.where(faded & (away < 0), -away - 1, most).min(1).clip(least, most)
    after = np.where(faded & (away > 0), away - 1, most).min(1).clip(least, most)
    return np.stack([peaks - before, peaks + after + 1], 2).clip(0, evidence.shape[1])
