"""Back-off n-grams over numbered symbols, as a tree in flat arrays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import NamedTuple, Self

import numpy as np

START, END = 0, 1  # the symbols of the sentence marks
NEVER = 99 * math.log(10)  # the cost that stands for no probability, as in ARPA files

_BLOCK = 1 << 18  # n-grams that are looked up at once, which bounds the temporary arrays


class Table(NamedTuple):
    """The n-grams of one order, in any sequence."""

    symbols: np.ndarray  # (n-grams, order)
    cost: np.ndarray
    backoff: np.ndarray


@dataclass(frozen=True)
class Tree:
    """A node is an n-gram, and its parent is that without its last symbol. Costs are in nats.

    Node 0 is the empty n-gram, node 1 + s is symbol s, and shorter n-grams come first.
    """

    ends: tuple[int, ...]  # the nodes of order n are ends[n - 1] to ends[n]
    key: np.ndarray  # int64, rising: parent * size + last symbol
    cost: np.ndarray  # float32: of the last symbol after the parent
    backoff: np.ndarray  # float32: of going to `link` for a symbol that is no child
    link: np.ndarray  # int32: the longest proper suffix that is a node

    @property
    def size(self) -> int:
        """The number of symbols."""
        return self.ends[1] - 1

    @property
    def levels(self) -> list[slice]:
        return [slice(*ends) for ends in pairwise(self.ends)]

    @classmethod
    def of(cls, tables: Sequence[Table]) -> Self:
        """From orders 1, 2 and so on. The first table lists every symbol."""
        size, ends = len(tables[0].cost), [1]
        keys, costs, backoffs = [np.array([-1])], [np.zeros(1, "f4")], [np.zeros(1, "f4")]
        nodes = [np.zeros(len(table.cost), np.int64) for table in tables]
        for depth, table in enumerate(tables):
            deeper = range(depth, len(tables))
            for n in deeper:
                nodes[n] = nodes[n] * size + tables[n].symbols[:, depth]
            # Pruning tools may drop an n-gram and keep those that extend it.
            level = np.concatenate(nodes[depth:])
            level.sort()
            level = level[np.diff(level, prepend=-1) > 0]
            for n in deeper:
                nodes[n] = np.searchsorted(level, nodes[n]) + ends[-1]
            cost, backoff = np.full(len(level), np.nan, "f4"), np.zeros(len(level), "f4")
            cost[nodes[depth] - ends[-1]] = table.cost
            backoff[nodes[depth] - ends[-1]] = table.backoff if len(deeper) > 1 else 0
            keys.append(level)
            costs.append(cost)
            backoffs.append(backoff)
            ends.append(ends[-1] + len(level))
        return cls.linked(ends, *map(np.concatenate, (keys, costs, backoffs)))

    @classmethod
    def linked(
        cls, ends: Sequence[int], key: np.ndarray, cost: np.ndarray, backoff: np.ndarray
    ) -> Self:
        """Find the links, and replace each cost that is NaN by what backing off gives."""
        tree = cls(tuple(ends), key, cost, backoff, np.zeros(len(key), np.int32))
        for level in tree.levels[1:]:
            for low in range(level.start, level.stop, _BLOCK):
                block = slice(low, min(low + _BLOCK, level.stop))
                parent, symbol = np.divmod(key[block], tree.size)
                lower, tree.link[block] = tree.step(tree.link[parent], symbol)
                cost[block] = np.where(np.isnan(cost[block]), backoff[parent] + lower, cost[block])
        return tree

    def step(self, nodes: np.ndarray, symbols: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The cost of each symbol after its node, and the longest node that then ends the text."""
        costs, reached = np.zeros(len(nodes)), symbols + 1
        todo = np.flatnonzero(nodes)
        nodes = nodes[todo]
        while len(todo):
            wanted = nodes * np.int64(self.size) + symbols[todo]
            at = np.minimum(np.searchsorted(self.key, wanted), len(self.key) - 1)
            found = self.key[at] == wanted
            reached[todo[found]] = at[found]
            todo, nodes = todo[~found], nodes[~found]
            costs[todo] += self.backoff[nodes]
            nodes = self.link[nodes]
            todo, nodes = todo[nodes > 0], nodes[nodes > 0]
        return costs + self.cost[reached], reached
