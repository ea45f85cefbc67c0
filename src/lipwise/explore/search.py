"""Query-by-example search of an archive: the best matches that do not overlap."""

import math
from bisect import bisect
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np

from lipwise.explore.archive import FULL, Archive, quantised, walled
from lipwise.explore.shortlist import Lists, Mapper, likely_ends, slack
from lipwise.kernels.averaging import average
from lipwise.kernels.distances import unit
from lipwise.kernels.subsequence import WALL, lengths, peaks, products, totals

_BLOCK = 1 << 15  # frames at a time, whose rows stay in cache
_STACKED = 96  # frames of queries in one multiplication
_RIVALS = 9  # peaks that can overlap one match, itself included
_SHARED = 0.2  # of a match, which it may give up to a better neighbour and still count
_CHANCE = 0.01  # the share of an archive's frames at which a match scores above 0
_SPARED = 3  # but in a small one, at least those of so many matches
_EFFORT = 25  # frames that the first stage hands on, for each square root of those it covers
_PLACES_EACH = 30  # and the places for each hit, at least
_FED_BACK, _CONVINCING = 4, 0.05  # hits that become examples, and their least score


class Match(NamedTuple):
    entry: int
    at: int  # its first frame, counted in the archive
    length: int
    score: float


class _Ends(NamedTuple):
    places: np.ndarray
    sums: np.ndarray


def template(examples: Sequence[np.ndarray]) -> np.ndarray:
    """One query from the frames of several sayings of a word."""
    return examples[0] if len(examples) == 1 else unit(average(examples, "dot").means)


def fed_back(archive: Archive, query: np.ndarray, found: Sequence[Match]) -> np.ndarray:
    """The query, with its best hits as further examples."""
    best = [match for match in found[:_FED_BACK] if match.score > _CONVINCING]
    heard = [archive.gathered(m.at + np.arange(m.length)) / np.float32(FULL) for m in best]
    return template([query, query, *heard]) if heard else query


def matches(
    archive: Archive,
    queries: Sequence[np.ndarray],
    top: int,
    lists: Sequence[Lists] = (),
    listed: int = 0,
    threads: int = 1,
    report: Callable[[float], None] = lambda done: None,
) -> list[list[Match]]:
    """The `top` best for each query, best first. The first `listed` frames are found by `lists`.

    A score is the mean cosine along the path, less what the query reaches by chance in the archive.
    """
    queries = [quantised(query).astype(np.float32) for query in queries]
    keep = _RIVALS * top

    def wanted(query: np.ndarray) -> int:
        return max(round(_EFFORT * math.sqrt(listed) / (len(query) + 4)), _PLACES_EACH * top)

    # Where each is searched exactly from: for a long one, the shortlist would be no shorter.
    froms = [listed if 4 * wanted(query) * len(query) < listed else 0 for query in queries]
    starts = [*range(0, listed if 0 in froms else 0, _BLOCK), *range(listed, len(archive), _BLOCK)]
    best = [_Ends(np.empty(0, int), np.empty(0, np.float32))] * len(queries)
    floors = [-np.inf] * len(queries)  # under which no end can still count

    def scan(start: int) -> Iterable[tuple[int, _Ends]]:
        block = range(start, min(start + _BLOCK, listed if start < listed else len(archive)))
        due = [number for number, first in enumerate(froms) if first <= start]
        found = _scan(archive, [queries[n] for n in due], [floors[n] for n in due], block)
        return zip(due, found, strict=True)

    def finish(query: np.ndarray, first: int, ends: _Ends) -> list[Match]:
        if first:
            likely = likely_ends(archive, lists, query, wanted(query), within)
            # Few matches are much longer than the query, so only the best get room for that.
            rough = _best(
                [ends, *_around(archive, query, likely, len(query) * 6 // 5, within)], keep
            )
            again = _around(archive, query, np.sort(rough.places), 2 * len(query))
            ends = _best([ends, *again], keep)
        return _apart(archive, query, ends, top)

    found, pool = [], ThreadPoolExecutor(threads)
    each_of: Mapper = pool.map if threads > 1 else map
    # The threads share out the queries or, if there are few, the work of each.
    among, within = (each_of, map) if len(queries) >= threads else (map, each_of)
    share = len(starts) / (len(starts) + 5 * any(froms))  # a shortlist is about so many blocks
    try:
        for done, scanned in enumerate(each_of(scan, starts), 1):
            for number, ends in (pair for pair in scanned if len(pair[1].places)):
                best[number] = ends = _best([best[number], ends], keep)
                floors[number] = ends.sums[-1] - 1 if len(ends.sums) == keep else -np.inf
            report(share * done / len(starts))
        for own in among(finish, queries, froms, best):
            found.append(own)
            report(share + (1 - share) * len(found) / len(queries))
    finally:
        pool.shutdown(cancel_futures=True)
    return found


def _reach(query: np.ndarray) -> int:
    """Matches whose ends are no further apart than this must overlap."""
    return (len(query) - 1) // 2


def _scan(
    archive: Archive, queries: Sequence[np.ndarray], floors: Sequence[float], block: range
) -> list[_Ends]:
    """Each query's peaks in one block, which is read with all that their paths could take."""
    margin, found = max(map(len, queries), default=0), []
    first = max(block.start - 3 * margin, 0)
    with archive.stretch(first, block.stop + margin) as stored:
        walls = np.flatnonzero(walled(stored))
        for query, floor, rows in zip(queries, floors, _products(queries, stored), strict=True):
            sums = totals(rows, walls)
            places = first + peaks(sums, _reach(query), floor)
            if len(places):
                places = places[(block.start <= places) & (places < block.stop)]
                places = places[archive.owners(places) >= 0]
            found.append(_Ends(places, sums[places - first]))
    return found


def _products(queries: Sequence[np.ndarray], frames: np.ndarray) -> Iterator[np.ndarray]:
    """Short queries share a multiplication, which is quicker."""
    each = max(_STACKED * len(queries) // max(sum(map(len, queries)), 1), 1)
    for some in (queries[at : at + each] for at in range(0, len(queries), each)):
        rows = products(np.concatenate(some), frames)
        for query in some:
            yield rows[: len(query)]
            rows = rows[len(query) :]


def _around(
    archive: Archive, query: np.ndarray, likely: np.ndarray, lead: int, each_of: Mapper = map
) -> Iterator[_Ends]:
    """The same near some places, laid end to end with `lead` frames before each."""
    near = slack(len(query), archive.rate)
    each = max(_BLOCK // (lead + 2 * near), 1)

    def ends(some: np.ndarray) -> _Ends:
        opening = np.diff(some, prepend=-np.inf) > lead + 2 * near
        firsts, stops = some[opening] - near - lead - WALL, some[np.roll(opening, -1)] + near + 1
        sizes = stops - firsts
        inside = np.arange(sizes.sum()) - (sizes.cumsum() - sizes).repeat(sizes)
        places = np.where(inside < WALL, -1, firsts.repeat(sizes) + inside)
        stored = archive.gathered(places)
        sums = totals(products(query, stored), np.flatnonzero(walled(stored)))
        found = peaks(sums, _reach(query))
        found = found[(inside[found] >= WALL + lead) & (archive.owners(places[found]) >= 0)]
        return _Ends(places[found], sums[found])

    return each_of(ends, [likely[at : at + each] for at in range(0, len(likely), each)])


def _best(found: Sequence[_Ends], count: int) -> _Ends:
    places, sums = map(np.concatenate, zip(*found, strict=True))
    order = np.lexsort((places, -sums))[:count]
    return _Ends(places[order], sums[order])


def _apart(archive: Archive, query: np.ndarray, ends: _Ends, top: int) -> list[Match]:
    """Take matches from the best down, but none where a recording already has one."""
    found: list[Match] = []
    taken: dict[str, list[int]] = defaultdict(list)  # starts and stops, in order
    chance = _chance(archive, query) if len(ends.places) else 0
    for end, total, length in _traced(archive, query, ends, top):
        entry = archive.entries[owner := int(archive.owners(np.array(end)))]
        edges, stop = taken[entry.path], end + 1 - entry.at + entry.first
        if (at := bisect(edges, stop - (length + 1) // 2)) % 2:
            continue
        start, stop = max([stop - length, *edges[at - 1 : at]]), min([stop, *edges[at : at + 1]])
        if stop - start >= max((1 - _SHARED) * length, len(query) / 2):
            edges[at:at] = start, stop
            score = (total - chance) / (len(query) * FULL**2)
            found.append(Match(owner, start - entry.first + entry.at, stop - start, score))
            if len(found) == top:
                break
    return found


def _traced(
    archive: Archive, query: np.ndarray, ends: _Ends, top: int
) -> Iterator[tuple[int, float, int]]:
    """Each end with its sum and the length of its match, which is found only when it is needed."""
    back = np.arange(2 - 2 * len(query), 1)
    each = max(min(_BLOCK // len(back), 2 * top), 1)
    for at in range(0, len(ends.places), each):
        places, sums = (array[at : at + each] for array in ends)
        stored = archive.gathered(places[:, None] + back)
        found = lengths(query, stored, walled(stored))
        yield from zip(places.tolist(), sums.tolist(), found.tolist(), strict=True)


def _chance(archive: Archive, query: np.ndarray) -> float:
    sums = totals(products(query, archive.sample))
    sums = sums[np.isfinite(sums)]
    above = min(max(round(_CHANCE * len(sums)), _SPARED * _reach(query)), len(sums) // 2)
    return float(np.partition(sums, -above - 1)[-above - 1]) if len(sums) else 0.0
