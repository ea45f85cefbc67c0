"""Measures of a ranking. `relevant` says of each item, the best first, whether it is right."""

from collections.abc import Sequence

import numpy as np

NIST_BETA = 999.9  # what a false alarm costs beside a miss, in the 2006 evaluation

Relevance = Sequence[bool] | np.ndarray


def average_precision(relevant: Relevance, total: int) -> float:
    """The mean precision at the ranks of the `total` right items; one that is missed gives 0."""
    ranks = np.flatnonzero(relevant) + 1
    return float((np.arange(1, len(ranks) + 1) / ranks).sum() / total) if total else 0.0


def precision_at(relevant: Relevance, rank: int) -> float:
    """The share of the first `rank` places that hold a right item; an empty place is wrong."""
    return float(np.count_nonzero(relevant[:rank]) / rank) if rank else 0.0


def term_weighted_values(
    terms: Sequence[tuple[np.ndarray, Relevance, int]], seconds: float, beta: float = NIST_BETA
) -> tuple[np.ndarray, np.ndarray]:
    """Every threshold, falling from infinity, and the value of taking the scores that reach it.

    Each term is its hits' scores, which of them are right, and its true occurrences, at least one,
    in so many `seconds` of speech. The value is 1 for no error and 0 for no hits at all.
    """
    scores = np.concatenate([[np.inf], *(own for own, _, _ in terms)])
    gains = [np.where(right, 1 / n, -beta / max(seconds - n, 1)) for _, right, n in terms]
    order = np.argsort(-scores, kind="stable")
    scores, values = scores[order], np.concatenate([[0], *gains])[order].cumsum() / len(terms)
    last = np.append(scores[1:] < scores[:-1], True)  # no threshold parts equal scores
    return scores[last], values[last]
