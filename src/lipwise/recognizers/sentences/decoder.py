"""The one decoder: scores of states in; the likeliest words, their times and their rivals out."""

import heapq
import math
from collections.abc import Iterator
from dataclasses import astuple, dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from lipwise.kernels import beam
from lipwise.kernels.beam import PAUSE, Lattice
from lipwise.language.automaton import Automaton
from lipwise.recognizers.sentences.topology import Topology
from lipwise.recognizers.sentences.vocabulary import Vocabulary, language_of, tree_of

PAUSE_COST = 0.7  # nats
_AGAIN_COST = 2.0  # for a further sentence in one stretch
_WORD_BEAM = 0.7  # of the beam
_MOST_TOKENS = 6000
_RETRIES = (1, 4, 50)  # times the beam, until some path ends as the language allows
_CAUTION = 0.6  # on the acoustic cost in confidences, which would else be too sure
_LEAST_SHARE = 1e-4  # of the probability, for a word to be counted as a rival
_MOST_STEPS = 200_000  # of the search for other sentences


@dataclass(frozen=True)
class Balance:
    """A sentence costs its language cost, a `penalty` a word, and its acoustic cost / `weight`."""

    weight: float
    penalty: float = 0.0
    beam: float = 14.0  # paths that cost this much more than the best are dropped

    def __post_init__(self) -> None:
        if not (min(self.weight, self.beam) >= 1e-3 and all(abs(x) <= 1e3 for x in astuple(self))):
            raise ValueError("the balance is out of range")


class Spoken(NamedTuple):
    word: int
    start: int  # frames
    stop: int


class Path(NamedTuple):
    words: tuple[Spoken, ...]
    cost: float
    language: float  # the part of that which is the language model's
    acoustic: float  # and the rest

    @property
    def said(self) -> tuple[int, ...]:
        return tuple(each.word for each in self.words)


class Readings:
    """All the good paths through one stretch."""

    def __init__(
        self, lattice: Lattice, ends: np.ndarray, words: np.ndarray, balance: Balance
    ) -> None:
        """`ends` is the cost of stopping at each point, and `words` each pronunciation's word."""
        self._lattice, self._ends, self._balance = lattice, ends, balance
        self._word = np.append(words, PAUSE)[lattice.links[:, 2]]

    def paths(self) -> Iterator[Path]:
        """Different sentences, the likeliest first: A* from the end, knowing each best start."""
        (points, links, costs, totals), ends = self._lattice, self._ends
        order = np.argsort(links[:, 1], kind="stable")
        first = np.searchsorted(links[order, 1], np.arange(len(points) + 1))
        last = np.flatnonzero(ends < math.inf)
        # Of equally good ways, the one nearest to the start goes first.
        queue: list[Any] = [
            (totals[p] + ends[p], p, (), (), ends[p], ends[p]) for p in last.tolist()
        ]
        heapq.heapify(queue)
        seen: set[tuple[int, tuple[int, ...]]] = set()
        while queue and len(seen) < _MOST_STEPS:
            total, point, said, words, cost, language = heapq.heappop(queue)
            if (point, said) in seen:
                continue
            seen.add((point, said))
            if point == 0:
                yield Path(words, float(total), float(language), float(total - language))
            for arc in order[first[point] : first[point + 1]].tolist():
                source, word = int(links[arc, 0]), int(self._word[arc])
                more = (Spoken(word, int(points[source, 0]), int(points[point, 0])),) * (word >= 0)
                spent, told = cost + costs[arc, 0], (word,) * len(more) + said
                entry = (source, told, more + words, spent, language + costs[arc, 1])
                heapq.heappush(queue, (totals[source] + spent, *entry))

    def misfit(self, path: Path) -> float:
        """The nats by which its states fall short of the best, for each frame of its words."""
        acoustic = path.acoustic - len(path.words) * self._balance.penalty
        spoken = sum(each.stop - each.start for each in path.words)
        return acoustic * self._balance.weight / spoken if spoken else 0.0

    @cached_property
    def _shares(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Of each arc that matters: its word, its first and last frames, and its probability."""
        points, links, costs, _ = self._lattice
        (sources, targets, _), own = links.T, costs @ [_CAUTION, 1 - _CAUTION]
        start = np.where(np.arange(len(points)) == 0, 0, math.inf)
        before = beam.sweep(sources, targets, own, start, soft=True)
        after = beam.sweep(targets[::-1], sources[::-1], own[::-1], self._ends, soft=True)
        shares = np.exp(after[0] - before[sources] - own - after[targets])
        kept = shares > _LEAST_SHARE
        return self._word[kept], points[links[kept, :2], 0], shares[kept]

    def rivals(self, spoken: Spoken) -> list[tuple[int, float]]:
        """The probability of each word where that one is surest, the likeliest first."""
        words, frames, shares = self._shares
        near = (frames[:, 0] < spoken.stop) & (frames[:, 1] > spoken.start) & (words >= 0)
        words, frames, shares = words[near], frames[near], shares[near]
        times = np.arange(spoken.start, spoken.stop)[:, None]
        held = ((frames[:, 0] <= times) & (times < frames[:, 1])) * shares
        surest = held[(held @ (words == spoken.word)).argmax()]
        known, which = np.unique(words, return_inverse=True)
        totals = np.bincount(which, surest, len(known)).clip(0, 1)
        return [(int(known[k]), float(totals[k])) for k in np.argsort(-totals) if totals[k] > 0]


class Decoder:
    """Threads may share it."""

    def __init__(self, topology: Topology, vocabulary: Vocabulary, automaton: Automaton) -> None:
        self._tree, order = tree_of(vocabulary, topology)
        self._language = language_of(automaton, vocabulary, order)
        self._words, self._moves = vocabulary.word[order], topology.moves

    def warm_up(self) -> None:
        """Compile the search now."""
        beam.warm_up()
        if readings := self.decode(np.zeros((8, len(self._moves)), np.float32), Balance(1), True):
            readings.rivals(Spoken(0, 0, 1))

    def decode(self, scores: np.ndarray, balance: Balance, again: bool = False) -> Readings | None:
        """`scores` is (time, states). `again` allows any number of sentences. None if none fits."""
        if scores.shape[1] != len(self._moves):
            raise ValueError("the scores do not fit the states")
        costs = np.subtract(scores.max(1, keepdims=True), scores, dtype=np.float32, order="C")
        costs = np.fmin(costs / np.float32(balance.weight), np.float32(1e4))
        stay, leave = np.ascontiguousarray(self._moves.T / -balance.weight)
        for widening in _RETRIES:
            width = float(widening * balance.beam)
            how = beam.Search(
                *(stay, leave, float(balance.penalty), PAUSE_COST),
                *(_AGAIN_COST if again else math.inf, width, _WORD_BEAM * width, _MOST_TOKENS),
            )
            lattice = beam.search(costs, self._tree, self._language, how)
            frames, states = lattice.points.T
            ends = np.where(frames == len(scores), self._language.final[states], math.inf)
            if again:
                ends[(frames == len(scores)) & (states == self._language.start)] = 0
            if ends.min() < math.inf:
                return Readings(lattice, ends.astype(float), self._words, balance)
        return None
