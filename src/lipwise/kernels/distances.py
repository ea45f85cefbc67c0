"""Distances between frames, each written as a dot product so that BLAS computes it."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Distance(NamedTuple):
    """A query frame and a template frame, each lifted to a longer vector whose last factor is 1."""

    query: Callable[[np.ndarray], list[np.ndarray]]
    template: Callable[[np.ndarray, np.ndarray], list[np.ndarray]]  # of means and variances
    rooted: bool = False  # the distance is the square root of the product
    shiftable: bool = True  # moving the origin leaves it the same


def _squares(frames: np.ndarray) -> np.ndarray:
    return (frames * frames).sum(1, keepdims=True)


def _ones(frames: np.ndarray) -> np.ndarray:
    return np.ones((len(frames), 1), np.float32)


def unit(frames: np.ndarray) -> np.ndarray:
    """Each frame scaled to length 1, unless it is all zeros."""
    return frames / np.maximum(np.sqrt(_squares(frames)), 1e-12)


_SQUARED = Distance(
    lambda x: [x, _squares(x), _ones(x)],
    lambda means, _: [-2 * means, _ones(means), _squares(means)],
)
DISTANCES = {
    "euclidean": _SQUARED._replace(rooted=True),
    "squared": _SQUARED,
    "cosine": Distance(
        lambda x: [unit(x), _ones(x)],
        lambda means, _: [-unit(means), _ones(means)],
        shiftable=False,
    ),
    # The cosine without the scaling: a short frame is at 1 from everything, and so has no say.
    "dot": Distance(
        lambda x: [x, _ones(x)], lambda means, _: [-means, _ones(means)], shiftable=False
    ),
    "mahalanobis": Distance(
        lambda x: [x * x, x, _ones(x)],
        lambda means, spread: [1 / spread, -2 * means / spread, _squares(means / np.sqrt(spread))],
        rooted=True,
    ),
}
