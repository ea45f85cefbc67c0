"""The segmental Bayesian mixture and its sampler (Kamper, Jansen and Goldwater, 2016, 2017).

Cluster weights have a Dirichlet prior and means a Gaussian one, and both are integrated out.
"""

from typing import NamedTuple

import numpy as np

from lipwise.explore.lattice import Lattice
from lipwise.kernels.clusters import seat, tally
from lipwise.kernels.segments import way

_NEGLIGIBLE = np.float32(-30)  # below this, exp is slow and adds nothing


class Prior(NamedTuple):
    variance: float  # of an embedding round its cluster's mean, in each dimension
    strength: float = 0.05  # of the belief that a mean is 0, in tokens
    concentration: float = 1.0  # of the weights
    smoothing: float = 0.1  # the share of the unigram in a bigram
    weight: float = 1.0  # on the log of a bigram


class SegmentalMixture:
    """A candidate scores its frames times its log density, and its bonus over twice the variance.

    With `bigram`, the cluster of a token depends on the one before. Boundaries do not.
    """

    def __init__(
        self,
        lattice: Lattice,
        clusters: int,
        rng: np.random.Generator,
        prior: Prior,
        bigram: bool = False,
    ) -> None:
        """It starts from the likeliest landmarks, with the tokens dealt out at random."""
        self._lattice, self._rng, self._frames = lattice, rng, lattice.frames
        self._utterances, vectors = lattice.utterances, lattice.vectors
        self._prior = np.array(prior._replace(concentration=prior.concentration / clusters))
        self._sums = np.zeros((clusters, vectors.shape[1]))
        self._table = np.empty((vectors.shape[1], clusters), np.float32)
        self._pairs = np.zeros((clusters * bigram, clusters), np.int32)
        self._logs, self._total = np.empty(clusters, np.float32), prior.concentration
        self._tally(vectors, np.zeros(clusters, int), np.arange(clusters), 0)
        dealt = rng.integers(clusters, size=len(vectors))
        self.labels = np.where(lattice.likeliest(), dealt, -1)  # each candidate's cluster, if any
        for own in self._utterances:
            self._count(own, 1)

    def sweep(self, coldness: float | None = 1.0, *, boundaries: bool = True) -> None:
        """Resample each utterance, in a random order. With no `coldness`, take the best."""
        for number in self._rng.permutation(len(self._utterances)).tolist():
            self.resample(number, coldness, boundaries=boundaries)

    def resample(self, utterance: int, coldness: float | None, *, boundaries: bool = True) -> None:
        """Draw one utterance's tokens, and their clusters, given all the others."""
        own, rng = self._utterances[utterance], self._rng if coldness else None
        vectors, tokens = self._lattice.vectors[own], self._count(own, -1)
        if boundaries:
            tokens = way(self._lattice.arcs, own, self._scores(own), rng, coldness or 1.0)
        clusters, draws = (
            np.empty(len(tokens), int),
            rng.random(len(tokens)) if rng else np.empty(0),
        )
        state = (self._sums, self._table, self._prior, self._pairs, self._logs)
        seat.compiled()(vectors, tokens, clusters, draws, *state)
        self._total += len(tokens)
        self.labels[own] = -1
        self.labels[own][tokens] = clusters

    def _scores(self, own: slice) -> np.ndarray:
        logs = self._lattice.vectors[own] @ self._table
        top = logs.max(1)
        logs -= top[:, None]
        sums = np.exp(np.maximum(logs, _NEGLIGIBLE, out=logs), out=logs).sum(1)
        densities = top + np.log(sums / self._total, dtype=float)
        return self._frames[own] * densities + self._lattice.bonus[own] / (2 * self._prior[0])

    def _count(self, own: slice, sign: int) -> np.ndarray:
        """Add an utterance's tokens to the counts, or take them out, and return them."""
        tokens = np.flatnonzero(self.labels[own] >= 0)
        clusters = self.labels[own][tokens]
        self._tally(self._lattice.vectors[own], tokens, clusters, sign)
        if len(self._pairs):
            np.add.at(self._pairs, (clusters[:-1], clusters[1:]), sign)
        return tokens

    def _tally(self, vectors: np.ndarray, tokens: np.ndarray, to: np.ndarray, sign: int) -> None:
        tally.compiled()(vectors, tokens, to, sign, self._sums, self._table, self._prior)
        self._total += sign * len(tokens)
