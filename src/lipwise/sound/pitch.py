"""The pitch of each window, by YIN (de Cheveigné and Kawahara, 2002)."""

import numpy as np

LOWEST, HIGHEST = 55, 600  # Hz
SECONDS = 0.05  # of the window, which holds a stretch and the same one longest period later
_DIP = 0.15  # the first dip of the difference below this is the period, not one of its multiples
_VOICED = 0.55  # the least periodicity


def pitch(windows: np.ndarray, rate: int) -> np.ndarray:
    """(frames, 2): the pitch in Hz, 0 if there is none, and the periodicity from 0 to 1."""
    longest = int(rate / LOWEST) + 2
    length, size = windows.shape[1] - longest, 1 << windows.shape[1].bit_length()
    windows = windows - windows.mean(1, keepdims=True, dtype=float)
    spectra = np.fft.rfft(windows, size) * np.fft.rfft(windows[:, :length], size).conj()
    sums = np.cumsum(np.pad(windows**2, ((0, 0), (1, 0))), 1)
    energies = sums[:, length : length + longest] - sums[:, :longest]
    differences = np.maximum(energies[:, :1] + energies - 2 * np.fft.irfft(spectra)[:, :longest], 0)
    means = np.cumsum(differences, 1) / np.maximum(np.arange(longest), 1)
    relative = (differences + 1e-12) / (means + 1e-12)

    shortest = max(int(rate / HIGHEST), 2)
    here, after = relative[:, shortest:-1], relative[:, shortest + 1 :]
    deep = here <= np.maximum(here.min(1, keepdims=True), _DIP)
    lags, frames = shortest + (deep & (here <= after)).argmax(1), np.arange(len(windows))
    low, middle, high = (differences[frames, lags + k] for k in (-1, 0, 1))
    shift = np.clip((low - high) / (2 * np.maximum(low - 2 * middle + high, 1e-12)), -1, 1)
    periodicity = np.clip(1 - relative[frames, lags], 0, 1)
    hertz = np.where(periodicity >= _VOICED, rate / (lags + shift), 0)
    return np.stack([hertz, periodicity], 1).astype(np.float32)
