"""What the examples say of each other: the scale of distances, and what will go wrong."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from lipwise.kernels.distances import unit
from lipwise.kernels.dtw import Bank
from lipwise.recognizers.templates import Digest, Tuning, averages

_RIVALS = 48  # examples of other words, the likeliest at a glance, that each word is matched with
_OWN = 300  # of its own, at most
_GLANCE = 6  # frames to which an example is shrunk for that glance
_FEW = 5
_SPREAD_EXAMPLES = 24
_PRIOR_TAKES = 3  # the weight of the encoder's tightness, beside the takes that were measured
_TIGHTEST = 0.6  # of that tightness: takes made in one sitting are closer than later ones will be
_ALIKE = 1.15  # times the usual distance between takes, under which two words are too alike
_ODD = 2.0  # times as far from the others as they are from each other
_SCATTER = 3.3  # over the steepness: the deviation of the log of a new take's distance


class Odd(NamedTuple):
    example: int  # counted through all the words
    nearer: int | None  # the word that it is more like than its own


@dataclass(frozen=True)
class Review:
    digest: Digest
    chances: list[float]  # for each example, that a take like it is read rightly
    tested: int  # how many of those were found by matching it with the rest, not estimated
    alike: list[tuple[int, int]]  # pairs of words, the worst first
    odd: list[Odd]


class _Neighbours(NamedTuple):
    """Of each example. A distance is infinite where there is no such neighbour."""

    own: np.ndarray  # the distance to the nearest other take of its word
    rival: np.ndarray  # to the nearest take of another word
    rival_take: np.ndarray  # which that is
    room: np.ndarray  # the mean to the nearest few takes of other words


def review(takes: Sequence[Sequence[np.ndarray]], tuning: Tuning) -> Review:
    """`takes` has each word's examples, as `Space` gives them."""
    examples = [take for own in takes for take in own]
    words = np.arange(len(takes)).repeat([len(own) for own in takes])
    own, rival, rival_take, room = near = _neighbours(examples, words, tuning)
    spread = _spread(examples, words, tuning) if len(takes) > 1 else tuning.spread
    prior, repeated = tuning.tightness * spread, np.isfinite(own)
    logs = np.log(np.clip(own[repeated], prior * _TIGHTEST / 2, spread))
    usual = math.exp((logs.sum() + _PRIOR_TAKES * math.log(prior)) / (len(logs) + _PRIOR_TAKES))
    usual = max(usual, prior * _TIGHTEST)

    # A repeated take is tested on the others. A single one is judged by its nearest rival.
    guess = NormalDist(math.log(max(usual, prior)), _SCATTER / tuning.steepness).cdf
    chances = [
        float(mine < other) if mine < math.inf else guess(math.log(max(other, 1e-6)))
        for mine, other in zip(own, rival, strict=True)
    ]
    odd = _odd_ones(near, words, usual)
    close = defaultdict(list)
    sound = ~np.isin(np.arange(len(examples)), [example for example, _ in odd])
    for index in np.flatnonzero((rival < _ALIKE * usual) & sound & sound[rival_take]):
        close[int(words[index]), int(words[rival_take[index]])].append(rival[index])
    most = [pair for pair, found in close.items() if 2 * len(found) >= len(takes[pair[0]])]
    ordered = sorted(most, key=lambda pair: np.mean(close[pair]))
    alike = list(dict.fromkeys((min(pair), max(pair)) for pair in ordered))
    # Some templates lie near everything, and would win too often.
    held_back = tuning.crowding * min((len(takes) - 1) / (2 * _FEW), 1)
    handicaps = ((room.mean() / room) ** held_back).clip(0.7, 1.4).astype(np.float32)
    return Review(
        Digest(spread, usual, handicaps, averages(takes)), chances, int(repeated.sum()), alike, odd
    )


def _neighbours(examples: list[np.ndarray], words: np.ndarray, tuning: Tuning) -> _Neighbours:
    glances = unit(np.array([_glance(example) for example in examples]))
    own, rival = np.full((2, len(examples)), np.inf)
    rival_take, room = np.arange(len(examples)), np.ones(len(examples))
    for word in range(words[-1] + 1):
        mine, others = np.flatnonzero(words == word), np.flatnonzero(words != word)
        likeness = (glances[mine] @ glances.T).max(0)[others]
        others = others[np.argsort(-likeness, kind="stable")[:_RIVALS]]
        bank = Bank([examples[index] for index in (*mine[:_OWN], *others)], "dot")
        for place, index in enumerate(mine):
            to_mine, to_others = np.split(
                tuning.distances(bank, examples[index]), [len(mine[:_OWN])]
            )
            own[index] = to_mine.min(initial=np.inf, where=np.arange(len(to_mine)) != place)
            if len(others):
                rival[index], rival_take[index] = to_others.min(), others[to_others.argmin()]
                room[index] = max(np.sort(to_others)[:_FEW].mean(), 1e-4)
    return _Neighbours(own, rival, rival_take, room)


def _glance(example: np.ndarray) -> np.ndarray:
    stretched = example.repeat(_GLANCE, 0)
    return stretched.reshape(_GLANCE, len(example), -1).mean(1).reshape(-1)


def _spread(examples: list[np.ndarray], words: np.ndarray, tuning: Tuning) -> float:
    """The mean distance between different words, from a sample of the examples."""
    picks = np.unique(np.linspace(0, len(examples) - 1, _SPREAD_EXAMPLES).round().astype(int))
    bank = Bank([examples[pick] for pick in picks], "dot")
    distances = np.array([tuning.distances(bank, examples[pick]) for pick in picks])
    return max(float(distances[words[picks, None] != words[picks]].mean()), 1e-3)


def _odd_ones(near: _Neighbours, words: np.ndarray, usual: float) -> list[Odd]:
    """In each word with a few takes, one that stands well apart or is plainly another word."""
    found = []
    for word in range(words[-1] + 1):
        mine = np.flatnonzero(words == word)
        for place, index in enumerate(mine if len(mine) > 1 else []):
            rest = np.median(np.delete(near.own[mine], place))
            apart = near.own[index] > _ODD * max(rest, usual)
            strayed = near.own[index] > _ODD * max(near.rival[index], _TIGHTEST * usual)
            if apart or strayed:
                nearer = near.rival[index] < near.own[index] / _ALIKE
                found.append(
                    Odd(int(index), int(words[near.rival_take[index]]) if nearer else None)
                )
    return found
