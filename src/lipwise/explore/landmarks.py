"""The places where a word may begin or end."""

import numpy as np


def changes(values: np.ndarray, rate: float, apart: float = 0.1) -> np.ndarray:
    """The frames before which the frames change the most within `apart` seconds, and both ends."""
    reach = max(round(apart * rate / 2), 1)
    change = np.pad(np.square(np.diff(values, axis=0)).sum(1), reach + 1)
    windows = np.lib.stride_tricks.sliding_window_view(change, 2 * reach + 1)
    peaks = np.flatnonzero(windows.argmax(1) == reach)
    inner = peaks[(peaks >= reach) & (peaks <= len(values) - reach)]
    return np.concatenate([[0], inner, [len(values)]])
