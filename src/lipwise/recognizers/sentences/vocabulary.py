"""The words that may be read, laid out for the search."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from lipwise.kernels.beam import PAUSE, Language, Tree
from lipwise.language.automaton import Automaton
from lipwise.recognizers.sentences.topology import MAX_UNITS, Topology
from lipwise.recognizers.sentences.transcript import Sounds


class Vocabulary(NamedTuple):
    """The pronunciations of an automaton's words, end to end. A word may have none."""

    units: np.ndarray
    lengths: np.ndarray  # (pronunciations,)
    word: np.ndarray  # (pronunciations,), rising

    @classmethod
    def said(cls, words: Sequence[Sounds]) -> "Vocabulary":
        sounds = [sound for own in words for sound in own]
        return cls(
            np.array([unit for sound in sounds for unit in sound], np.int32),
            np.array(list(map(len, sounds)), np.int32),
            np.arange(len(words), dtype=np.int32).repeat(list(map(len, words))),
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return {f"vocabulary-{name}": array for name, array in self._asdict().items()}

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray], units: int, words: int) -> "Vocabulary":
        """Raises `ValueError` unless it is of so many units and words at most."""
        own = cls(*(arrays[f"vocabulary-{name}"].astype(np.int32) for name in cls._fields))
        sound = (
            0 < own.lengths.min() <= own.lengths.max() <= MAX_UNITS
            and 0 <= own.units.min() <= own.units.max() < units
            and own.units.shape == (own.lengths.sum(),)
            and own.word.shape == own.lengths.shape == (own.word.size,)
            and (np.diff(own.word, prepend=0, append=words - 1) >= 0).all()
        )
        if not sound:
            raise ValueError("the vocabulary is out of range")
        return own


def tree_of(vocabulary: Vocabulary, topology: Topology) -> tuple[Tree, np.ndarray]:
    """Pronunciations that begin alike share nodes. Also returns them in the tree's order."""
    chains = topology.chains(vocabulary.units, vocabulary.lengths)
    lengths = np.bincount(chains.owner)
    table = np.full((len(lengths) + 1, max(lengths.max(), topology.quiet) + 1), -1, np.int32)
    depth = np.arange(len(chains.owner)) - (lengths.cumsum() - lengths)[chains.owner]
    table[chains.owner, depth] = 2 * chains.state + chains.optional
    order = np.lexsort(table[:-1].T[::-1])
    table[:-1] = table[order]
    table[-1, : topology.quiet] = 2 * np.arange(topology.quiet)  # no word begins as the pause does

    there = table >= 0
    new = there & np.logical_or.accumulate(np.diff(table, axis=0, prepend=-2) != 0, 1)
    rows, depths = np.nonzero(new)
    nodes = np.zeros_like(table)
    nodes[rows, depths] = numbers = np.arange(1, len(rows) + 1)
    nodes = np.maximum.accumulate(nodes) * there
    column, optional = np.divmod(np.append(0, table[rows, depths]), 2)
    parent = np.append(0, nodes[rows, depths - 1])  # the last column is empty, and so the root
    low = np.append(0, np.where(rows == len(order), PAUSE, rows))
    high = low + np.bincount(nodes[there], minlength=len(low))
    ending = np.bincount(nodes[np.arange(len(table)), there.sum(1) - 1], minlength=len(low))

    skipping = numbers[optional[parent[numbers]] == 1]
    sources = np.concatenate([parent[numbers], parent[parent[skipping]]])
    followers = np.concatenate([numbers, skipping])[np.argsort(sources, kind="stable")]
    first = np.append(0, np.bincount(sources, minlength=len(low)).cumsum())
    barred = np.isin(np.arange(len(topology)), table[:, 0] // 2)
    arrays = (column, first, followers, low, high, ending)
    return Tree(*(each.astype(np.int32) for each in arrays), barred), order  # type: ignore[call-arg]


def language_of(automaton: Automaton, vocabulary: Vocabulary, order: np.ndarray) -> Language:
    """Each arc becomes one for each of its word's J pronunciations, at 1/J of its probability."""
    counts = np.bincount(vocabulary.word, minlength=len(automaton.words)).astype(np.int32)
    ranks = np.argsort(order).astype(np.int32)
    own = counts[automaton.word]
    ends = np.append(0, own).cumsum(dtype=np.int32)
    arcs = np.arange(len(own), dtype=np.int32).repeat(own)
    places = (counts.cumsum(dtype=np.int32) - counts)[automaton.word] - ends[:-1]
    sound = ranks[places[arcs] + np.arange(len(arcs), dtype=np.int32)]
    first = ends[automaton.first]
    keys = (np.arange(len(first) - 1) * len(order)).repeat(np.diff(first))
    keys += sound
    rising = np.argsort(keys, kind="stable")
    arcs, shares = arcs[rising], np.log(np.maximum(counts, 1), dtype=np.float32)
    return Language(
        first,
        sound[rising],
        automaton.cost[arcs] + shares[automaton.word[arcs]],
        automaton.target[arcs],
        automaton.backoff.copy(),
        automaton.backoff_cost.copy(),
        automaton.final.copy(),
        int(automaton.start),
    )
