"""The places where a word may begin or end."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view


def peaks(curve: np.ndarray, reach: int) -> np.ndarray:
    """Where a curve that is never negative is higher than anywhere within `reach`."""
    return np.flatnonzero(
        sliding_window_view(np.pad(curve, reach), 2 * reach + 1).argmax(1) == reach
    )


def changes(values: np.ndarray, rate: float, apart: float = 0.1) -> np.ndarray:
    """The frames before which the frames change the most within `apart` seconds, and both ends."""
    reach = max(round(apart * rate / 2), 1)
    at = peaks(np.pad(np.square(np.diff(values, axis=0)).sum(1), 1), reach)
    return np.concatenate([[0], at[(at >= reach) & (at <= len(values) - reach)], [len(values)]])
