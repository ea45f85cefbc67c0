"""Ways through an utterance's candidates: the cheapest, or one drawn by its probability."""

import math
from typing import NamedTuple

import numpy as np

from lipwise.kernels.compiling import Kernel


class Arcs(NamedTuple):
    """Arc c joins two landmarks of its utterance, counted from 0. Arcs are sorted by `lasts`."""

    firsts: np.ndarray
    lasts: np.ndarray
    bounds: np.ndarray  # utterance u has the arcs from bounds[u] up to bounds[u + 1]


def best_arcs(arcs: Arcs, costs: np.ndarray) -> np.ndarray:
    """Whether each arc is on the cheapest way through its utterance."""
    chosen = np.zeros(len(costs), bool)
    for own in map(slice, arcs.bounds[:-1].tolist(), arcs.bounds[1:].tolist()):
        chosen[own][way(arcs, own, -costs[own])] = True
    return chosen


def way(
    arcs: Arcs,
    own: slice,
    scores: np.ndarray,
    rng: np.random.Generator | None = None,
    coldness: float = 1.0,
) -> np.ndarray:
    """The arcs of the way with the greatest sum of scores, in order, counted within `own`.

    With `rng`, scores are log probabilities, and a way is drawn by filtering forward and sampling
    backward. `coldness` is the inverse temperature of the backward draws.
    """
    firsts, lasts = arcs.firsts[own], arcs.lasts[own]
    count = int(lasts[-1])
    draws, taken = rng.random(count) if rng else np.empty(0), np.full(count, -1)
    _WAY.compiled()(
        firsts, lasts, scores.astype(float), coldness, draws, np.empty(count + 1), taken
    )
    return taken[taken >= 0]


def _way(
    firsts: np.ndarray,
    lasts: np.ndarray,
    scores: np.ndarray,
    coldness: float,
    draws: np.ndarray,
    totals: np.ndarray,
    taken: np.ndarray,
) -> None:
    """`taken[j - 1]` becomes the arc that ends at landmark j, if one does. `scores` is spoilt."""
    totals[:] = -np.inf
    totals[0] = 0
    for arc in range(len(scores)):
        scores[arc] += totals[firsts[arc]]
        high, low = max(totals[lasts[arc]], scores[arc]), min(totals[lasts[arc]], scores[arc])
        summed = len(draws) > 0 and low > high - 40
        totals[lasts[arc]] = high + math.log1p(math.exp(low - high)) if summed else high
    landmark, stop = len(taken), len(scores)
    while landmark:
        while lasts[stop - 1] > landmark:
            stop -= 1
        start = best = stop - 1
        while start and lasts[start - 1] == landmark:
            start -= 1
            best = start if scores[start] > scores[best] else best
        if len(draws):
            top = scores[best]
            for arc in range(start, stop):
                scores[arc] = coldness * (scores[arc] - top)
            best = start + draw(scores[start:stop], draws[landmark - 1])
        taken[landmark - 1] = best
        landmark = firsts[best]


def draw(logs: np.ndarray, uniform: float) -> int:
    """An index, with odds of exp(logs). They are spoilt."""
    top, total = -np.inf, 0.0
    for k in range(len(logs)):
        top = max(top, logs[k])
    for k in range(len(logs)):
        logs[k] = math.exp(logs[k] - top) if logs[k] > top - 25 else 0.0
        total += logs[k]
    left, last = uniform * total, 0
    for k in range(len(logs)):
        if logs[k] > 0:
            left, last = left - logs[k], k
            if left < 0:
                break
    return last


_WAY = Kernel(_way, {draw: draw})
