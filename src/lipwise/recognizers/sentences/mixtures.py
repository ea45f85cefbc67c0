"""A mixture of Gaussians with diagonal covariances for each state, and how it is re-estimated."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

_UNUSED = -1e30  # the log weight of a component that a state lacks
_DEEPEST = -60.0  # nats below the best component; smaller numbers are slow, and add nothing
_CELLS = 1 << 17  # frames times components that are scored at once, so that they stay in cache
_APART = 0.2  # deviations by which the halves of a split component move
_LEAST_FRAMES = 3  # without which a component is dropped


def powers(frames: np.ndarray) -> np.ndarray:
    """Squares, values and 1: log likelihoods are linear in these, and their sums are statistics."""
    return np.hstack([frames * frames, frames, np.ones((len(frames), 1))], dtype=np.float32)


@dataclass(frozen=True)
class Mixtures:
    weights: np.ndarray  # (components, states); 0 where a state has fewer
    means: np.ndarray  # (components, states, dimension)
    variances: np.ndarray

    @classmethod
    def flat(cls, frames: np.ndarray, states: int) -> "Mixtures":
        """Every state is the one Gaussian of all the frames."""
        mean, variance = frames.mean(0, dtype=float), frames.var(0, dtype=float) + 1e-6
        return cls(np.ones((1, states)), *(np.tile(x, (1, states, 1)) for x in (mean, variance)))

    @cached_property
    def _matrix(self) -> np.ndarray:
        """(components, states, powers)."""
        spread, used = self.variances.astype(float), self.weights > 0
        constant = -(self.means**2 / spread + np.log(2 * np.pi * spread)).sum(2) / 2
        constant = np.where(used, constant + np.log(self.weights + ~used), _UNUSED)
        parts = [-0.5 / spread, self.means / spread, constant[:, :, None]]
        return np.concatenate(parts, 2, dtype=np.float32)

    def _parts(self, given: np.ndarray, matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each component's likelihood over its state's best, and the log of that best."""
        logs = (matrix.reshape(-1, given.shape[1]) @ given.T).reshape(*matrix.shape[:2], -1)
        best = logs.max(0)
        logs -= best
        return np.exp(np.maximum(logs, _DEEPEST, out=logs), out=logs), best

    def scores(self, given: np.ndarray, states: np.ndarray | slice = slice(None)) -> np.ndarray:
        """The (time, states) log likelihoods of frames that are `given` as `powers`."""
        matrix = self._matrix[:, states]
        if len(matrix) == 1:
            return given @ matrix[0].T
        scores = np.empty((len(given), matrix.shape[1]), np.float32)
        step = max(_CELLS // matrix[:, :, 0].size, 64)
        for start in range(0, len(given), step):
            parts, best = self._parts(given[start : start + step], matrix)
            scores[start : start + step] = (np.log(parts.sum(0)) + best).T
        return scores

    def shares(self, given: np.ndarray, states: np.ndarray) -> np.ndarray:
        """(components, states, time): how each state would share each frame out."""
        parts, _ = self._parts(given, self._matrix[:, states])
        parts /= parts.sum(0)
        return parts

    def statistics(self, given: np.ndarray, states: np.ndarray, held: np.ndarray) -> np.ndarray:
        """Sums of the powers, (components, states, powers). `held` is (time, states)."""
        if len(self.weights) == 1:
            return (held.T @ given)[None]
        shares = self.shares(given, states) * held.T
        shares[shares < 1e-10] = 0
        return (shares.reshape(-1, len(given)) @ given).reshape(*shares.shape[:2], -1)

    def no_statistics(self) -> np.ndarray:
        return np.zeros(self._matrix.shape)

    def updated(self, sums: np.ndarray, floor: float, prior: float) -> "Mixtures":
        """The likeliest parameters. A state that had no frames keeps its own.

        A variance is drawn towards the usual one as if by `prior` frames, and never falls below
        `floor` times it.
        """
        counts, squares, values = sums[:, :, -1:], *np.split(sums[:, :, :-1], 2, 2)
        means = (values + 1e-6 * self.means) / (counts + 1e-6)
        scatter = np.maximum(squares - 2 * means * values + counts * means**2, 0)
        usual = scatter.sum((0, 1)) / (counts.sum() + 1e-6) + 1e-6
        variances = np.maximum((scatter + prior * usual) / (counts + prior + 1e-12), floor * usual)
        weights = counts[:, :, 0] * (counts >= np.minimum(counts.max(0), _LEAST_FRAMES))[:, :, 0]
        fed = weights.sum(0) > 1e-3
        return Mixtures(
            np.where(fed, weights / (weights.sum(0) + ~fed), self.weights),
            np.where(fed[:, None], means, self.means),
            np.where(fed[:, None] & (variances > 0), variances, self.variances),
        )

    def split(self, wanted: np.ndarray) -> "Mixtures":
        """Halve each state's heaviest component, until it has as many as are `wanted` of it."""
        room = [(0, max(int(wanted.max()) - len(self.weights), 0)), (0, 0)]
        weights = np.pad(self.weights, room)
        means, variances = (
            np.pad(x, [*room, (0, 0)], "edge") for x in (self.means, self.variances)
        )
        rng = np.random.default_rng(len(weights))
        while len(states := np.flatnonzero(np.count_nonzero(weights, 0) < wanted)):
            old, new = (weights.argmax(0)[states], states), (weights.argmin(0)[states], states)
            step = _APART * np.sqrt(variances[old]) * rng.choice([-1, 1], means[old].shape)
            weights[old] = weights[new] = weights[old] / 2
            means[old], means[new] = means[old] + step, means[old] - step
            variances[new] = variances[old]
        return Mixtures(weights, means, variances)
