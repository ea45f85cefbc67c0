"""Embedded segmental K-means (Kamper, Livescu and Goldwater, 2017)."""

import numpy as np

from lipwise.explore.lattice import Lattice
from lipwise.kernels.clusters import move_means
from lipwise.kernels.segments import way

_SPARES = 256


class SegmentalKMeans:
    """Lowers the sum over its tokens of frames times squared distance to the mean, less the bonus.

    The means are weighted by frames, so that no step raises it.
    """

    def __init__(self, lattice: Lattice, clusters: int, rng: np.random.Generator) -> None:
        """It starts from the likeliest landmarks, with the means at tokens drawn at random."""
        self._lattice, self._rng, self._frames = lattice, rng, lattice.frames
        vectors, words = lattice.vectors, lattice.likeliest()
        self.labels = np.full(len(vectors), -1)  # each candidate's cluster, if it is a token
        self._spares = vectors[rng.integers(len(vectors), size=_SPARES)]
        self._sums = np.zeros((clusters, vectors.shape[1]))
        seeds = np.resize(rng.permutation(np.flatnonzero(words)), clusters)
        self._table = vectors[seeds].T.copy()
        self._table[-1] = -0.5
        for own in lattice.utterances:
            tokens = np.flatnonzero(words[own])
            self._move(own, tokens, (vectors[own][tokens] @ self._table).argmax(1))

    def sweep(self) -> None:
        """Segment each utterance afresh, in a random order, and move the means at once."""
        lattice, utterances = self._lattice, self._lattice.utterances
        for number in self._rng.permutation(len(utterances)).tolist():
            own = utterances[number]
            products = lattice.vectors[own] @ self._table
            nearest = products.argmax(1)
            # The 1 of |x|^2 is left out, since every way pays it once for each frame.
            best = 2 * products[np.arange(len(nearest)), nearest]
            tokens = way(lattice.arcs, own, self._frames[own] * best + lattice.bonus[own])
            self._move(own, tokens, nearest[tokens])

    @property
    def cost(self) -> float:
        tokens = np.flatnonzero(self.labels >= 0)
        away = self._lattice.vectors[tokens, :-1] - self._table.T[self.labels[tokens], :-1]
        costs = self._frames[tokens] * np.square(away, dtype=float).sum(1)
        return float((costs - self._lattice.bonus[tokens]).sum())

    def _move(self, own: slice, tokens: np.ndarray, clusters: np.ndarray) -> None:
        given = (self._lattice.vectors[own], self._frames[own], self.labels[own], tokens, clusters)
        move_means.compiled()(*given, self._spares, self._sums, self._table)
