"""The two segmental models and the one-pass reader, against enumeration and plain versions."""

import itertools
from collections import Counter

import numpy as np
import pytest

from lipwise.explore.gibbs import Prior, SegmentalMixture
from lipwise.explore.kmeans import SegmentalKMeans
from lipwise.explore.lattice import Lattice
from lipwise.kernels.distances import unit
from lipwise.kernels.onepass import SKIP, STAY, Loop, aligned
from lipwise.kernels.segments import Arcs, way
from lipwise.sound.extractor import Extractor
from lipwise.sound.sonority import sonority
from lipwise.streams.senses import LOG_MEL


def lattice_of(intervals, rng, size=3, frames=1):
    """Every span of each utterance, with a random embedding and bonus."""
    own = [[(i, j) for j in range(1, n + 1) for i in range(j)] for n in intervals]
    pairs = np.concatenate(own)
    arcs = Arcs(*pairs.T.copy(), np.cumsum([0, *map(len, own)]))
    vectors = np.ones((len(pairs), size + 1), np.float32)
    vectors[:, :-1] = unit(rng.normal(size=(len(pairs), size)))
    return Lattice(arcs, pairs * frames, vectors, rng.normal(0, 0.3, len(pairs)).astype(np.float32))


def ways(count):
    """Each way through so many intervals, as the numbers of its arcs."""
    for cuts in itertools.product((False, True), repeat=count - 1):
        marks = [0, *itertools.compress(range(1, count), cuts), count]
        yield tuple(j * (j - 1) // 2 + i for i, j in itertools.pairwise(marks))


def assert_drawn(drawn, expected):
    """Each outcome is within four standard deviations, and the likeliest is no certainty."""
    total, counts = sum(expected.values()), Counter(drawn)
    assert set(counts) <= set(expected)
    assert max(expected.values()) < 0.7 * total
    for outcome, weight in expected.items():
        mean = len(drawn) * weight / total
        assert abs(counts[outcome] - mean) < 4 * mean**0.5 + 2, outcome


@pytest.mark.parametrize("count", [1, 2, 6])
def test_best_way(count):
    rng = np.random.default_rng(count)
    arcs = lattice_of([2, count], rng).arcs
    for _ in range(20):
        scores = rng.normal(size=len(arcs.lasts) - 3)
        best = max(ways(count), key=lambda each: scores[list(each)].sum())
        assert tuple(way(arcs, slice(3, None), scores)) == best


@pytest.mark.parametrize("coldness", [0.01, 0.5, 1])
def test_annealing_acts_on_the_backward_draws_alone(coldness):
    rng = np.random.default_rng(1)
    arcs, scores = lattice_of([4], rng).arcs, rng.normal(size=10)
    forward = [1, *(sum(np.exp(scores[list(w)].sum()) for w in ways(n)) for n in range(1, 4))]
    odds = (np.take(forward, arcs.firsts) * np.exp(scores)) ** coldness
    chances = odds / np.bincount(arcs.lasts, odds)[arcs.lasts]
    drawn = [tuple(way(arcs, slice(None), scores, rng, coldness)) for _ in range(6000)]
    assert_drawn(drawn, {each: chances[list(each)].prod() for each in ways(4)})


@pytest.mark.parametrize("bigram", [False, True])
def test_sampler_against_enumeration(bigram):
    rng, count = np.random.default_rng(4), 2
    prior = Prior(0.4, strength=0.5, concentration=1.5, smoothing=0.2, weight=1.5)
    lattice = lattice_of([3, 6, 6, 6], rng)
    lattice.bonus[6:] += 0.5
    model = SegmentalMixture(lattice, count, rng, prior, bigram)
    for _ in range(3):  # the counts must survive tokens going out and coming in
        model.sweep()
    x = lattice.vectors[:, :-1].astype(float)
    others = [
        [(c, model.labels[c]) for c in range(own.start, own.stop) if model.labels[c] >= 0]
        for own in lattice.utterances[1:]
    ]

    def weights_and_densities(arc, strings):
        for k in range(count):
            own = [x[c] for string in strings for c, cluster in string if cluster == k]
            seen = prior.strength + len(own)
            spread = prior.variance * (1 + 1 / seen)
            away = np.square(x[arc] - np.sum(own, 0) / seen).sum()
            yield (
                (len(own) + prior.concentration / count)
                / (sum(map(len, strings)) + prior.concentration),
                np.exp(-away / (2 * spread)) / (2 * np.pi * spread) ** 1.5,
            )

    def cluster_chances(arc, before):
        strings = [*others, before]
        weights, densities = np.transpose(list(weights_and_densities(arc, strings)))
        if bigram and before:
            last, labels = before[-1][1], [[k for _, k in string] for string in strings]
            pairs = Counter(pair for string in labels for pair in itertools.pairwise(string))
            after = np.array([pairs[last, k] + 1 / count for k in range(count)])
            after /= sum(string.count(last) for string in labels) + 1
            weights = (prior.smoothing * weights + (1 - prior.smoothing) * after) ** prior.weight
        return weights * densities / (weights @ densities)

    expected = {}
    for arcs in ways(3):
        odds = np.prod(
            [
                sum(w * d for w, d in weights_and_densities(arc, others)) ** lattice.frames[arc]
                * np.exp(lattice.bonus[arc] / (2 * prior.variance))
                for arc in arcs
            ]
        )
        for clusters in itertools.product(range(count), repeat=len(arcs)):
            tokens = list(zip(arcs, clusters, strict=True))
            chances = [cluster_chances(arc, tokens[:n])[k] for n, (arc, k) in enumerate(tokens)]
            expected[tuple(tokens)] = odds * np.prod(chances)
    drawn = []
    for _ in range(10_000):
        model.resample(0, 1.0)
        drawn.append(tuple((c, k) for c, k in enumerate(model.labels[:6].tolist()) if k >= 0))
    assert_drawn(drawn, expected)


@pytest.mark.parametrize("clusters", [1, 5, 30])
def test_kmeans_never_raises_its_cost_and_keeps_true_means(clusters):
    rng = np.random.default_rng(clusters)
    lattice = lattice_of(rng.integers(1, 7, 40), rng, size=6, frames=3)
    model = SegmentalKMeans(lattice, clusters, rng)
    costs = [model.cost]
    for _ in range(6):
        model.sweep()
        costs.append(model.cost)
    assert (np.diff(costs) < 1e-3).all()
    assert costs[-1] < costs[0] - 1
    plain = -lattice.bonus[model.labels >= 0].sum()
    for k in set(model.labels) - {-1}:
        x, frames = lattice.vectors[model.labels == k, :-1], lattice.frames[model.labels == k]
        plain += frames @ np.square(x - np.average(x, 0, frames)).sum(1)
    assert costs[-1] == pytest.approx(plain, abs=1e-2)


def forced(frames, template):
    """The least cost of these frames in this template. A skip may pass over its first state."""
    totals = np.array([np.inf, 0, *[np.inf] * len(template)])
    for frame in frames:
        reached = np.min([totals[2:] + STAY, totals[1:-1], totals[:-2] + SKIP], 0)
        totals = np.append([np.inf] * 2, reached + np.square(frame - template).sum(1) / 2)
    return totals[-1]


@pytest.mark.parametrize("seed", range(4))
def test_one_pass_against_every_cut(seed):
    rng = np.random.default_rng(seed)
    templates = [rng.normal(0, 0.5, (n, 3)) for n in (2, 3, 5)]
    entries, values = rng.uniform(0, 0.3, 3), unit(rng.normal(size=(14, 3))).astype(np.float32)
    fresh = np.isin(np.arange(14), (0, 9))
    best = [0]
    for stop in range(1, 15):
        firsts = range(9 * (stop > 9), stop)
        both = list(zip(templates, entries, strict=True))
        best.append(min(best[k] + forced(values[k:stop], t) + e for k in firsts for t, e in both))
    tokens = Loop(templates, entries).read(values, fresh)
    assert [0, *tokens[:, 1]] == [*tokens[:, 0], 14]
    assert 9 in tokens[:, 0]
    cost = sum(forced(values[first:stop], templates[k]) + entries[k] for first, stop, k in tokens)
    assert cost == pytest.approx(best[-1], abs=1e-4)


def test_alignment_recovers_a_planted_warp():
    template, repeats = np.eye(4, dtype=np.float32), [3, 1, 4, 2]
    values = np.concatenate([template[::-1], template.repeat(repeats, 0)])
    sums, products = aligned(values, np.array([[0, 4, 0], [4, 14, 1]]), [template[::-1], template])
    assert np.array_equal(sums[1], np.column_stack([np.diag(repeats), repeats]))
    assert products.tolist() == [1, 1]


def test_sonority_peaks_on_vowels_and_not_on_hiss():
    time = np.arange(16_000) / 16_000
    vowels = np.sin(2 * np.pi * 500 * time) * np.sin(np.pi * 4 * time) ** 4
    hiss = np.sin(2 * np.pi * 6000 * time) * np.cos(np.pi * 4 * time) ** 4
    sound = (vowels + hiss + np.random.default_rng(0).normal(0, 1e-3, len(time))).astype(np.float32)
    syllables = sonority(Extractor(LOG_MEL).whole([sound]), LOG_MEL).reshape(4, 25)
    assert np.abs(syllables.argmax(1) - 12).max() <= 1
    assert np.ptp(syllables, axis=1).min() > 20
