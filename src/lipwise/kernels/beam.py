"""Token passing through a tree of pronunciations, with a language automaton read on the fly.

A token is a node of the tree in a state of the automaton. Pronunciations are numbered in the
tree's order, so those below a node are a range, and the cheapest of them in a state is found by
bisection. A token pays that much in advance, so a word that cannot come next is never begun.
All numbers are costs: negative natural logs.
"""

import math
from typing import NamedTuple

import numpy as np

from lipwise.kernels.compiling import Kernel

PAUSE = -1  # in place of a pronunciation

_STRETCH = 4  # frames at a time, until the search is compiled
_BINS = 128  # of the histogram by which the beam is narrowed
_FEW_ARCS = 6  # in a state, up to which looking through them beats remembering


class Tree(NamedTuple):
    """Node 0 is the root, which takes no frame."""

    column: np.ndarray  # (nodes,) of the scores
    first: np.ndarray  # (nodes + 1,): a node leads to follower[first[n]:first[n + 1]]
    follower: np.ndarray
    low: np.ndarray  # (nodes,): the pronunciations through it are from low to high; PAUSE for it
    high: np.ndarray
    ending: np.ndarray  # (nodes,): how many of the first of those end there
    barred: np.ndarray  # (columns,): a word that ends in it is not followed by one that starts so


class Language(NamedTuple):
    """An automaton over pronunciations, which rise within each state."""

    first: np.ndarray
    sound: np.ndarray
    cost: np.ndarray
    target: np.ndarray
    backoff: np.ndarray
    backoff_cost: np.ndarray
    final: np.ndarray
    start: int


class Search(NamedTuple):
    stay: np.ndarray  # (columns,): the cost of a state's loop
    leave: np.ndarray
    penalty: float  # for each word
    pause: float  # for each pause
    again: float  # for starting another sentence; inf if there is only one
    beam: float
    word_beam: float
    most: int  # tokens that are followed


class Lattice(NamedTuple):
    """Arcs are in the order of their ends, and each is a word or a pause."""

    points: np.ndarray  # (points, 2): frame, and state of the automaton
    links: np.ndarray  # (arcs, 3): source, target and pronunciation
    costs: np.ndarray  # (arcs, 2): in all, and the language's part
    totals: np.ndarray  # (points,): of the best way there


class _Work(NamedTuple):
    tokens: np.ndarray  # (2, room, 3): node, state, and the point at which its word began
    values: np.ndarray  # (2, room, 2): its total, and the part of that paid in advance
    slots: np.ndarray  # (a power of 2, 2): the stamp of a frame, and a token in it
    known: np.ndarray  # (a power of 2,): a state and a node, as one number
    cheapest: np.ndarray  # and their result
    bins: np.ndarray
    counts: np.ndarray  # frames done, tokens, points and arcs


def search(costs: np.ndarray, tree: Tree, language: Language, how: Search) -> Lattice:
    """All the good ways to read (time, columns) float32 costs."""
    size = 1 << min(len(tree.column) * len(language.final), 6 * how.most).bit_length() + 1
    work = _Work(
        np.zeros((2, size, 3), np.int64),
        np.zeros((2, size, 2)),
        np.zeros((2 * size, 2), np.int32),
        np.zeros(2 * size, np.int64),
        np.zeros(2 * size),
        np.zeros(_BINS + 1, np.int64),
        np.array([0, 1, 1, 0]),
    )
    work.tokens[0, 0, 1] = language.start
    shapes = ((2,), np.int32), ((3,), np.int32), ((2,), float), ((), float)
    lattice = Lattice(*(np.zeros((2 * size, *shape), kind) for shape, kind in shapes))
    lattice.points[0] = 0, language.start
    while (done := int(work.counts[0])) < len(costs):
        if work.counts[3] + size >= len(lattice.links):
            lattice = Lattice(*(np.concatenate([each, np.empty_like(each)]) for each in lattice))
        # Until it is compiled, short stretches let the kernel notice that the work is long.
        stop = len(costs) if _ADVANCE.is_compiled else min(done + _STRETCH, len(costs))
        _ADVANCE(costs, stop, tree, language, how, work, lattice)
        _ADVANCE.expect((len(costs) - stop) // _STRETCH)
    *_, points, arcs = work.counts
    return Lattice(
        lattice.points[:points], lattice.links[:arcs], lattice.costs[:arcs], lattice.totals[:points]
    )


def warm_up() -> None:
    """From now on, use the compiled search."""
    _ADVANCE.compiled()


def sweep(
    sources: np.ndarray, targets: np.ndarray, costs: np.ndarray, totals: np.ndarray, soft: bool
) -> np.ndarray:
    """Carry `totals` along arcs in their order: by the best way or, if `soft`, by all ways."""
    totals, kernel = totals.copy(), _SWEEP.compiled() if _ADVANCE.is_compiled else _SWEEP
    sources, targets, costs = map(np.ascontiguousarray, (sources, targets, costs))
    kernel(sources, targets, costs, totals, soft)
    return totals


def _sweep(
    sources: np.ndarray, targets: np.ndarray, costs: np.ndarray, totals: np.ndarray, soft: bool
) -> None:
    for arc in range(len(costs)):
        more = totals[sources[arc]] + costs[arc]
        if more < math.inf:
            held = totals[targets[arc]]
            extra = math.log1p(math.exp(-abs(held - more))) if soft else 0.0
            totals[targets[arc]] = min(held, more) - extra


def _bisect(sound: np.ndarray, low: int, high: int, wanted: int) -> int:
    while low < high:
        middle = (low + high) >> 1
        if sound[middle] < wanted:
            low = middle + 1
        else:
            high = middle
    return low


def _ahead(state: int, node: int, tree: Tree, language: Language, work: _Work) -> float:
    """The least that any word through the node can cost in this state."""
    least, spent = math.inf, 0.0
    while state >= 0:
        start, stop = int(language.first[state]), int(language.first[state + 1])
        key, many = state * len(tree.column) + node, stop - start > _FEW_ARCS
        place = (state * 40_503 + node) & (len(work.known) - 1)
        if many and work.known[place] == key:
            own = work.cheapest[place]
        else:
            own, arc = math.inf, _bisect(language.sound, start, stop, tree.low[node])
            while arc < stop and language.sound[arc] < tree.high[node]:
                own, arc = min(own, float(language.cost[arc])), arc + 1
            if many:
                work.known[place], work.cheapest[place] = key, own
        least = min(least, spent + own)
        spent += float(language.backoff_cost[state])
        state = int(language.backoff[state])
    return least


def _token(work: _Work, side: int, stamp: int, node: int, state: int) -> int:
    """The number of the coming frame's token, which is added if it is new; -1 if there is no room.

    Tokens at the root differ by the column c that they bar, and have the node -1 - c.
    """
    tokens, slots, mask = work.tokens[side], work.slots, len(work.slots) - 1
    place = (state * 40_503 + node * 7) & mask
    while slots[place, 0] == stamp:
        found = int(slots[place, 1])
        if tokens[found, 0] == node and tokens[found, 1] == state:
            return found
        place = (place + 1) & mask
    found = int(work.counts[1])
    if found == len(tokens):
        return -1
    slots[place, 0], slots[place, 1], work.counts[1] = stamp, found, found + 1
    tokens[found, 0], tokens[found, 1], work.values[side, found, 0] = node, state, math.inf
    return found


def _limit(values: np.ndarray, count: int, how: Search, bins: np.ndarray) -> tuple[int, float]:
    """The best token, and the total beyond which one is not followed."""
    leader = 0
    for token in range(count):
        if values[token, 0] < values[leader, 0]:
            leader = token
    best, width = values[leader, 0], how.beam / _BINS
    if count <= how.most:
        return leader, best + how.beam
    for each in range(len(bins)):
        bins[each] = 0
    for token in range(count):
        bins[int(min((values[token, 0] - best) / width, _BINS))] += 1
    used, kept = 1, bins[0]
    while used < _BINS and kept + bins[used] <= how.most:
        used, kept = used + 1, kept + bins[used]
    return leader, best + used * width


def _link(
    work: _Work,
    lattice: Lattice,
    stamp: int,
    place: tuple[int, int],
    link: tuple[int, int],
    costs: tuple[float, float],
) -> None:
    """End a word. `place` is its barred column and its state; `link`, its origin and its sound."""
    side, arc = stamp & 1, work.counts[3]
    token = (
        _token(work, side, stamp, -1 - place[0], place[1]) if arc + 1 < len(lattice.links) else -1
    )
    if token < 0:
        return
    if work.values[side, token, 0] == math.inf:
        point = work.tokens[side, token, 2] = work.counts[2]
        lattice.points[point, 0], lattice.points[point, 1] = stamp, place[1]
        work.counts[2] = point + 1
    point = work.tokens[side, token, 2]
    lattice.totals[point] = min(work.values[side, token, 0], costs[0])
    work.values[side, token, 0], work.values[side, token, 1] = lattice.totals[point], 0.0
    lattice.links[arc, 0], lattice.links[arc, 1], lattice.links[arc, 2] = link[0], point, link[1]
    lattice.costs[arc, 0], lattice.costs[arc, 1] = costs[0] - lattice.totals[link[0]], costs[1]
    work.counts[3] = arc + 1


def _end_words(
    stamp: int,
    limit: float,
    tree: Tree,
    language: Language,
    how: Search,
    work: _Work,
    lattice: Lattice,
) -> None:
    tokens, values = work.tokens[stamp & 1], work.values[stamp & 1]
    for token in range(work.counts[1]):
        node = int(tokens[token, 0])
        if not tree.ending[node] or values[token, 0] > limit:
            continue
        column, origin = int(tree.column[node]), int(tokens[token, 2])
        bar = column if tree.barred[column] else -1
        total = values[token, 0] - values[token, 1] + how.leave[column]
        if tree.low[node] == PAUSE:
            place = bar, int(tokens[token, 1])
            _link(work, lattice, stamp, place, (origin, PAUSE), (total, 0.0))
            continue
        for sound in range(tree.low[node], tree.low[node] + tree.ending[node]):
            state, spent = int(tokens[token, 1]), 0.0
            while state >= 0:
                stop = int(language.first[state + 1])
                arc = found = _bisect(language.sound, int(language.first[state]), stop, sound)
                while arc < stop and language.sound[arc] == sound:
                    cost, to = spent + float(language.cost[arc]), int(language.target[arc])
                    if total + cost - how.leave[column] <= limit and cost < math.inf:
                        _link(
                            work, lattice, stamp, (bar, to), (origin, sound), (total + cost, cost)
                        )
                        cost += float(language.final[to]) + how.again
                        if cost < math.inf and total + cost <= limit:
                            place, costs = (bar, language.start), (total + cost, cost)
                            _link(work, lattice, stamp, place, (origin, sound), costs)
                    arc += 1
                spent += float(language.backoff_cost[state])
                state = -1 if arc > found else int(language.backoff[state])


def _advance(
    costs: np.ndarray,
    stop: int,
    tree: Tree,
    language: Language,
    how: Search,
    work: _Work,
    lattice: Lattice,
) -> None:
    """Go on to frame `stop`, or until the lattice is nearly full."""
    for time in range(work.counts[0], stop):
        if work.counts[3] + work.tokens.shape[1] >= len(lattice.links):
            return
        stamp, side, row, count = time + 1, (time + 1) & 1, costs[time], work.counts[1]
        tokens, values = work.tokens[1 - side], work.values[1 - side]
        leader, limit = _limit(values, count, how, work.bins)
        beam = min(limit - values[leader, 0] + how.beam / 16, how.beam)
        best, work.counts[1] = math.inf, 0
        for turn in range(count):
            # The best goes first, so that from the start few poor tokens are made.
            token = leader if turn == 0 else 0 if turn == leader else turn
            if values[token, 0] > limit:
                continue
            node, state, paid = int(tokens[token, 0]), int(tokens[token, 1]), values[token, 1]
            bar, node = -1 - node, max(node, 0)
            first = int(tree.first[node])
            for arc in range(first - (node > 0), tree.first[node + 1]):
                to = node if arc < first else int(tree.follower[arc])
                total, ahead = values[token, 0] + float(row[tree.column[to]]), paid
                if node:
                    total += (how.stay if to == node else how.leave)[tree.column[node]]
                elif tree.column[to] == bar:
                    continue
                else:
                    total += how.pause if tree.low[to] == PAUSE else how.penalty
                if total > best + beam:
                    continue
                narrows = tree.high[to] - tree.low[to] != tree.high[node] - tree.low[node]
                if (narrows or not node) and tree.low[to] != PAUSE:
                    ahead = _ahead(state, to, tree, language, work)
                    total += ahead - paid
                    if total > best + beam or ahead == math.inf:
                        continue
                made, best = _token(work, side, stamp, to, state), min(best, total)
                if made >= 0 and total < work.values[side, made, 0]:
                    work.values[side, made, 0], work.values[side, made, 1] = total, ahead
                    work.tokens[side, made, 2] = tokens[token, 2]
        limit = best + min(how.word_beam, beam) if stamp < len(costs) else math.inf
        _end_words(stamp, limit, tree, language, how, work, lattice)
        work.counts[0] = stamp


_ADVANCE = Kernel(_advance, {f: f for f in (_bisect, _ahead, _token, _limit, _link, _end_words)})
_SWEEP = Kernel(_sweep, {})
