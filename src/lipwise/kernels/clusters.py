"""Clusters of embeddings, kept up to date one token at a time.

`sums` has a row for each cluster: the weighted sum of its tokens, and last the sum of the weights.
`table` has a column for each, whose product with an embedding followed by 1 is that one's score.
"""

import math

import numpy as np

from lipwise.kernels.compiling import Kernel
from lipwise.kernels.segments import draw


def _move_means(
    vectors: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    tokens: np.ndarray,
    clusters: np.ndarray,
    spares: np.ndarray,
    sums: np.ndarray,
    table: np.ndarray,
) -> None:
    """Put an utterance's new tokens in the place of those that its `labels` mark.

    The score is x . mean - |mean|^2 / 2. An emptied cluster takes one of `spares` as its mean.
    """
    size = vectors.shape[1] - 1
    for token in range(len(tokens)):
        if labels[tokens[token]] == clusters[token]:
            labels[tokens[token]] = -2  # as it was, which most are after a few sweeps
    for step in range(len(tokens) + len(labels)):
        adding = step < len(tokens)
        arc = tokens[step] if adding else step - len(tokens)
        cluster = clusters[step] if adding else labels[arc]
        if cluster < 0 or labels[arc] == -2:
            continue
        own, square = sums[cluster], 0.0
        for d in range(size + 1):
            own[d] += (weights[arc] if adding else -weights[arc]) * vectors[arc, d]
        for d in range(size):
            mean = own[d] / own[size] if own[size] > 0.5 else spares[arc % len(spares), d]
            table[d, cluster] = mean
            square += mean * mean
        table[size, cluster] = -square / 2
    labels[:] = -1
    for token in range(len(tokens)):
        labels[tokens[token]] = clusters[token]


def _count(
    vector: np.ndarray, sign: int, own: np.ndarray, column: np.ndarray, prior: np.ndarray
) -> None:
    """Add a token to a Gaussian cluster, or take it out.

    The score is the log of (count + share) times the predictive density of a unit embedding.
    """
    variance, strength, share, size = prior[0], prior[1], prior[2], len(vector) - 1
    for d in range(size + 1):
        own[d] += sign * vector[d]
    count, square = round(own[size]), 0.0
    spread = variance * (1 + 1 / (strength + count))
    for d in range(size):
        mean = own[d] / (strength + count)
        column[d] = mean / spread
        square += mean * mean
    fixed = math.log(count + share) - size * math.log(2 * math.pi * spread) / 2
    column[size] = fixed - (1 + square) / (2 * spread)


def _tally(
    vectors: np.ndarray,
    tokens: np.ndarray,
    clusters: np.ndarray,
    sign: int,
    sums: np.ndarray,
    table: np.ndarray,
    prior: np.ndarray,
) -> None:
    for k in range(len(tokens)):
        _count(vectors[tokens[k]], sign, sums[clusters[k]], table[:, clusters[k]], prior)


def _seat(
    vectors: np.ndarray,
    tokens: np.ndarray,
    clusters: np.ndarray,
    draws: np.ndarray,
    sums: np.ndarray,
    table: np.ndarray,
    prior: np.ndarray,
    pairs: np.ndarray,
    logs: np.ndarray,
) -> None:
    """Draw each token's cluster in turn, and add it; with no `draws`, take the likeliest.

    `pairs` counts the clusters that follow each. If it has rows, the cluster before has its say.
    """
    count, size = len(logs), vectors.shape[1] - 1
    share, smoothing, weight = prior[2], prior[3], prior[4]
    for k in range(len(tokens)):
        vector = vectors[tokens[k]]
        logs[:] = 0
        for d in range(size + 1):
            row, value = table[d], vector[d]
            for cluster in range(count):
                logs[cluster] += value * row[cluster]
        if len(pairs) and k:
            after, total = pairs[clusters[k - 1]], 0.0
            for cluster in range(count):
                total += sums[cluster, size] + share
            seen = sums[clusters[k - 1], size] + 1
            for cluster in range(count):
                alone = (sums[cluster, size] + share) / total
                both = smoothing * alone + (1 - smoothing) * (after[cluster] + 1 / count) / seen
                logs[cluster] += weight * math.log(both) - math.log(alone)
        clusters[k] = draw(logs, draws[k]) if len(draws) else logs.argmax()
        _count(vector, 1, sums[clusters[k]], table[:, clusters[k]], prior)
        if len(pairs) and k:
            pairs[clusters[k - 1], clusters[k]] += 1


move_means = Kernel(_move_means, {})
tally, seat = Kernel(_tally, {_count: _count}), Kernel(_seat, {_count: _count, draw: draw})
