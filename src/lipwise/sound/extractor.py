"""Acoustic features from samples that arrive in chunks of any size."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipwise.frames import SAMPLE_RATE
from lipwise.sound import pitch
from lipwise.sound.analysis import Analysis
from lipwise.sound.spectrum import BLOCK, Spectrum, windows

_PIECE = 160 * (BLOCK - 2)  # samples
_SLOPE = np.arange(-2, 3) / 10  # least squares over five frames
_SLIDING = 1.5  # seconds on either side over which "sliding" normalises
_spectrum = lru_cache(8)(Spectrum)


@dataclass
class _Stage:
    """Makes one row of every `size` rows, `hop` apart, and holds back those that it needs again."""

    work: Callable[[np.ndarray], np.ndarray]  # from a run of whole windows to a row for each
    size: int
    hop: int
    margins: tuple[int, int]  # rows made up before the first and after the last
    fill: Callable[[np.ndarray], np.ndarray] = np.copy  # makes them from the nearest real one
    _held: np.ndarray | None = field(default=None, init=False)

    def push(self, rows: np.ndarray, last: bool) -> list[np.ndarray]:
        if len(rows):
            self._last = rows[-1:].copy()
            if self._held is None:
                self._held = self.fill(rows[:1]).repeat(self.margins[0], 0)
        if self._held is None:
            return []
        after = self.fill(self._last).repeat(self.margins[1] * last, 0)
        rows = np.concatenate([self._held, rows.reshape(-1, *after.shape[1:]), after])
        count = max((len(rows) - self.size) // self.hop + 1, 0)
        self._held = rows[count * self.hop :].copy()
        length = (BLOCK - 1) * self.hop + self.size
        starts = range(0, count * self.hop, BLOCK * self.hop)
        return [self.work(rows[start : start + length]) for start in starts]


class Extractor:
    """Gives the same frames however the samples are split.

    A frame comes when its window is complete; each order of deltas adds two frames of waiting, and
    "sliding" 1.5 s. With "recording", all come at the end.
    """

    def __init__(self, analysis: Analysis, rate: int = SAMPLE_RATE) -> None:
        self._analysis, self._rate, self._spectrum = analysis, rate, _spectrum(analysis, rate)
        self._hop, size = int(rate * analysis.hop + 1e-6), self._spectrum.size
        self.rate = rate / self._hop  # frames a second
        self.offset = (self._hop if analysis.centred else size) / 2 / rate  # frame 0's middle
        self._extra = max(int(pitch.SECONDS * rate) - size, 0) // 2 * analysis.pitch
        # Centred, there is a frame for each hop that has at least one sample.
        before = (size - self._hop) // 2 * analysis.centred
        margins = (before + self._extra, (size - before - 1) * analysis.centred + self._extra)
        self._stages = [_Stage(self._analyse, size + 2 * self._extra, self._hop, margins)]
        static = analysis.bands if analysis.kind == "logmel" else analysis.coefficients
        self.dimension = (static + 2 * analysis.pitch) * (1 + analysis.deltas)
        if reach := 2 * analysis.deltas:
            self._stages.append(_Stage(self._slopes, 2 * reach + 1, 1, (reach, reach)))
        if analysis.normalise == "sliding":
            self._reach = reach = round(_SLIDING * self.rate)
            self._stages.append(_Stage(self._slide, 2 * reach + 1, 1, (reach, reach), _absent))
        self._kept: list[np.ndarray] = []

    def push(self, samples: np.ndarray) -> np.ndarray:
        """Take mono samples from -1 to 1; return the (time, dimension) frames that are ready."""
        return self._run(np.asarray(samples, np.float32), last=False)

    def finish(self) -> np.ndarray:
        """Return the frames that are left at the end of the recording."""
        return self._run(np.empty(0, np.float32), last=True)

    def whole(self, chunks: Iterable[np.ndarray]) -> np.ndarray:
        """All the frames of a recording."""
        # Long chunks go in by pieces, so that they are never copied whole.
        pieces = (c[at : at + _PIECE] for c in chunks for at in range(0, len(c), _PIECE))
        parts, held = [], np.empty(0, np.float32)
        for piece in pieces:
            parts += [self.push(held)] if len(held) else []
            held = np.asarray(piece, np.float32)
        return np.concatenate([*parts, self._run(held, last=True)])

    def _run(self, rows: np.ndarray, last: bool) -> np.ndarray:
        none = np.empty((0, self.dimension), np.float32)
        for stage in self._stages:
            parts = stage.push(rows, last)
            rows = np.concatenate(parts) if parts else none
        if self._analysis.normalise != "recording":
            return rows
        self._kept.append(rows)
        if not last or not len(rows := np.concatenate(self._kept)):
            return none
        return _standard(rows, rows.mean(0, dtype=float), rows.var(0, dtype=float))

    def _analyse(self, samples: np.ndarray) -> np.ndarray:
        features = self._spectrum(samples[self._extra : len(samples) - self._extra], self._hop)
        if not self._analysis.pitch:
            return features
        wide = windows(samples, self._spectrum.size + 2 * self._extra, self._hop)
        return np.hstack([features, pitch.pitch(wide, self._rate)])

    def _slopes(self, rows: np.ndarray) -> np.ndarray:
        orders, reach = [rows], 2 * self._analysis.deltas
        for _ in range(self._analysis.deltas):
            orders.append(sliding_window_view(orders[-1], len(_SLOPE), 0) @ _SLOPE)
        count = len(rows) - 2 * reach
        middles = [order[(len(order) - count) // 2 :][:count] for order in orders]
        return np.hstack(middles, dtype=np.float32)

    def _slide(self, rows: np.ndarray) -> np.ndarray:
        reach, real = self._reach, np.nan_to_num(rows).astype(float)
        sums = np.cumsum(np.pad([~np.isnan(rows), real, real**2], ((0, 0), (1, 0), (0, 0))), 1)
        count, total, squares = sums[:, 2 * reach + 1 :] - sums[:, : -2 * reach - 1]
        return _standard(rows[reach:-reach], total / count, squares / count - (total / count) ** 2)


def _absent(row: np.ndarray) -> np.ndarray:
    return np.full_like(row, np.nan)


def _standard(rows: np.ndarray, mean: np.ndarray, variance: np.ndarray) -> np.ndarray:
    return ((rows - mean) / np.sqrt(np.maximum(variance, 1e-6))).astype(np.float32)
