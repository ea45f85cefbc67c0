"""The hidden Markov model of one transcript: its words in order, with a pause allowed anywhere."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lipwise.kernels.trellis import Trellis
from lipwise.recognizers.sentences.topology import Topology

Sounds = Sequence[tuple[int, ...]]  # a word's pronunciations, as numbers of units
_Exits = list[tuple[int, float]]  # nodes, with the log chance of going on from each

PAUSE, FILLER = -1, -2  # in place of a unit


class Slack(NamedTuple):
    """What it costs, in nats, to doubt a transcript."""

    filler: float  # to begin a stretch that may hold anything
    skip: float  # to pass over a word


class Script(NamedTuple):
    """Its nodes are the states of a trellis."""

    state: np.ndarray  # (nodes,); a filler has the one after the topology's last
    word: np.ndarray  # that the node is in or, for a pause or a filler, comes before
    unit: np.ndarray  # the number of its unit, or PAUSE, or FILLER
    place: np.ndarray  # of that unit in the word
    context: np.ndarray  # (nodes, 3), as in `Chains`; -1 outside words
    source: np.ndarray  # (arcs,)
    bare: Trellis  # without the chances of staying in a state and of leaving it

    def trellis(self, moves: np.ndarray) -> Trellis:
        leaves = (self.bare.target != self.source).astype(int)
        return self.bare._replace(chance=self.bare.chance + moves[self.state[self.source], leaves])

    def narrowed(self, moves: np.ndarray) -> tuple[np.ndarray, Trellis]:
        """The states that it uses, and its trellis over their scores alone."""
        used, column = np.unique(self.state, return_inverse=True)
        return used, self.trellis(moves)._replace(column=column.astype(np.int32))


class Scribe:
    """Writes scripts for one topology."""

    def __init__(self, topology: Topology) -> None:
        self.topology = topology
        self._chain = lru_cache(1 << 16)(self._make_chain)

    def script(self, words: Sequence[Sounds], slack: Slack | None = None) -> Script:
        """With `slack`, words may be missing on either side. One with no sounds must be."""
        nodes: list[tuple[int, ...]] = []
        arcs: list[tuple[int, int, float]] = []
        exits: _Exits = [(-1, 0.0)]  # -1 is the start
        filler = -1

        def add(word: int, rows: Sequence[tuple[int, ...]], entries: _Exits, chance: float) -> int:
            """Returns the last node of the chain."""
            start = len(nodes)
            for node, (optional, *row) in enumerate(rows, start):
                nodes.append((word, *row))
                arcs.append((node, node, 0.0))
                arcs.extend([(node - 1, node, 0.0)] * (node > start))
                arcs.extend([(node - 1, node + 1, 0.0)] * optional)
            apart = (e for e in entries if e[0] < 0 or nodes[e[0]][1] != nodes[start][1])
            arcs.extend((node, start, own + chance) for node, own in apart)
            return len(nodes) - 1

        pause = [(0, state, PAUSE, 0, -1, -1, -1) for state in range(self.topology.quiet)]
        for word in range(len(words) + 1):
            if slack:
                before, row = filler, (0, len(self.topology), FILLER, 0, -1, -1, -1)
                filler = add(word, [row], exits, -slack.filler)
                arcs += [(before, filler, -slack.skip * bool(words[word - 1]))] if word else []
                exits = [*exits, (filler, 0.0)]
            exits = [*exits, (add(word, pause, exits, 0.0), 0.0)]
            arcs += [(exits[-1][0], filler, -slack.filler)] if slack else []
            if word < len(words):
                chains = [self._chain(each) for each in words[word]]
                exits = [(add(word, rows, exits, -math.log(len(chains))), 0.0) for rows in chains]
        return _script(np.array(nodes), arcs, exits)

    def shortest(self, sounds: Sounds) -> int:
        """The fewest frames in which a word can be said."""
        return min((sum(not row[0] for row in self._chain(each)) for each in sounds), default=0)

    def _make_chain(self, units: tuple[int, ...]) -> list[tuple[int, ...]]:
        chain = self.topology.chains(np.array(units), np.array([len(units)]))
        columns = (chain.optional, chain.state, np.take(units, chain.unit), chain.unit)
        return list(map(tuple, np.column_stack([*columns, chain.context]).tolist()))


def _script(nodes: np.ndarray, arcs: list[tuple[int, int, float]], exits: _Exits) -> Script:
    table = np.array(sorted(arcs))
    (source, target), chance = table[:, :2].T.astype(np.int32, order="C"), table[:, 2].copy()
    start, final = np.full((2, len(nodes)), -math.inf)
    begun = np.searchsorted(source, 0)
    start[target[:begun]] = chance[:begun]
    final[[node for node, _ in exits]] = 0
    source, (word, state, unit, place) = source[begun:], nodes[:, :4].T
    first = np.searchsorted(source, np.arange(len(nodes) + 1)).astype(np.int32)
    bare = Trellis(state.astype(np.int32), first, target[begun:], chance[begun:], start, final)
    return Script(state, word, unit, place, nodes[:, 4:], source, bare)


def too_long(words: int, seconds: float) -> str:
    return (
        f"the transcript is too long for its recording, with {words} words in {seconds:.2f} s; "
        "check that they belong together"
    )
