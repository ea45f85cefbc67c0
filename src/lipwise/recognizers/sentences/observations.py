"""What Gaussian mixtures see of each stream: plain frames of 10 ms, and a learned projection."""

from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipwise.frames import VIDEO_RATE, Frames, Span
from lipwise.sound.extractor import Extractor
from lipwise.sound.spectrum import cosine_basis
from lipwise.streams import voice
from lipwise.streams.reel import Featured, Reel
from lipwise.streams.senses import LOG_MEL, SENSES

RATE = voice.RATE
STEPS = RATE // VIDEO_RATE  # to a frame of a reel
STILL_COST = 6.0  # nats that keep words out of a `quiet` frame while a model is young

_NEAR = 1  # frames of a reel
_COSINES = cosine_basis(LOG_MEL.bands, 13)
_DEPTH = 16  # nats below the peak, at which a soft floor makes all silences alike
_LOUD = 6  # nats below the peak, down to which a frame counts towards the mean
_DISCRIMINANTS = 40


def _cepstra(opened: Featured, span: Span) -> Frames:
    """Less their mean over the speech, which takes out the microphone and the level."""
    mel = Extractor(LOG_MEL).whole([opened.reel.sound(span).ravel()])
    levels = mel.max(1)
    peak = np.percentile(levels, 98)
    cepstra = np.log(np.exp(mel - peak) + np.float32(np.exp(-_DEPTH))) @ _COSINES
    cepstra -= cepstra[levels >= peak - _LOUD].mean(0)
    return Frames(cepstra, np.ones(len(mel), np.float32), RATE, span.first * STEPS)


def _encoded(opened: Featured, span: Span) -> Frames:
    frames = opened.frames(span)
    places = ((np.arange(len(frames) * STEPS) + 0.5) / STEPS - 0.5).clip(0, len(frames) - 1)
    before, after = (frames.values[rounded(places).astype(int)] for rounded in (np.floor, np.ceil))
    values = before + (after - before) * (places % 1).astype(np.float32)[:, None]
    return Frames(values, frames.weights.repeat(STEPS), RATE, span.first * STEPS)


def _slopes(width: int) -> np.ndarray:
    """From nine frames to the middle one, with its slope and the slope of that."""
    slope = np.arange(-2, 3) / 10
    filters = np.transpose([np.eye(9)[4], np.pad(slope, 2), np.convolve(slope, slope)])
    return np.kron(np.eye(width), filters)


class Observer(NamedTuple):
    frames: Callable[[Featured, Span], Frames]
    first_projection: Callable[[int], np.ndarray]  # given their width


OBSERVERS = {"lips": Observer(_encoded, np.eye), "voice": Observer(_cepstra, _slopes)}


def quiet(reel: Reel, span: Span, stream: str) -> np.ndarray:
    """The frames near which next to nothing goes on."""
    level = reel.strength(span) if stream == "voice" else reel.motion(span)
    lively = np.pad(level >= SENSES[stream].edge * level.max(), _NEAR)
    return ~sliding_window_view(lively, 2 * _NEAR + 1).max(1).repeat(STEPS)


def spliced(values: np.ndarray, width: int) -> np.ndarray:
    """Each frame with as many neighbours as make it so wide."""
    reach = width // values.shape[1] // 2
    padded = values[np.arange(-reach, len(values) + reach).clip(0, len(values) - 1)]
    return sliding_window_view(padded, 2 * reach + 1, 0).reshape(len(values), -1)


def projected(values: np.ndarray, projection: np.ndarray) -> np.ndarray:
    return spliced(values, len(projection)) @ projection.astype(np.float32, copy=False)


def discriminants(
    frames: Sequence[np.ndarray], states: Sequence[np.ndarray], width: int
) -> np.ndarray:
    """The projection that best tells the states apart: linear discriminant analysis."""
    count = max(map(np.max, states)) + 1
    sums, squares = np.zeros((count, width)), np.zeros((width, width))
    for values, path in zip(frames, states, strict=True):
        wide, starts = spliced(values, width), np.flatnonzero(np.diff(path, prepend=-1))
        squares += wide.T @ wide
        np.add.at(sums, path[starts], np.add.reduceat(wide, starts))
    counts = np.bincount(np.concatenate(states), minlength=count)[:, None]
    means = sums / np.maximum(counts, 1)
    within = (squares - means.T @ sums) / counts.sum()
    # With few frames, the scatter is drawn towards its diagonal.
    within += np.diag(within.diagonal() * (1e-4 + width / counts.sum()) + 1e-6)
    # With next to none, float32's rounding can leave it below zero.
    within -= 2 * min(np.linalg.eigvalsh(within)[0], 0) * np.eye(width)
    whiten = np.linalg.inv(np.linalg.cholesky(within)).T
    between = (means - sums.sum(0) / counts.sum()) * np.sqrt(counts)
    directions = np.linalg.svd(between @ whiten, full_matrices=False)[2]
    return whiten @ directions[:_DISCRIMINANTS].T


def decorrelation(scatters: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The turn after which these covariances are most nearly diagonal (Gales, 1999)."""
    turn = np.eye(scatters.shape[1])
    for _ in range(8):
        variances = ((turn @ scatters) * turn).sum(2)
        inverses = np.linalg.inv(np.tensordot((counts[:, None] / variances).T, scatters, 1))
        for row, inverse in enumerate(inverses):
            cofactors = np.linalg.inv(turn)[:, row]
            turn[row] = inverse @ cofactors
            turn[row] *= np.sqrt(counts.sum() / (turn[row] @ cofactors))
    return turn.T
