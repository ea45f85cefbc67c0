"""The same-different task (Carlin, Thomas, Jansen and Hermansky, 2011)."""

from typing import NamedTuple

import numpy as np

from lipwise.metrics.retrieval import average_precision


class Separation(NamedTuple):
    average_precision: float
    break_even: float
    across: float | None  # the mean precision at the pairs across speakers; None if there are none


def separation(distances: np.ndarray, same: np.ndarray, across: np.ndarray) -> Separation:
    """Of pairs, which are of one word, as one at least must be, and which of two speakers.

    On a tie the pair of different words comes first, so that equal distances earn nothing.
    """
    order = np.argsort(distances[same], kind="stable")
    found, wrong = np.arange(len(order)), distances[~same]
    wrong.sort()
    places = found + np.searchsorted(wrong, distances[same][order], side="right")
    relevant = np.zeros(len(distances), bool)
    relevant[places] = True
    precisions = ((found + 1) / (places + 1))[across[same][order]]
    return Separation(
        average_precision(relevant, len(order)),
        float(relevant[: len(order)].mean()),
        float(precisions.mean()) if len(precisions) else None,
    )
