"""Accuracy with its interval, overall and by group."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Sequence

from lipwise.results import Accuracy

_Z = 1.959964  # standard deviations that hold 95%
_T = (12.706, 4.303, 3.182, 2.776, 2.571, 2.447, 2.365, 2.306, 2.262)  # the same, by Student's t


def accuracy(outcomes: Sequence[bool]) -> Accuracy:
    """With Wilson's interval, which stays sound for few examples and near 0 or 100%."""
    right, total = sum(outcomes), len(outcomes)
    middle = (right + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(right * (total - right) / total + _Z**2 / 4) / (total + _Z**2)
    return Accuracy(right, total, max(middle - half, 0.0), min(middle + half, 1.0))


def accuracy_over(runs: Sequence[tuple[int, int]]) -> tuple[float, float, float]:
    """The mean of several runs' (right, total), and its interval.

    That is Student's over the runs, widened where need be to Wilson's for one run: runs that agree
    on a small test still say little about new clips.
    """
    shares, total = [right / total for right, total in runs], min(total for _, total in runs)
    mean, freedom = statistics.fmean(shares), len(runs) - 1
    one = accuracy([k < round(mean * total) for k in range(total)])
    t = _T[freedom - 1] if freedom <= len(_T) else _Z + 2.6 / freedom
    half = t * statistics.stdev(shares) / math.sqrt(len(runs)) if freedom else 0
    return mean, max(min(mean - half, one.low), 0), min(max(mean + half, one.high), 1)


def accuracy_by(groups: Iterable[str | None], outcomes: Iterable[bool]) -> dict[str, Accuracy]:
    """One accuracy for each group, in alphabetical order. None is no group."""
    grouped = defaultdict(list)
    for group, outcome in zip(groups, outcomes, strict=True):
        if group is not None:
            grouped[group].append(outcome)
    return {group: accuracy(grouped[group]) for group in sorted(grouped)}
