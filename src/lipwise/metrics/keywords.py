"""Scores for keywords. Items with equal scores count as if they came in a random order."""

import numpy as np


def _levels(scores: np.ndarray, relevant: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From 0 on, how many items, and how many right ones, reach each score, the highest first."""
    _, level, counts = np.unique(-scores, return_inverse=True, return_counts=True)
    rights = np.bincount(level.ravel(), relevant.ravel())
    return np.append(0, counts.cumsum()), np.append(0, rights.cumsum())


def precision_of_best(scores: np.ndarray, relevant: np.ndarray, count: int) -> float:
    """The share of the `count` highest that are right, or of all if they are fewer."""
    return float(np.interp(count, *_levels(scores, relevant)) / min(count, len(scores)))


def equal_error_rate(scores: np.ndarray, relevant: np.ndarray) -> float:
    """Where false alarms and misses meet on the interpolated ROC. Both kinds must be present."""
    taken, right = _levels(scores, relevant)
    alarms, misses = (taken - right) / (taken[-1] - right[-1]), 1 - right / right[-1]
    return float(np.interp(0, alarms - misses, alarms))


def pooled_average_precision(scores: np.ndarray, relevant: np.ndarray, total: int) -> float:
    """Over every threshold. `total` also counts the right items that have no score."""
    taken, right = _levels(scores, relevant)
    return float(np.diff(right) @ (right[1:] / taken[1:]) / total)


def rank_correlation(one: np.ndarray, other: np.ndarray) -> float:
    """Spearman's; 0 if either is constant."""

    def ranks(values: np.ndarray) -> np.ndarray:
        _, level, counts = np.unique(values, return_inverse=True, return_counts=True)
        return (counts.cumsum() - counts / 2)[level] - len(values) / 2

    a, b = ranks(one), ranks(other)
    return float(a @ b / max(np.linalg.norm(a) * np.linalg.norm(b), 1e-12))


def recall_among_best(likeness: np.ndarray, partners: np.ndarray, count: int) -> float:
    """The share of the rows that have one of their `partners` among their `count` best columns."""
    best = np.where(partners, likeness, -np.inf).max(1, keepdims=True)
    above, level = (likeness > best).sum(1), (likeness == best).sum(1)
    tied = (partners & (likeness == best)).sum(1)
    # The chance that all the places that are left go to others among the tied.
    places = np.arange(count)
    others = np.clip(1 - tied[:, None] / np.maximum(level[:, None] - places, 1), 0, 1)
    return float(1 - np.where(places < (count - above)[:, None], others, 1).prod(1).mean())
