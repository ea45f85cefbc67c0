"""The likeliest path, and the chance of every path, through a sparse hidden Markov model.

Scores are (time, columns) log likelihoods, and each state reads one column (Rabiner, 1989).
"""

import math
from typing import Any, NamedTuple

import numpy as np

from lipwise.kernels.compiling import Kernel

_NEGLIGIBLE = 1e-7  # a state's share of a frame
_FAINTEST = 1e-280  # its share of the forward sum, below which the arithmetic would fail
_DEEPEST = -400.0  # nats below a frame's best score, at which the others are held

unsigned: Any = np.uint32  # as an index, it spares numba the check for a negative one


class Trellis(NamedTuple):
    """Probabilities are natural logs, as float64, and numbers are int32."""

    column: np.ndarray  # (states,)
    first: np.ndarray  # (states + 1,): the arcs out of state s are first[s] to first[s + 1]
    target: np.ndarray  # (arcs,), rising within a state
    chance: np.ndarray  # (arcs,)
    start: np.ndarray  # (states,)
    final: np.ndarray  # (states,)


class Occupancy(NamedTuple):
    total: float  # the log likelihood of the frames; -inf if no path fits them
    columns: np.ndarray  # (time, columns): the share of each frame that each explains
    arcs: np.ndarray  # how often each is expected to be taken


def viterbi(
    scores: np.ndarray, trellis: Trellis, beam: float = math.inf
) -> tuple[float, np.ndarray]:
    """The best path's log likelihood and its state at each frame; -inf if there is no path.

    States further than `beam` below the best are dropped, unless that leaves no path.
    """
    states = len(trellis.column)
    back = np.empty((len(scores), states), np.uint16 if states < 1 << 16 else np.int32)
    totals, path = np.empty((2, states)), np.zeros(len(scores), np.int32)
    _VITERBI.compiled()(_checked(scores, trellis), *trellis, beam, totals, back, path)
    if (total := float(totals[0, 0])) == -math.inf and beam < math.inf:
        return viterbi(scores, trellis)
    return total, path


def forward_backward(scores: np.ndarray, trellis: Trellis) -> Occupancy:
    """Works in scaled probabilities, not logs, so paths some 600 nats behind the best are lost."""
    scores = _checked(scores, trellis)
    best = scores.max(1, keepdims=True)
    likely = np.exp(np.maximum(scores - best, _DEEPEST), dtype=float)
    arcs = (*trellis[:3], np.exp(trellis.chance))
    arriving, scales = np.zeros((len(scores), len(trellis.column))), np.ones(len(scores))
    arriving[0] = np.exp(trellis.start)
    _FORWARD.compiled()(likely, *arcs, arriving, scales)
    ends = arriving[-1] * likely[-1, trellis.column] * np.exp(trellis.final)
    columns, counts = np.zeros_like(scores), np.zeros(len(trellis.target))
    if not (last := ends.sum()) > 0:
        return Occupancy(-math.inf, columns, counts)
    shares = np.stack([ends / last, np.zeros_like(ends)])
    _BACKWARD.compiled()(likely, *arcs, arriving, scales, shares, columns, counts)
    return Occupancy(math.log(last) - np.log(scales).sum() + best.sum(dtype=float), columns, counts)


def _checked(scores: np.ndarray, trellis: Trellis) -> np.ndarray:
    if not (len(scores) and 0 <= trellis.column.min() <= trellis.column.max() < scores.shape[1]):
        raise ValueError("the scores do not fit the trellis")
    return np.ascontiguousarray(scores, np.float32)


def _viterbi(
    scores: np.ndarray,
    column: np.ndarray,
    first: np.ndarray,
    target: np.ndarray,
    chance: np.ndarray,
    start: np.ndarray,
    final: np.ndarray,
    beam: float,
    totals: np.ndarray,
    back: np.ndarray,
    path: np.ndarray,
) -> None:
    """Leaves the path's total in totals[0, 0]."""
    now, coming, low, high = totals[0], totals[1], 0, len(column)
    for state in range(high):
        now[state], coming[state] = start[state], -math.inf
    for time in range(len(scores)):
        best, row = -math.inf, scores[time]
        for state in range(unsigned(low), unsigned(high)):
            total = now[state] = now[state] + row[unsigned(column[state])]
            if total > best:
                best = total
        if time + 1 == len(scores):
            break
        least, lowest, highest, came = best - beam, len(column), -1, back[time + 1]
        for state in range(unsigned(low), unsigned(high)):
            total, now[state] = now[state], -math.inf
            begin, end = unsigned(first[state]), unsigned(first[unsigned(state + 1)])
            if total > least and begin < end:
                lowest, highest = (
                    min(lowest, target[begin]),
                    max(highest, target[unsigned(end - 1)]),
                )
                for arc in range(begin, end):
                    to, more = unsigned(target[arc]), total + chance[arc]
                    if more > coming[to]:
                        coming[to], came[to] = more, state
        now, coming, low, high = coming, now, lowest, highest + 1
    best = -math.inf
    for state in range(low, high):
        if now[state] + final[state] > best:
            best, path[-1] = now[state] + final[state], state
    totals[0, 0] = best
    for time in range(len(scores) - 1 if best > -math.inf else 0, 0, -1):
        path[time - 1] = back[time, path[time]]


def _forward(
    likely: np.ndarray,
    column: np.ndarray,
    first: np.ndarray,
    target: np.ndarray,
    chance: np.ndarray,
    arriving: np.ndarray,
    scales: np.ndarray,
) -> None:
    """`arriving` is the chance of being in a state, before its frame is scored."""
    for time in range(len(likely) - 1):
        total, row, now, coming = 0.0, likely[time], arriving[time], arriving[time + 1]
        for state in range(len(column)):
            total += now[state] * row[column[state]]
        if not total > 0:
            return
        scales[time] = 1 / total
        for state in range(len(column)):
            held = now[state] * (row[column[state]] * scales[time])
            if held > _FAINTEST:
                for arc in range(first[state], first[state + 1]):
                    coming[target[arc]] += held * chance[arc]


def _backward(
    likely: np.ndarray,
    column: np.ndarray,
    first: np.ndarray,
    target: np.ndarray,
    chance: np.ndarray,
    arriving: np.ndarray,
    scales: np.ndarray,
    shares: np.ndarray,
    columns: np.ndarray,
    counts: np.ndarray,
) -> None:
    """Each state hands its share of a frame back along the arcs that led to it."""
    later, now = shares[0], shares[1]
    for time in range(len(likely) - 1, -1, -1):
        for state in range(len(column)):
            if later[state] > _NEGLIGIBLE:
                columns[time, column[state]] += later[state]
                later[state] /= arriving[time, state]
            else:
                later[state] = 0.0
        for state in range(len(column) if time else 0):
            held = arriving[time - 1, state] * (likely[time - 1, column[state]] * scales[time - 1])
            share = 0.0
            if held > _FAINTEST:
                for arc in range(first[state], first[state + 1]):
                    part = held * chance[arc] * later[target[arc]]
                    share += part
                    counts[arc] += part
            now[state] = share
        later, now = now, later


_VITERBI, _FORWARD, _BACKWARD = Kernel(_viterbi, {}), Kernel(_forward, {}), Kernel(_backward, {})
