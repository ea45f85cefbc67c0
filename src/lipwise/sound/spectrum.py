"""Windows of samples to mel bands, and on to cepstra."""

import threading

import numpy as np

from lipwise.sound.analysis import Analysis

BLOCK = 320  # windows analysed at once, which keeps the arrays in cache
FULL_SCALE = 32768  # Kaldi counts in 16-bit samples, and its floors assume it
_FLOOR = np.finfo(np.float32).eps
PRE_EMPHASIS = np.float32(0.97)
_LIFTER = 22
_GROUP = 8  # bands


def _mel(hertz: np.ndarray | float) -> np.ndarray:
    return 1127 * np.log1p(np.asarray(hertz) / 700)


def mel_triangles(
    hertz: np.ndarray, low: float, high: float, bands: int
) -> tuple[np.ndarray, np.ndarray]:
    """The weight of each frequency in each band, and the bands' centres in Hz."""
    edges = np.linspace(_mel(low), _mel(high), bands + 2)
    away = np.abs(_mel(hertz)[:, None] - edges[1:-1]) / (edges[1] - edges[0])
    return np.maximum(1 - away, 0), 700 * np.expm1(edges[1:-1] / 1127)


def windows(samples: np.ndarray, size: int, hop: int) -> np.ndarray:
    """A view of the whole windows in contiguous samples."""
    shape = ((len(samples) - size) // hop + 1, size)
    return np.ndarray(shape, samples.dtype, samples, 0, (hop * samples.itemsize, samples.itemsize))


def cosine_basis(length: int, count: int) -> np.ndarray:
    """The first `count` columns of the orthonormal DCT-II of so many values."""
    basis = np.cos(np.pi / length * np.outer(np.arange(length) + 0.5, np.arange(count)))
    return (basis / np.linalg.norm(basis, axis=0)).astype(np.float32)


def lifter(count: int) -> np.ndarray:
    """Weights that bring so many cepstra to about one size."""
    return (1 + _LIFTER / 2 * np.sin(np.pi * np.arange(count) / _LIFTER)).astype(np.float32)


class Spectrum:
    """The features of each window by itself. Threads may share it."""

    def __init__(self, analysis: Analysis, rate: int) -> None:
        self._analysis, self.size = analysis, int(rate * analysis.window + 1e-6)
        padded, self._kept = 1 << (self.size - 1).bit_length(), threading.local()
        self._taper = np.zeros(padded, np.float32)  # Povey's, and it undoes the transform's factor
        self._taper[: self.size] = FULL_SCALE * padded * np.hanning(self.size) ** 0.85
        hertz = np.fft.rfftfreq(padded, 1 / rate)
        triangles, self.centres = mel_triangles(hertz, analysis.low, rate / 2, analysis.bands)
        triangles = triangles.repeat(2, 0)
        self._groups = []  # of neighbouring bands, with the real and imaginary parts under them
        for first in range(0, analysis.bands, _GROUP):
            own = slice(first, first + _GROUP)
            under = np.flatnonzero(triangles[:, own].any(1))
            bins = slice(under.min(initial=len(triangles)), under.max(initial=0) + 1)
            self._groups.append((bins, own, triangles[bins, own].astype(np.float32)))
        self._lifter = lifter(analysis.coefficients)
        self._cosines = cosine_basis(analysis.bands, analysis.coefficients) * self._lifter
        self._finish = {"logmel": _log, "mfcc": self._mfcc, "plp": self._plp}[analysis.kind]

    def __call__(self, samples: np.ndarray, hop: int) -> np.ndarray:
        """Samples from -1 to 1, to (windows, bands or coefficients); at most `BLOCK` windows."""
        # The taper is 0 at a window's first sample, so one emphasis serves all the windows.
        emphasised = np.empty_like(samples)
        emphasised[0] = 0
        np.subtract(samples[1:], PRE_EMPHASIS * samples[:-1], out=emphasised[1:])
        raw = windows(samples, self.size, hop)
        means = np.einsum("fs->f", raw)[:, None] / self.size
        tapered, spectra = (space[: len(raw)] for space in self._spaces())
        offsets = means * (1 - PRE_EMPHASIS)
        np.subtract(windows(emphasised, self.size, hop), offsets, out=tapered[:, : self.size])
        tapered *= self._taper
        # With a float factor NumPy transforms in single precision, several frames at a time.
        parts = np.fft.rfft(tapered, norm="forward", out=spectra).view(np.float32)
        parts *= parts
        bands = np.empty((len(raw), self._analysis.bands), np.float32)
        for bins, own, triangles in self._groups:
            np.matmul(parts[:, bins], triangles, out=bands[:, own])
        features = self._finish(bands)
        if self._analysis.energy and self._analysis.kind != "logmel":
            centred = raw - means
            features[:, 0] = _log(np.vecdot(centred, centred) * np.float32(FULL_SCALE**2))
        return features

    def _spaces(self) -> tuple[np.ndarray, np.ndarray]:
        """Each thread keeps its own, since fresh memory would cost more than the transform."""
        if not hasattr(self._kept, "spaces"):
            spectra = np.empty((BLOCK, len(self._taper) // 2 + 1), np.complex64)
            self._kept.spaces = np.zeros((BLOCK, len(self._taper)), np.float32), spectra
        return self._kept.spaces

    def _mfcc(self, bands: np.ndarray) -> np.ndarray:
        return _log(bands) @ self._cosines

    def _plp(self, bands: np.ndarray) -> np.ndarray:
        """Hermansky (1990): equal loudness, a cube root, then the cepstrum of an all-pole fit."""
        squares = self.centres**2
        loudness = (squares / (squares + 1.6e5)) ** 2 * (squares + 1.44e6) / (squares + 9.61e6)
        heard = np.pad(np.cbrt(np.maximum(bands, _FLOOR) * loudness), ((0, 0), (1, 1)), "edge")
        lags = np.fft.irfft(heard)[:, : len(self._lifter)]
        predictor, error = np.zeros_like(lags), lags[:, 0].copy()  # column k is for lag k
        for k in range(1, lags.shape[1]):  # Levinson and Durbin
            reflection = (
                lags[:, k] - np.vecdot(predictor[:, 1:k], lags[:, k - 1 : 0 : -1])
            ) / error
            predictor[:, 1:k] -= reflection[:, None] * predictor[:, k - 1 : 0 : -1]
            predictor[:, k] = reflection
            error *= 1 - reflection**2
        cepstra = predictor.copy()
        for k in range(2, lags.shape[1]):
            earlier = cepstra[:, 1:k] * np.arange(1, k) / k
            cepstra[:, k] += np.vecdot(earlier, predictor[:, k - 1 : 0 : -1])
        cepstra[:, 0] = _log(error)
        return (cepstra * self._lifter).astype(np.float32)


def _log(energies: np.ndarray) -> np.ndarray:
    return np.log(np.maximum(energies, _FLOOR))
