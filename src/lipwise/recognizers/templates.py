"""Taught examples as templates: how near some frames are to each word, and where words occur."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass
from itertools import chain
from typing import NamedTuple

import numpy as np

from lipwise.frames import Frames, Span
from lipwise.kernels.averaging import average
from lipwise.kernels.distances import DISTANCES, unit
from lipwise.kernels.dtw import Bank, Template, Warping
from lipwise.results import Candidate

_CANDIDATES = 5
_CENTRING_WORDS = 3  # with so many words, half of the examples' mean is taken out
_POOLED_EXAMPLES = 6  # the weight of the variance of all frames, beside that of one frame
_AVERAGE_FACTOR = 1.1  # an average lies nearer to everything than one example does
_LONE_FACTOR = 1.08  # on the limit of a word that has only one example to be near to
_NEAREST = 1e-4  # distances under this differ by rounding alone
_FILLER = 1.3  # times the limit; generous, since each find is then judged as a whole
_CLOSED_FILLER = 0.75  # times the spread, where whatever is said must be taken for some word
_WORD_COST = 0.04  # seconds of filler by which a further word must pay its way

_PLAIN = DISTANCES["mahalanobis"]
# A query's frames are longer or shorter than 1 where streams are weighed. As in a dot product,
# that length itself must cost nothing, so its share of the squared distance is taken off.
_MAHALANOBIS = _PLAIN._replace(
    query=lambda x: [(1 - (x * x).sum(1, keepdims=True)) / 2, *_PLAIN.query(x)],
    template=lambda means, spread: [np.ones_like(means[:, :1]), *_PLAIN.template(means, spread)],
    shiftable=False,
)


@dataclass(frozen=True)
class Tuning:
    """How an encoder's frames are best matched. Set on people that it was not trained on."""

    slope: float  # the weight of a step off the diagonal
    pace: float  # the share that a distance grows by, for each factor of e between the lengths
    crowding: float  # how far a template that lies near many other words is held back, up to 1
    spread: float  # the mean distance between words, where a model has too few to measure it
    tightness: float  # the usual distance between two takes of a word, as a share of the spread
    leniency: float  # scales the limit beyond which a stretch is unknown
    steepness: float  # log odds lost when a distance grows by a factor of e

    def __post_init__(self) -> None:
        scales = (self.slope, self.spread, self.tightness, self.leniency, self.steepness)
        if not (min(scales) > 0 and all(0 <= value < 100 for value in astuple(self))):
            raise ValueError("the tuning is out of range")

    @property
    def warping(self) -> Warping:
        return Warping("symmetric", (1, self.slope, self.slope))

    def distances(self, bank: Bank, query: np.ndarray, power: int = 1) -> np.ndarray:
        stretch = np.abs(np.log(bank.lengths / len(query)))
        return bank.distances(query, self.warping) ** power * (1 + self.pace * stretch)


class Digest(NamedTuple):
    """What teaching works out from the examples, and reading needs."""

    spread: float  # the mean distance between unrelated stretches
    usual: float  # from a take to the nearest other take of its word
    handicaps: np.ndarray  # for each example, a factor on its distances when words are ranked
    averages: list[Template]  # one for each word


class Match(NamedTuple):
    candidates: tuple[Candidate, ...]
    excess: float  # the distance to the best word, over the limit; above 1 it is unknown
    length: float  # frames in that word's nearest template


class Space:
    """Frames seen from the middle of the examples, where one person's words differ the most."""

    def __init__(self, examples: Sequence[np.ndarray], words: int) -> None:
        middle = np.mean([example.mean(0, dtype=np.float32) for example in examples], 0)
        self._middle = middle * np.float32(words / (words + _CENTRING_WORDS))

    def example(self, values: np.ndarray) -> np.ndarray:
        """A frame of zeros, in which nothing was seen, stays so."""
        return unit(values - self._middle) * values.any(1, keepdims=True)

    def query(self, frames: Frames) -> np.ndarray:
        """Its dot product with an example's frame is the mean cosine of the streams, by weight."""
        root = np.sqrt(frames.leaning, dtype=np.float32)
        return unit((frames.values - self._middle) * root) * root * frames.weights[:, None]


class Templates:
    """Each word's average and, as a rule, each of its examples too. Threads may share it."""

    def __init__(
        self,
        labels: Sequence[str],
        takes: Sequence[Sequence[np.ndarray]],
        tuning: Tuning,
        digest: Digest,
        averages_alone: bool,
    ) -> None:
        """`takes` has each label's examples, as `Space` gives them."""
        self.labels, self.tuning, self._digest = tuple(labels), tuning, digest
        words = np.arange(len(takes)).repeat([len(own) for own in takes])
        self._lone = np.bincount(words) == 1
        self._averages = Bank(digest.averages, _MAHALANOBIS)
        self._singles = None if averages_alone else Bank(list(chain(*takes)), "dot")
        # Of each template: the averages first.
        self._words, self._lengths = np.arange(len(takes)), self._averages.lengths
        self._handicaps = np.bincount(words, digest.handicaps) / np.bincount(words)
        if self._singles:
            self._words = np.concatenate([self._words, words])
            self._lengths = np.concatenate([self._lengths, self._singles.lengths])
            self._handicaps = np.concatenate([self._handicaps, digest.handicaps])

    def match(self, query: np.ndarray) -> Match:
        found = _AVERAGE_FACTOR * self.tuning.distances(self._averages, query, power=2)
        if self._singles:
            found = np.concatenate([found, self.tuning.distances(self._singles, query)])
        distances = np.maximum(found, _NEAREST) * self._handicaps
        nearest, best = np.full(len(self.labels), np.inf), distances.argmin()
        np.minimum.at(nearest, self._words, distances)
        order = np.argsort(nearest, kind="stable")[:_CANDIDATES]
        limit = self.limit(nearest[order[1]] if len(order) > 1 else np.inf)
        excess = found[best] / limit / (_LONE_FACTOR if self._lone[order[0]] else 1)
        odds = (nearest[order[0]] / nearest) ** self.tuning.steepness
        chances = odds / odds.sum() / (1 + max(float(excess), 0) ** self.tuning.steepness)
        candidates = tuple(Candidate(self.labels[k], round(float(chances[k]), 4)) for k in order)
        return Match(candidates, float(excess), self._lengths[best])

    def limit(self, rival: float = np.inf) -> float:
        """The most that a word's distance may be, when the next best word is at `rival`."""
        spread, usual = self._digest.spread, self._digest.usual
        return self.tuning.leniency * (min(rival, spread) * usual * spread) ** (1 / 3)

    def occurrences(self, query: np.ndarray, rate: float, closed: bool) -> list[Span]:
        """Where words may lie: the stretches that fit better than a filler does, none overlapping.

        One pass over the ends of all templates (Ney, 1984). The spans count from the first frame.
        """
        filler = max(_FILLER * self.limit(), closed * _CLOSED_FILLER * self._digest.spread) ** 0.5
        found = list(self._averages.occurrences(query, np.full(len(query), filler, np.float32)))
        savings, starts = (np.hstack([block[k] for block in found]) for k in (1, 2))
        best, words = np.zeros(len(query) + 1), {}
        for frame in range(len(query)):
            totals = best[starts[frame]] + savings[frame] - _WORD_COST * rate * filler
            best[frame + 1] = max(best[frame], totals.max())
            if best[frame + 1] > best[frame]:
                words[frame + 1] = int(starts[frame, totals.argmax()])
        spans, stop = [], len(query)
        while stop:
            spans += [Span(words[stop], stop)] if stop in words else []
            stop = words.get(stop, stop - 1)
        return spans[::-1]


def averages(takes: Sequence[Sequence[np.ndarray]]) -> list[Template]:
    """The variances are drawn towards their mean, and scaled so that an even one gives 2.

    Between frames of length 1, the squared distance is then on the scale of the cosine distance.
    """
    found = [average(own, "dot") for own in takes]
    counts = np.array([len(own) for own in takes])
    pooled = counts @ [variances.mean() for _, variances in found] / max((counts - 1).sum(), 1)
    prior = _POOLED_EXAMPLES * (pooled + 1e-9)
    return [
        Template(
            unit(means),
            2 * (count * variances + prior) / ((count - 1) * pooled + prior),
        )
        for count, (means, variances) in zip(counts, found, strict=True)
    ]
