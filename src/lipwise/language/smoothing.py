"""Interpolated modified Kneser-Ney estimates (Chen and Goodman, 1998)."""

import math
from typing import NamedTuple

import numpy as np

from lipwise.language.tree import END, NEVER, START, Tree

_FALLBACK = np.array([0, 0.5, 1, 1.5])  # the discounts of counts 0, 1, 2, and 3 or more


class _Level(NamedTuple):
    """The n-grams of one order, rising. `parent` and `suffix` index those of the order below."""

    parent: np.ndarray
    symbol: np.ndarray
    suffix: np.ndarray
    seen: np.ndarray  # how often


def kneser_ney(text: np.ndarray, possible: np.ndarray, order: int, most: float = math.inf) -> Tree:
    """`text` holds the sentences end to end, each from START to END.

    `possible` says of each symbol whether it gets a probability without having been seen. While
    there are more than `most` n-grams, those seen once are dropped, longest first.
    """
    levels = _count(text, len(possible), order)
    kept = [np.ones(len(level.seen), bool) for level in levels]
    for n in range(len(levels) - 1, 1, -1):
        if sum(keep.sum() for keep in kept) > most:
            kept[n] = levels[n].seen > 1
    ends, keys, costs, backoffs = [1], [np.array([-1])], [np.zeros(1)], []
    below, nodes, opens = np.ones(1), np.zeros(1, np.int64), np.zeros(1, bool)
    for n, (level, keep) in enumerate(zip(levels, kept, strict=True)):
        # A shorter n-gram counts the words that it follows, unless nothing can come before it.
        opens = opens[level.parent] if n else level.symbol == START
        count = level.seen.copy()
        if n + 1 < len(levels):
            count[~opens] = np.bincount(levels[n + 1].suffix, minlength=len(count))[~opens]
        count[level.symbol == START] = 0
        own = (count - _discounts(count)[np.minimum(count, 3)]) * keep
        total = np.maximum(np.bincount(level.parent, count, len(below)), 1)
        spare = 1 - np.bincount(level.parent, own, len(below)) / total
        lower = below[level.suffix] if n else possible / possible.sum()
        below = own / total[level.parent] + spare[level.parent] * lower
        backoffs.append(-np.log(spare[kept[n - 1]]) if n else np.zeros(1))
        keys.append((nodes[level.parent] * len(possible) + level.symbol)[keep])
        costs.append(-np.log(np.maximum(below[keep], math.exp(-NEVER))))
        nodes = ends[-1] - 1 + np.cumsum(keep)
        ends.append(ends[-1] + int(keep.sum()))
    backoffs.append(np.zeros(ends[-1] - ends[-2]))
    cost, backoff = (np.concatenate(parts, dtype=np.float32) for parts in (costs, backoffs))
    return Tree.linked(ends, np.concatenate(keys), cost, backoff)


def _count(text: np.ndarray, size: int, order: int) -> list[_Level]:
    none = np.zeros(size, np.int64)
    levels = [_Level(none, np.arange(size), none, np.bincount(text, minlength=size))]
    last, index = np.arange(len(text)), text.astype(np.int64)  # of the n-gram that ends there
    while len(levels) < order and len(last := last[text[last] != END] + 1):
        keys, inverse, count = np.unique(
            index[last - 1] * size + text[last], return_inverse=True, return_counts=True
        )
        suffix = np.empty(len(keys), np.int64)
        suffix[inverse] = index[last]
        index[last] = inverse
        levels.append(_Level(keys // size, keys % size, suffix, count))
    return levels


def _discounts(count: np.ndarray) -> np.ndarray:
    """From how many n-grams have each count. A small text makes nonsense of the formula."""
    have = np.bincount(np.minimum(count, 5), minlength=6)[1:5]
    if not have.all():
        return _FALLBACK
    counts = np.arange(1, 4)
    found = counts - (counts + 1) * have[0] / (have[0] + 2 * have[1]) * have[1:] / have[:-1]
    return np.r_[0, found] if (found > 0.05).all() else _FALLBACK
