"""The likeliest path, and the chance of every path, through a sparse hidden Markov model.

Scores are (time, columns) log likelihoods, and each state reads one column (Rabiner, 1989).
"""

import math
from typing import NamedTuple

import numpy as np

from lipwise.kernels.compiling import Kernel

_NEGLIGIBLE = 1e-7  # a state's share of a frame
_SWAMPED = 18.0  # nats by which one term of a sum may lie below another before it adds nothing


class Trellis(NamedTuple):
    """Probabilities are natural logs, as float64, and numbers are int32."""

    column: np.ndarray  # (states,)
    first: np.ndarray  # (states + 1,): the arcs out of state s are first[s] to first[s + 1]
    target: np.ndarray  # (arcs,)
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


def forward_backward(scores: np.ndarray, trellis: Trellis, beam: float = math.inf) -> Occupancy:
    """`beam` is as for `viterbi`."""
    scores, states = _checked(scores, trellis), len(trellis.column)
    arriving = np.full((len(scores), states), -math.inf)
    _FORWARD.compiled()(scores, *trellis[:-1], beam, arriving)
    ends = arriving[-1] + scores[-1, trellis.column] + trellis.final
    columns, arcs = np.zeros_like(scores), np.zeros(len(trellis.target))
    if (total := float(np.logaddexp.reduce(ends))) > -math.inf:
        shares = np.stack([np.exp(ends - total), np.zeros(states)])
        _BACKWARD.compiled()(scores, *trellis[:4], arriving, shares, columns, arcs)
    elif beam < math.inf:
        return forward_backward(scores, trellis)
    return Occupancy(total, columns, arcs)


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
        for state in range(low, high):
            now[state] += row[column[state]]
            best = max(best, now[state])
        if time + 1 == len(scores):
            break
        least, lowest, highest, came = best - beam, len(column), -1, back[time + 1]
        for state in range(low, high):
            total, now[state] = now[state], -math.inf
            if total > least:
                for arc in range(first[state], first[state + 1]):
                    to = target[arc]
                    lowest, highest = min(lowest, to), max(highest, to)
                    if total + chance[arc] > coming[to]:
                        coming[to], came[to] = total + chance[arc], state
        now, coming, low, high = coming, now, lowest, highest + 1
    best = -math.inf
    for state in range(low, high):
        if now[state] + final[state] > best:
            best, path[-1] = now[state] + final[state], state
    totals[0, 0] = best
    for time in range(len(scores) - 1 if best > -math.inf else 0, 0, -1):
        path[time - 1] = back[time, path[time]]


def _forward(
    scores: np.ndarray,
    column: np.ndarray,
    first: np.ndarray,
    target: np.ndarray,
    chance: np.ndarray,
    start: np.ndarray,
    beam: float,
    arriving: np.ndarray,
) -> None:
    """`arriving` is the chance of being in a state, before its frame is scored."""
    for state in range(len(column)):
        arriving[0, state] = start[state]
    for time in range(len(scores) - 1):
        best, row, now, coming = -math.inf, scores[time], arriving[time], arriving[time + 1]
        for state in range(len(column)):
            best = max(best, now[state] + row[column[state]])
        for state in range(len(column)):
            total = now[state] + row[column[state]]
            if not total > best - beam:
                now[state] = -math.inf
                continue
            for arc in range(first[state], first[state + 1]):
                held, more = coming[target[arc]], total + chance[arc]
                apart = abs(held - more)
                extra = math.log(1 + math.exp(-apart)) if apart < _SWAMPED else 0.0
                coming[target[arc]] = max(held, more) + extra


def _backward(
    scores: np.ndarray,
    column: np.ndarray,
    first: np.ndarray,
    target: np.ndarray,
    chance: np.ndarray,
    arriving: np.ndarray,
    shares: np.ndarray,
    columns: np.ndarray,
    arcs: np.ndarray,
) -> None:
    """Each state hands its share of a frame back along the arcs that led to it: no logs needed."""
    later, now = shares[0], shares[1]
    for state in range(len(column)):
        columns[-1, column[state]] += later[state]
    for time in range(len(scores) - 2, -1, -1):
        for state in range(len(column)):
            share, total = 0.0, arriving[time, state] + scores[time, column[state]]
            if total > -math.inf:
                for arc in range(first[state], first[state + 1]):
                    to = target[arc]
                    if later[to] > _NEGLIGIBLE:
                        part = later[to] * math.exp(total + chance[arc] - arriving[time + 1, to])
                        share += part
                        arcs[arc] += part
                if share > _NEGLIGIBLE:
                    columns[time, column[state]] += share
            now[state] = share
        later, now = now, later


_VITERBI, _FORWARD, _BACKWARD = Kernel(_viterbi, {}), Kernel(_forward, {}), Kernel(_backward, {})
