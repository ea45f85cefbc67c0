"""Acoustic word embeddings: a stretch of frames of any length as one vector of length 1."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from typing import Protocol

import numpy as np

from lipwise.kernels.distances import unit
from lipwise.runtime import Graph


class Embedder(Protocol):
    def __call__(self, values: np.ndarray, spans: np.ndarray) -> np.ndarray:
        """(time, width) frames and (count, 2) firsts and stops, to (count, size) float32."""


def _slices(points: int, length: int) -> np.ndarray:
    edges = np.linspace(0, length, points + 1)[:, None]
    return np.diff(np.clip(edges - np.arange(length), 0, 1), axis=0) * points / length


def _linear(points: int, length: int) -> np.ndarray:
    return np.maximum(
        1 - np.abs(np.linspace(0, length - 1, points)[:, None] - np.arange(length)), 0
    )


def _fourier(points: int, length: int) -> np.ndarray:
    spectrum, shared = np.fft.rfft(np.eye(length), axis=0), min(points, length)
    if shared % 2 == 0 and points != length:  # the highest term stands for two, on one side only
        spectrum[shared // 2] *= 2 if points < length else 0.5
    return np.fft.irfft(spectrum, points, axis=0) * points / length


# Each gives the (points, length) matrix that resamples a stretch of that length.
RESAMPLINGS: dict[str, Callable[[int, int], np.ndarray]] = {
    "slices": _slices,
    "linear": _linear,
    "fourier": _fourier,
}


@lru_cache(1024)
def _matrix(method: str, points: int, length: int) -> np.ndarray:
    return RESAMPLINGS[method](points, length).astype(np.float32)


def _by_length(
    values: np.ndarray, spans: np.ndarray, embed: Callable[[np.ndarray], np.ndarray]
) -> np.ndarray:
    """`embed` takes (count, length, width) stretches. There must be a span, and none empty."""
    lengths = spans[:, 1] - spans[:, 0]
    order = np.argsort(lengths, kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(lengths[order])) + 1)
    made = [embed(values[spans[g, :1] + np.arange(lengths[g[0]])]) for g in groups]
    return unit(np.concatenate(made))[np.argsort(order)]


@dataclass(frozen=True)
class Downsampling:
    """Each column resampled to a few points (Levin, Henry, Jansen and Livescu, 2013)."""

    points: int = 10
    method: str = "slices"

    def __call__(self, values: np.ndarray, spans: np.ndarray) -> np.ndarray:
        def embed(stretches: np.ndarray) -> np.ndarray:
            matrix = _matrix(self.method, self.points, stretches.shape[1])
            return (matrix @ stretches).reshape(len(stretches), -1)

        return _by_length(values, spans, embed)


@dataclass(frozen=True)
class Recurrent:
    """The encoder of a correspondence autoencoder, which `embed` learned."""

    graph: Graph

    def __call__(self, values: np.ndarray, spans: np.ndarray) -> np.ndarray:
        return _by_length(values, spans, lambda stretches: self.graph(stretches)[0])


def main_axes(rows: np.ndarray, count: int) -> np.ndarray:
    """The directions in which the rows are longest, as columns, the longest first."""
    return np.linalg.eigh(rows.T.astype(float) @ rows)[1][:, ::-1][:, :count].astype(np.float32)
