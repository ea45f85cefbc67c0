"""From the clusters that cut the speech to the words of a lexicon.

A small vocabulary ends with a cluster for each way of saying each word, and those are merged. A
large one ends with clusters of syllables that are merely alike, and those are split.
"""

import numpy as np

from lipwise.explore.embedding import Downsampling
from lipwise.explore.polish import ALIKE, likeness, renumbered, templates
from lipwise.explore.speech import RATE, Speech
from lipwise.kernels.distances import unit
from lipwise.kernels.dtw import Bank

_APART = 0.27  # the likeness that two clusters are credited with if no one says both
_TAKES = (0.6, 0.1)  # the likeness needed and that credit, in a list, whose takes are rougher
_SHARED = 0.75  # of the meetings that one speaker's words would have, at which they get none
_STINT = 30 * RATE  # frames for which one person is taken to speak, where speakers have no names
_CLOSED = (0.35, 0.1)  # the least silhouette of words, and for each nat of their entropy
_SMALL = 100  # words in a small vocabulary, at most
_SIZE = 5  # tokens in a cluster of a large vocabulary
_POINTS = 5
_SAMPLE = 500  # tokens from which the silhouette is found
_MOST_PARTS = 256  # of one cluster, which keeps the time linear


def grouped(
    speech: Speech,
    tokens: np.ndarray,
    count: int | None,
    rng: np.random.Generator,
    *,
    takes: bool = False,
) -> np.ndarray:
    """Tokens in about `count` clusters and no more, or in as many as fit.

    With `takes`, each cluster is only a take or two of a whole word.
    """
    if count is None or count <= tokens[:, 2].max():
        models = templates(speech.values, tokens)
        groups = _merged(speech, tokens, likeness(models), count, takes)
        if count or speech.is_list or _are_words(speech.values, tokens, models, groups):
            return renumbered(np.column_stack([tokens[:, :2], groups[tokens[:, 2]]]))
    vectors = Downsampling(_POINTS)(speech.values, tokens[:, :2])
    parted = _split(vectors, tokens[:, 2], count or len(tokens) // _SIZE, rng)
    return renumbered(np.column_stack([tokens[:, :2], parted]))


def _are_words(
    values: np.ndarray, tokens: np.ndarray, models: list[np.ndarray], groups: np.ndarray
) -> bool:
    """Whether there are few groups, and tokens are much nearer their own than the next."""
    if len(np.unique(groups)) > _SMALL:
        return False
    bank, sample = (
        Bank([unit(each) for each in models], "dot"),
        tokens[:: len(tokens) // _SAMPLE + 1],
    )
    distances = np.array([bank.distances(values[first:stop]) for first, stop, _ in sample])
    own = distances[np.arange(len(sample)), sample[:, 2]]
    rival = np.where(groups[sample[:, 2], None] == groups, 2, distances).min(1)
    shares = np.unique(groups[tokens[:, 2]], return_counts=True)[1] / len(tokens)
    silhouette = np.mean(1 - own / (np.maximum(own, rival) + 1e-6))
    return bool(silhouette >= max(_CLOSED[0], _CLOSED[1] * -shares @ np.log(shares)))


def _sums(vectors: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    sums = np.zeros((clusters.max() + 1, vectors.shape[1]), np.float32)
    np.add.at(sums, clusters, vectors)
    return sums


def _split(
    vectors: np.ndarray, clusters: np.ndarray, count: int, rng: np.random.Generator
) -> np.ndarray:
    """K-means within each cluster, which gets its share of the `count`."""
    sizes, parted, used = np.bincount(clusters), clusters.copy(), 0
    spare = np.clip((count - len(sizes)) / max((sizes - 1).sum(), 1), 0, 1)
    shares = 1 + np.diff(np.floor(np.cumsum(sizes - 1) * spare + 1e-6), prepend=0).astype(int)
    members = np.split(np.argsort(clusters, kind="stable"), np.cumsum(sizes)[:-1])
    for own, share in zip(members, shares.clip(max=_MOST_PARTS), strict=True):
        some = vectors[own]
        means = rng.choice(some, share, replace=False)
        for _ in range(5):
            nearest = (some @ means.T).argmax(1)
            means = unit(_sums(some, nearest))
        parted[own], used = used + nearest, used + share
    return parted


def _merged(
    speech: Speech, tokens: np.ndarray, alike: np.ndarray, count: int | None, takes: bool
) -> np.ndarray:
    """Each cluster's group, by average linkage.

    Two accents of one word are as far apart as two like words. But no one says both accents, so
    clusters that never meet in one person's speech need be less alike.
    """
    sizes = np.bincount(tokens[:, 2]) * 1.0
    meetings, groups = _meetings(speech, tokens), np.arange(len(sizes))
    live = np.ones(len(sizes), bool)
    least, credit = _TAKES if takes else (ALIKE, _APART)

    def merits(one: int) -> np.ndarray:
        own = meetings.diagonal()
        apart = 1 - (meetings[one] + 0.3) / (_SHARED * np.sqrt(own[one] * own) + 0.3)
        merit = alike[one] + credit * apart.clip(0)
        return np.where(live & live[one] & (np.arange(len(live)) != one), merit, -np.inf)

    table = np.array([merits(one) for one in range(len(sizes))])
    for _ in range(len(sizes) - (count or 1)):
        one, other = divmod(int(table.argmax()), len(table))
        if table[one, other] < least:
            if count is None:
                break
            # Of merges that are forced, the one that puts the fewest tokens wrong (Ward's rule).
            harm = (1 - table) / (1 / sizes + 1 / sizes[:, None])
            one, other = divmod(int(harm.argmin()), len(table))
        pair = [one, other]
        alike[one] = alike[:, one] = np.average(alike[pair], 0, sizes[pair])
        meetings[one] += meetings[other]
        meetings[:, one] += meetings[:, other]
        sizes[one], groups[groups == other], live[other] = sizes[pair].sum(), one, False
        table[one] = table[:, one] = merits(one)
        table[other] = table[:, other] = -np.inf
    return groups


def _meetings(speech: Speech, tokens: np.ndarray) -> np.ndarray:
    """How many pairs of tokens, one of each of two clusters, were said by one person."""
    own, names = speech.utterance(tokens[:, 0]), dict[object, int]()
    people = [
        names.setdefault(speech.passages[n].speaker or (n, first // _STINT), len(names))
        for n, first in speech.places.tolist()
    ]
    said = np.zeros((len(names), tokens[:, 2].max() + 1), np.float32)
    np.add.at(said, (np.array(people)[own], tokens[:, 2]), 1)
    return said.T.astype(float) @ said - np.diag(said.sum(0))
