"""Accuracy with its interval, overall and by group."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

from lipwise.results import Accuracy

_Z = 1.959964  # standard deviations that hold 95%


def accuracy(outcomes: Sequence[bool]) -> Accuracy:
    """With Wilson's interval, which stays sound for few examples and near 0 or 100%."""
    right, total = sum(outcomes), len(outcomes)
    middle = (right + _Z**2 / 2) / (total + _Z**2)
    half = _Z * math.sqrt(right * (total - right) / total + _Z**2 / 4) / (total + _Z**2)
    return Accuracy(right, total, max(middle - half, 0.0), min(middle + half, 1.0))


def accuracy_by(groups: Iterable[str | None], outcomes: Iterable[bool]) -> dict[str, Accuracy]:
    """One accuracy for each group, in alphabetical order. None is no group."""
    grouped = defaultdict(list)
    for group, outcome in zip(groups, outcomes, strict=True):
        if group is not None:
            grouped[group].append(outcome)
    return {group: accuracy(grouped[group]) for group in sorted(grouped)}
