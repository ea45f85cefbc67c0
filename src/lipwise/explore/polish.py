"""Clusters as templates that warp in time, which then cut the speech again at any frame.

An embedding stretches a word evenly, and is tied to landmarks. Templates tell the same word from
a like one better, and find boundaries that no landmark marks.
"""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from lipwise.explore.speech import Speech
from lipwise.kernels.distances import unit
from lipwise.kernels.dtw import Bank
from lipwise.kernels.onepass import Loop, aligned
from lipwise.runtime import usable_cores

_ROUNDS = 8
_STATES = (6, 75)  # of a template; the least fits three frames
_LEAST, _TOKENS = 4, 60  # tokens that make a template, and in all for each of those
_ENTRY, _RARITY = 0.8, 0.1  # the cost of a token, and of each factor of e by which it is rare
ALIKE = 0.77  # the likeness at which two templates become one
_BOUND = 0.38  # the share of both clusters' tokens in a pair that makes it one word
_BLOCK = 4096  # frames that a thread reads at a time


def polished(
    speech: Speech, tokens: np.ndarray, slowness: float, least: int, done: Callable[[float], None]
) -> np.ndarray:
    """`tokens` are rows of first frame, stop and cluster. Merging stops at `least` clusters."""
    fresh = np.zeros(len(speech.values), bool)
    fresh[speech.bounds[:-1]] = True
    edges = np.unique(speech.bounds[np.searchsorted(speech.bounds, range(0, len(fresh), _BLOCK))])
    blocks = [slice(*pair) for pair in zip(edges, [*edges[1:], len(fresh)], strict=True)]
    for number in range(_ROUNDS):
        done(number / _ROUNDS)
        tokens = renumbered(_joined(tokens, fresh) if number >= 2 else tokens)
        tokens = renumbered(_merged(speech.values, tokens, least))
        sizes = np.bincount(tokens[:, 2])
        enough = np.clip(len(tokens) // _TOKENS, 2, _LEAST)
        if not (kept := np.flatnonzero(sizes >= enough)).size:
            break
        models = templates(speech.values, tokens)
        costs = _ENTRY * slowness**2 - _RARITY * np.log(sizes[kept] / sizes.max())
        # An empty template takes an utterance that is too short for the others.
        blank = np.zeros((_STATES[0], speech.values.shape[1]), np.float32)
        loop = Loop([*(models[k] for k in kept), blank], np.append(costs, costs.max()))
        tokens = _read(loop, speech.values, fresh, [b for b in blocks if b.start < b.stop])
    return renumbered(tokens)


def renumbered(tokens: np.ndarray) -> np.ndarray:
    """With clusters from 0, and none empty."""
    return np.column_stack([tokens[:, :2], np.unique(tokens[:, 2], return_inverse=True)[1]])


def templates(values: np.ndarray, tokens: np.ndarray) -> list[np.ndarray]:
    """The mean of each cluster's frames in each state, drawn a little towards 0."""
    order = np.argsort(tokens[:, 2], kind="stable")
    means = []
    for own in np.split(tokens[order], np.flatnonzero(np.diff(tokens[order, 2])) + 1):
        lengths = np.diff(own[:, :2])
        states = int(np.clip(np.median(lengths), *_STATES))
        picks = own[:, :1] + ((np.arange(states) + 0.5) / states * lengths).astype(int)
        means.append(values[picks].mean(0))
    for _ in range(2):
        means = [each[:, :-1] / (each[:, -1:] + 1) for each in aligned(values, tokens, means)[0]]
    return means


def likeness(models: list[np.ndarray]) -> np.ndarray:
    """The mean cosine of each two templates' states, when they are warped together."""
    shapes = [unit(each) for each in models]
    bank = Bank(shapes, "dot")
    with ThreadPoolExecutor(usable_cores()) as pool:
        return 1 - np.array(list(pool.map(bank.distances, shapes)))


def _read(loop: Loop, values: np.ndarray, fresh: np.ndarray, blocks: list[slice]) -> np.ndarray:
    def read(block: slice) -> np.ndarray:
        return loop.read(values[block], fresh[block]) + np.array([block.start, block.start, 0])

    with ThreadPoolExecutor(usable_cores()) as pool:
        return np.concatenate(list(pool.map(read, blocks)))


def _merged(values: np.ndarray, tokens: np.ndarray, least: int) -> np.ndarray:
    """Each cluster may merge with one other, the likest first."""
    alike = np.triu(likeness(templates(values, tokens)), 1)
    pairs = np.argwhere(alike >= ALIKE)
    into, taken = np.arange(len(alike)), set[int]()
    for one, other in pairs[np.argsort(-alike[tuple(pairs.T)], kind="stable")].tolist():
        if taken.isdisjoint((one, other)) and len(alike) - len(taken) // 2 > least:
            taken |= {one, other}
            into[other] = one
    return np.column_stack([tokens[:, :2], into[tokens[:, 2]]])


def _joined(tokens: np.ndarray, fresh: np.ndarray) -> np.ndarray:
    """Two clusters that mostly occur together are the halves of one word."""
    clusters, sizes = tokens[:, 2], np.bincount(tokens[:, 2])
    places = np.flatnonzero(~fresh[tokens[1:, 0]])
    left, right = clusters[places], clusters[places + 1]
    _, kinds, counts = np.unique(left * len(sizes) + right, return_inverse=True, return_counts=True)
    shares = counts[kinds] / (np.maximum(sizes[left], sizes[right]) + 2) * (counts[kinds] >= _LEAST)
    tokens, used, kept = tokens.copy(), set[int](), np.ones(len(tokens), bool)
    for k in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares >= _BOUND)].tolist():
        if used.isdisjoint(pair := (int(places[k]), int(places[k]) + 1)):
            used.update(pair)
            tokens[pair[0], 1:] = tokens[pair[1], 1], len(sizes) + kinds[k]
            kept[pair[1]] = False
    return tokens[kept]
