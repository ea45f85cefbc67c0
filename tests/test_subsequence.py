"""The arithmetic of search: warping, picking hits, the first stage, and the measures."""

import tempfile
from itertools import product

import numpy as np
import pytest

from lipwise.explore.archive import FULL, Archive, Entry, append, quantised
from lipwise.explore.search import matches
from lipwise.explore.shortlist import Lists
from lipwise.kernels.distances import unit
from lipwise.kernels.subsequence import lengths, peaks, products, totals
from lipwise.metrics.retrieval import average_precision, precision_at, term_weighted_values


def archive_of(recordings, replaced=()):
    with tempfile.TemporaryFile() as file:
        entries = [
            append(file, Entry(str(name), None, None, 0, len(values)), quantised(values))
            for name, values in enumerate(recordings)
        ]
        file.flush()
        width, live = recordings[0].shape[1], [e for e in entries if e.path not in replaced]
        return Archive(file, file.tell() // width, width, 50, live)


def drifting(rng, length, width=24):
    """Frames that change as slowly as those of speech."""
    sums = rng.normal(size=(length + 5, width)).cumsum(0)
    return unit(sums[5:] - sums[:-5]).astype(np.float32)


@pytest.mark.parametrize("length", [1, 2, 3, 6])
def test_warping_equals_trying_every_path(length):
    rng = np.random.default_rng(length)
    query, frames = (rng.integers(-3, 4, (n, 3)).astype(np.float32) for n in (length, 30))
    walled, best = np.isin(np.arange(30), (13, 14)), {}
    for start, steps in product(range(30), product("012", repeat=length - 1)):
        path = np.cumsum([start, *map(int, steps)])
        if "00" not in "".join(steps) and path[-1] < 30 and not walled[start : path[-1] + 1].any():
            found = (query * frames[path]).sum(), start
            best[path[-1]] = max(best.get(path[-1], found), found)
    expected = [best.get(end, [-np.inf])[0] for end in range(30)]
    assert totals(products(query, frames), np.flatnonzero(walled)).tolist() == expected
    ends = np.array(sorted(best))
    back = ends[:, None] + np.arange(2 - 2 * length, 1)
    found = lengths(query, frames[back], walled[back] | (back < 0))
    assert found.tolist() == [end + 1 - best[end][1] for end in ends]
    assert length / 2 <= found.min() <= found.max() < 2 * length


@pytest.mark.parametrize("reach", [0, 1, 3, 4, 7])
def test_peaks(reach):
    values = np.random.default_rng(0).integers(0, 9, 300).astype(np.float32)
    firsts = [(k, max(k - reach, 0)) for k in range(300) if values[k] > 2]
    expected = [k for k, low in firsts if low + values[low : k + reach + 1].argmax() == k]
    assert peaks(values, reach, 2).tolist() == expected


def test_planted_matches_are_found_at_their_frames():
    rng = np.random.default_rng(0)
    query, first, second, third = (drifting(rng, n) for n in (20, 200, 200, 200))
    first[30:50] = first[50:70] = query  # said twice with no pause
    first[-10:], second[:10] = query[:10], query[10:]  # and in two halves
    second[100:130] = query[np.linspace(0, 19, 30).round().astype(int)]
    third[5:25] = query
    archive = archive_of([first, second, third], replaced={"2"})
    (found,) = matches(archive, [query], 12)
    spans = [(m.entry, m.at - archive.entries[m.entry].at, m.length) for m in found]
    assert spans[:3] == [(0, 30, 20), (0, 50, 20), (1, 100, 30)]
    assert found[0].score == found[2].score > found[3].score + 0.1
    frames = [(entry, at + k) for entry, at, length in spans for k in range(length)]
    assert len(found) == 12
    assert len(set(frames)) == len(frames)
    assert all(0 <= at < 200 for _, at in frames)


def test_hits_depend_on_neither_blocks_nor_how_many_are_wanted(monkeypatch):
    rng = np.random.default_rng(1)
    archive = archive_of([drifting(rng, n) for n in (3000, 3, 900, 1, 2500)])
    queries = [drifting(rng, n) for n in (1, 7, 30, 120)]
    whole = matches(archive, queries, 1000)
    monkeypatch.setattr("lipwise.explore.search._BLOCK", 97)
    assert matches(archive, queries, 8, threads=2) == [own[:8] for own in whole]


def test_the_first_stage_keeps_the_best_hits_and_their_scores(monkeypatch):
    rng = np.random.default_rng(2)
    recordings, queries = [drifting(rng, 20_000) for _ in range(3)], []
    for number, length in enumerate((11, 16, 25, 50)):
        queries.append(query := drifting(rng, length))
        for take, pace in enumerate((0.85, 0.95, 1, 1.1, 1.2, 1)):
            said = query[np.linspace(0, length - 1, round(length * pace)).round().astype(int)]
            at = 1000 * (4 * number + take // 3) + 7 * take
            recordings[take % 3][at : at + len(said)] = unit(said + 0.3 * drifting(rng, len(said)))
    archive = archive_of(recordings)
    listed = archive.entries[2].at  # the last recording is the tail
    lists = Lists.build(archive, 0, listed, lambda done: None)
    lists.check(archive.width)
    exact = matches(archive, queries, 6)
    monkeypatch.setattr("lipwise.explore.search._EFFORT", 1)
    monkeypatch.setattr("lipwise.explore.search._PLACES_EACH", 20)
    assert matches(archive, queries, 6, [lists], listed) == exact
    long = [queries[0], recordings[0][15_000:15_090]]  # too long for a shortlist to pay
    assert matches(archive, long, 6, [lists], listed) == matches(archive, long, 6)
    lists.codes[:] = 0  # which shows that they were used
    assert {m.entry for own in matches(archive, queries, 6, [lists], listed) for m in own} == {2}


def test_quantising_keeps_cosines():
    frames = drifting(np.random.default_rng(3), 200, 89)
    rounded = quantised(frames) / FULL
    np.testing.assert_allclose(rounded @ rounded.T, frames @ frames.T, atol=0.02)


def test_measures_of_a_ranking():
    right = [True, False, True, False]
    assert average_precision(right, 3) == pytest.approx((1 + 2 / 3) / 3)
    assert average_precision([], 2) == 0
    assert (precision_at(right, 2), precision_at(right, 10)) == (0.5, 0.2)
    terms = [(np.array([3.0, 1.0]), [True, False], 2), (np.array([2.0, 1.0]), [False, True], 1)]
    thresholds, values = term_weighted_values(terms, 102, beta=10)
    assert thresholds.tolist() == [np.inf, 3, 2, 1]
    alarms = 10 / 101, 10 / 101 + 10 / 100
    assert values == pytest.approx([0, 0.25, (0.5 - alarms[0]) / 2, (1.5 - alarms[1]) / 2])
