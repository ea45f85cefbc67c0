"""The places where a word may begin or end."""

import numpy as np

from lipwise.kernels.subsequence import peaks


def changes(values: np.ndarray, rate: float, apart: float = 0.1) -> np.ndarray:
    """The frames before which the frames change the most within `apart` seconds, and both ends."""
    reach = max(round(apart * rate / 2), 1)
    at = peaks(np.pad(np.square(np.diff(values, axis=0)).sum(1), 1), reach, 0)
    return np.concatenate([[0], at[(at >= reach) & (at <= len(values) - reach)], [len(values)]])
