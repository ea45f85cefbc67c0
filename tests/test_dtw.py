"""The warping kernels against a plain version, against dtw-python, and against known answers."""

import itertools
import math

import needs
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from lipwise import LipwiseError
from lipwise.kernels import dtw
from lipwise.kernels.averaging import average
from lipwise.kernels.dtw import Bank, Template, Warping, align
from lipwise.kernels.recursion import sweep

# Each step as the cells that it enters, (query frames back, template frames back, weight), after
# the cell that it comes from.
RULES = {
    "symmetric": [((1, 1), [(0, 0, 2)]), ((1, 0), [(0, 0, 1)]), ((0, 1), [(0, 0, 1)])],
    "bakis": [((1, 1), [(0, 0, 1)]), ((1, 0), [(0, 0, 1)]), ((1, 2), [(0, 0, 1)])],
    "itakura": [
        ((1, 1), [(0, 0, 1)]),
        ((1, 2), [(0, 0, 1)]),
        ((2, 1), [(1, 0, 1), (0, 0, 1)]),
        ((2, 2), [(1, 0, 1), (0, 0, 1)]),
    ],
}
PLAIN_DISTANCES = {
    "euclidean": lambda x, mean, variance: np.linalg.norm(x - mean),
    "squared": lambda x, mean, variance: ((x - mean) ** 2).sum(),
    "cosine": lambda x, mean, variance: 1 - x @ mean / np.linalg.norm(x) / np.linalg.norm(mean),
    "dot": lambda x, mean, variance: 1 - x @ mean,
    "mahalanobis": lambda x, mean, variance: np.sqrt(((x - mean) ** 2 / variance).sum()),
}


@pytest.fixture(params=["numpy", "numba"], scope="module", autouse=True)
def engine(request):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(dtw, "sweep", sweep.plain if request.param == "numpy" else sweep.compiled())
        patch.setattr(dtw, "_CHUNK", 5)  # so that short queries cross chunks too
        yield


def plain(costs, warping):
    """The textbook recursion, one cell at a time."""
    rows, columns = costs.shape
    away = np.arange(columns) - np.arange(rows)[:, None] * (columns - 1) / max(rows - 1, 1)
    costs = np.where(np.abs(away) > warping.band + 1e-9, np.inf, costs)
    rules = RULES[warping.steps]
    totals = np.full(costs.shape, np.inf)
    totals[0, 0] = costs[0, 0]
    for i in range(rows):
        for j in range(columns):
            for ((up, back), cells), slope in zip(rules, warping.slopes or [1] * 4, strict=False):
                if up <= i and back <= j:
                    added = sum(slope * weight * costs[i - a, j - b] for a, b, weight in cells)
                    totals[i, j] = min(totals[i, j], totals[i - up, j - back] + added)
        limit = min(totals[i].min() + warping.beam, np.sort(totals[i])[: warping.most][-1])
        totals[i, totals[i] > limit] = np.inf
    length = rows + columns if warping.steps == "symmetric" else rows
    return totals[-1, -1] / (length if warping.normalise else 1)


@st.composite
def warpings(draw):
    steps = draw(st.sampled_from(list(RULES)))
    return Warping(
        steps,
        draw(st.none() | st.tuples(*[st.sampled_from([0.5, 1, 2])] * len(RULES[steps]))),
        draw(st.sampled_from([math.inf, math.inf, 0, 1, 3.5])),
        draw(st.sampled_from([math.inf, math.inf, 2, 9])),
        draw(st.sampled_from([None, None, 1, 4])),
        draw(st.booleans()),
    )


@settings(max_examples=150, deadline=None, derandomize=True)
@given(st.integers(0, 2**32), warpings())
def test_every_rule_matches_the_plain_version(seed, warping):
    rng = np.random.default_rng(seed)
    # Small whole numbers tie often, and their sums are exact.
    query, *templates = (rng.integers(0, 4, (rng.integers(1, 15), 2)) for _ in range(5))
    wanted = [plain(((query[:, None] - t) ** 2).sum(2), warping) for t in templates]
    bank = Bank(templates, "squared")
    np.testing.assert_allclose(bank.distances(query, warping), wanted, rtol=1e-6)
    alignments = bank.align(query, warping)
    np.testing.assert_allclose([each.distance for each in alignments], wanted, rtol=1e-6)
    assert [len(each.path) > 0 for each in alignments] == list(np.isfinite(wanted))


@pytest.mark.parametrize("distance", PLAIN_DISTANCES)
def test_distances(distance):
    rng = np.random.default_rng(1)
    query = rng.normal(3, 1, (9, 7))
    templates = [
        Template(rng.normal(3, 1, (n, 7)), rng.uniform(0.2, 3, (n, 7))) for n in (1, 6, 13)
    ]
    between = PLAIN_DISTANCES[distance]
    costs = [
        [[between(x, *frame) for frame in zip(*t, strict=True)] for x in query] for t in templates
    ]
    wanted = [plain(np.array(each), Warping()) for each in costs]
    np.testing.assert_allclose(Bank(templates, distance).distances(query), wanted, rtol=1e-4)


@pytest.mark.parametrize(
    ("steps", "pattern", "order"),
    [
        ("symmetric", "symmetric2", (1, 3, 2)),
        ("bakis", "asymmetric", (2, 1, 3)),
        ("itakura", "typeIIIc", (2, 1, 3, 4)),
    ],
)
def test_distance_and_path_match_dtw_python_through_ties(steps, pattern, order):
    peer = needs.peer("dtw")
    pattern = getattr(peer, pattern)
    # It too takes the first of the best moves, so its moves are put in our order.
    rows = [
        [new, *row[1:]] for new, old in enumerate(order, 1) for row in pattern.mx if row[0] == old
    ]
    pattern, rng = peer.StepPattern(np.array(rows), pattern.hint), np.random.default_rng(2)
    for _ in range(40):
        query, template = (rng.integers(0, 3, (rng.integers(8, 14), 1)).astype(float) for _ in "qt")
        ours, theirs = (
            align(query, template, Warping(steps)),
            peer.dtw(query, template, step_pattern=pattern),
        )
        assert ours.distance == pytest.approx(theirs.normalizedDistance)
        np.testing.assert_array_equal(ours.path, np.c_[theirs.index1, theirs.index2])


def test_a_planted_path_is_recovered_far_from_the_origin():
    rng = np.random.default_rng(3)
    template = rng.normal(1000, 1, (150, 13))
    planted = np.repeat(np.arange(150), rng.integers(1, 4, 150))
    for warping in (Warping(), Warping("bakis", beam=20), Warping("bakis", most=5, band=40)):
        distance, path = align(template[planted], template, warping)
        assert distance < 0.01
        np.testing.assert_array_equal(path[:, 1], planted)


def test_many_templates_of_many_lengths_keep_their_order():
    rng = np.random.default_rng(4)
    query, *templates = (rng.normal(size=(rng.integers(1, 90), 3)) for _ in range(150))
    singly = [Bank([template]).distances(query[:6])[0] for template in templates]
    np.testing.assert_allclose(Bank(templates).distances(query[:6]), singly, rtol=1e-4)


def test_occurrences_are_the_best_of_all_stretches():
    rng = np.random.default_rng(5)
    query, template = rng.integers(0, 9, (24, 2)), rng.integers(0, 9, (5, 2))
    costs = ((query[:, None] - template) ** 2).sum(2) - 20.0
    ((_, savings, starts),) = Bank([template], "squared").occurrences(query, np.full(24, 20))
    rule = Warping("itakura", normalise=False)
    for end in range(2, 24):
        totals = [plain(costs[start : end + 1], rule) for start in range(end + 1)]
        assert -savings[end, 0] == min(totals) == totals[starts[end, 0]]


def test_averaging_finds_the_mean_and_variance_of_each_frame():
    rng = np.random.default_rng(6)
    truth, deviations = 20 * rng.normal(size=(8, 4)), np.linspace(0.2, 1.6, 8)[:, None]
    takes = [truth + deviations * rng.normal(size=truth.shape) for _ in range(60)]
    # The last third say each frame twice.
    means, variances = average([*takes[:40], *(take.repeat(2, 0) for take in takes[40:])])
    kept = np.unique(align(means, truth).path[:, 1], return_index=True)[1]
    np.testing.assert_allclose(means[kept], np.mean(takes, 0), atol=0.2)
    np.testing.assert_allclose(np.sqrt(variances[kept].mean(1)), deviations[:, 0], rtol=0.2)


def test_bad_arguments_are_named():
    frames = np.ones((3, 2))
    faults = {
        "no steps named": lambda: Warping("diagonal"),
        "3 weights": lambda: Warping(slopes=(1, 2)),
        "negative": lambda: Warping(band=-1),
        "no distance": lambda: Bank([frames], "manhattan"),
        "no templates": lambda: Bank([]),
        r"give \(time, 2\)": lambda: align(np.ones((3, 5)), frames),
        "time above 0": lambda: align(np.ones((0, 2)), frames),
        "NaN": lambda: align(frames * np.nan, frames),
        "variance": lambda: Bank([Template(frames, 0 * frames)], "mahalanobis"),
        "shorter stretches": lambda: align(*itertools.repeat(np.ones((40_000, 1)), 2)),
    }
    for message, call in faults.items():
        with pytest.raises(LipwiseError, match=message):
            call()
