"""Finding the words of speech that has no transcript: from utterances to clustered tokens."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from lipwise.explore.embedding import Embedder
from lipwise.explore.gibbs import Prior, SegmentalMixture
from lipwise.explore.grouping import grouped
from lipwise.explore.kmeans import SegmentalKMeans
from lipwise.explore.lattice import Lattice
from lipwise.explore.polish import polished, renumbered, templates
from lipwise.explore.speech import Speech
from lipwise.kernels.onepass import aligned
from lipwise.results import OnProgress, Progress

_DENSITY = 0.25  # clusters for each second of speech, where their number is not given
_CLUSTERS = (200, 1000)  # and the limits to that, and to those that are polished
_OFTEN, _FEW = 10, 60  # a list of so few words, each said so often, is better served by templates
_TOKENS = 4  # for each cluster, at the least
_SPREAD = 0.2  # the squared distance that the mixture expects from a token to its mean
_COLDNESS = (0.01, 0.505, 1.0)

Steps = tuple[np.ndarray, list[Callable[[], None]]]  # a model's labels, and the steps that fit them


def _kmeans(lattice: Lattice, clusters: int, rng: np.random.Generator, sweeps: int) -> Steps:
    model = SegmentalKMeans(lattice, clusters, rng)
    return model.labels, [model.sweep] * sweeps


def _gibbs(
    lattice: Lattice, clusters: int, rng: np.random.Generator, sweeps: int, bigram: bool = False
) -> Steps:
    """The clusters settle first. The boundaries then cool in three stages, and freeze."""
    prior = Prior(_SPREAD / (lattice.vectors.shape[1] - 1))
    model = SegmentalMixture(lattice, clusters, rng, prior, bigram)
    cooling = [_COLDNESS[sweep * len(_COLDNESS) // sweeps] for sweep in range(sweeps)]
    steps: list[Callable[[], None]] = [partial(model.sweep, boundaries=False)] * sweeps
    return model.labels, steps + [partial(model.sweep, each) for each in (*cooling, None)]


# Each with its usual number of sweeps.
MODELS: dict[str, tuple[Callable[[Lattice, int, np.random.Generator, int], Steps], int]] = {
    "kmeans": (_kmeans, 4),
    "gibbs": (_gibbs, 9),
    "bigram": (partial(_gibbs, bigram=True), 9),
}


@dataclass(frozen=True)
class Plan:
    method: str = "kmeans"
    clusters: int | None = None  # at most
    sweeps: int | None = None
    polish: bool = True
    seed: int = 0

    def clusters_for(self, speech: Speech, lattice: Lattice) -> int:
        """The polish starts from more than it needs, since merging is surer than splitting."""
        words = int(lattice.likeliest().sum())
        if self.clusters and not self.polish:
            return min(self.clusters, words)
        if speech.is_list:  # where a word may well be said only once
            return min(words, max(self.clusters or 0, _CLUSTERS[1]))
        wanted = np.clip(self.clusters or _DENSITY * speech.seconds, *_CLUSTERS)
        return max(int(min(wanted, words // _TOKENS)), 1)


def words(
    speech: Speech, plan: Plan, embedder: Embedder | None, progress: OnProgress
) -> tuple[np.ndarray, np.ndarray]:
    """The first frame, stop and cluster of each token, in order, and how well it fits that."""
    rng = np.random.default_rng(plan.seed)
    tokens, slowness = _segmented(speech, plan, embedder, rng, progress)
    if plan.polish:
        tokens = _refined(speech, tokens, slowness, plan.clusters, rng, progress)
    tokens[:, 2] = np.argsort(np.argsort(-np.bincount(tokens[:, 2]), kind="stable"))[tokens[:, 2]]
    return tokens, aligned(speech.values, tokens, templates(speech.values, tokens))[1]


def _refined(
    speech: Speech,
    tokens: np.ndarray,
    slowness: float,
    count: int | None,
    rng: np.random.Generator,
    progress: OnProgress,
) -> np.ndarray:
    if speech.is_list:
        listed = grouped(speech, tokens, None, rng, takes=True)
        sizes = np.bincount(listed[:, 2])
        if np.median(sizes[listed[:, 2]]) < _OFTEN or np.count_nonzero(sizes > 1) > _FEW:
            return grouped(speech, tokens, count, rng, takes=True) if count else listed
        tokens = listed
    tokens = polished(
        speech, tokens, slowness, count or 1, lambda share: progress(Progress("Polishing", share))
    )
    return grouped(speech, tokens, count, rng)


def _segmented(
    speech: Speech,
    plan: Plan,
    embedder: Embedder | None,
    rng: np.random.Generator,
    progress: OnProgress,
) -> tuple[np.ndarray, float]:
    progress(Progress("Segmenting", 0))
    lattice, (start, usual) = Lattice.of(speech, embedder), MODELS[plan.method]
    labels, steps = start(lattice, plan.clusters_for(speech, lattice), rng, plan.sweeps or usual)
    for done, step in enumerate(steps, 1):
        step()
        progress(Progress("Segmenting", done / len(steps)))
    return renumbered(np.column_stack([lattice.spans, labels])[labels >= 0]), lattice.slowness
