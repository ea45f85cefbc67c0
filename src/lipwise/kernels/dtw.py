"""Dynamic time warping (Sakoe and Chiba, 1978; Itakura, 1975) of (time, dimension) arrays."""

import math
import threading
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from lipwise.errors import UsageError
from lipwise.kernels.distances import DISTANCES, Distance
from lipwise.kernels.recursion import MOVES, REACH, STARTS, UNTAGGED, sweep
from lipwise.kernels.steps import STEPS, Warping

__all__ = ["Alignment", "Bank", "Template", "Warping", "align"]

MAX_PATH_CELLS = 1 << 30  # query frames times template frames, where the path is wanted

_BLOCK_COLUMNS = 8192  # template frames side by side, so that the rows in use stay in cache
_CHUNK = 80  # query frames whose distances are computed at once
_FAR = np.float32(1e30)  # the distance in a cell that no path may use
_UNREACHED = 1e13  # a total that must have come through such a cell, or its square root
_KEPT_CELLS = 1 << 20
_PLAIN = Warping()
_kept = threading.local()


class Template(NamedTuple):
    means: np.ndarray  # (time, dimension)
    variances: np.ndarray = np.ones(1)  # of that shape, or one for all; for "mahalanobis" alone


class Alignment(NamedTuple):
    distance: float  # infinite if the rules allow no path
    path: np.ndarray  # (cells, 2): the query frame and the template frame; empty if there is none


class _Block(NamedTuple):
    members: np.ndarray  # the index of the template in each lane
    lengths: np.ndarray
    lifted: np.ndarray  # (lifted dimension, columns * lanes)


class _Table(NamedTuple):
    totals: np.ndarray  # of each lane, in its last cell
    tags: np.ndarray
    ends: np.ndarray


class Bank:
    """Templates laid out once, to be matched against many queries. Threads may share it."""

    def __init__(
        self, templates: Sequence[np.ndarray | Template], distance: str | Distance = "euclidean"
    ):
        if isinstance(distance, str) and distance not in DISTANCES:
            raise UsageError(f"there is no distance {distance!r}; try {', '.join(DISTANCES)}")
        if not len(templates):
            raise UsageError("there are no templates; give at least one")
        given = [each if isinstance(each, Template) else Template(each) for each in templates]
        self._distance = DISTANCES[distance] if isinstance(distance, str) else distance
        first = _checked(given[0].means)
        # Distances found as differences of squares keep their precision only near the origin.
        self._origin = first[len(first) // 2] * self._distance.shiftable
        self.lengths = np.array([len(template.means) for template in given])
        order, self._blocks = np.argsort(-self.lengths, kind="stable"), []
        while len(order):
            lanes = max(_BLOCK_COLUMNS // self.lengths[order[0]] // 32 * 32, 32)
            # A template under half the longest would be mostly padding.
            lanes = np.count_nonzero(self.lengths[order[:lanes]] * 2 >= self.lengths[order[0]])
            self._blocks.append(self._block(order[:lanes], given))
            order = order[lanes:]

    def __len__(self) -> int:
        return len(self.lengths)

    def distances(self, query: np.ndarray, warping: Warping = _PLAIN) -> np.ndarray:
        """From the whole query to the whole of each template; infinite where there is no path."""
        lifted, found = self._lift(query), np.empty(len(self), np.float32)
        for block in self._blocks:
            found[block.members] = self._fill(lifted, block, warping, UNTAGGED).totals
        return self._scaled(found, len(query), warping)

    def occurrences(
        self, query: np.ndarray, filler: np.ndarray, steps: str = "itakura"
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        """Match each template to the best stretch of the query that ends at each of its frames.

        `filler` is what each query frame costs if left unmatched. Yields, for a few templates at a
        time, their indices, the (frame, template) savings against that, and the stretches' starts.
        """
        lifted, warping = self._lift(query), Warping(steps)
        for block in self._blocks:
            totals, starts = self._fill(lifted, block, warping, STARTS, filler).ends
            yield block.members, -totals, starts.astype(int)

    def align(self, query: np.ndarray, warping: Warping = _PLAIN) -> list[Alignment]:
        """The same as `distances`, each with its path."""
        if len(query) * self.lengths.max() > MAX_PATH_CELLS:
            raise UsageError(f"a path may cross {MAX_PATH_CELLS:,} cells; align shorter stretches")
        lifted, totals, paths = self._lift(query), np.empty(len(self), np.float32), {}
        for block in self._blocks:
            totals[block.members], tags, _ = self._fill(lifted, block, warping, MOVES)
            taken = tags.reshape(len(tags), -1, len(block.members))[: len(query), REACH:]
            for lane, (member, length) in enumerate(zip(block.members, block.lengths, strict=True)):
                if totals[member] < _UNREACHED:
                    paths[member] = _trace(taken[:, :length, lane], warping)
        scaled, none = self._scaled(totals, len(query), warping), np.empty((0, 2), int)
        return [Alignment(float(total), paths.get(k, none)) for k, total in enumerate(scaled)]

    def _block(self, members: np.ndarray, templates: list[Template]) -> _Block:
        lengths, chosen = self.lengths[members], [templates[member] for member in members]
        means = np.concatenate([_checked(each.means, len(self._origin)) for each in chosen])
        variances = np.concatenate(
            [np.broadcast_to(v, np.shape(m)) for m, v in chosen],
            dtype=np.float32,
        )
        if not (variances > 0).all():
            raise UsageError("a template has a variance that is not above 0; give it a floor")
        frames = np.hstack(self._distance.template(means - self._origin, variances))
        lifted = np.zeros((lengths[0], len(members), frames.shape[1]), np.float32)
        lifted[..., -1] = _FAR
        lifted.swapaxes(0, 1)[np.arange(lengths[0]) < lengths[:, None]] = frames
        return _Block(members, lengths, lifted.reshape(-1, frames.shape[1]).T.copy())

    def _lift(self, query: np.ndarray) -> np.ndarray:
        return np.hstack(self._distance.query(_checked(query, len(self._origin)) - self._origin))

    def _scaled(self, totals: np.ndarray, length: int, warping: Warping) -> np.ndarray:
        lengths = length + self.lengths * STEPS[warping.steps].counts_template
        return np.where(totals < _UNREACHED, totals / (lengths if warping.normalise else 1), np.inf)

    def _fill(
        self,
        query: np.ndarray,
        block: _Block,
        warping: Warping,
        tagging: int,
        filler: np.ndarray | None = None,
    ) -> _Table:
        """Run the recursion, computing distances a few rows ahead and only where a path can go."""
        (moves, weights), lanes, ring = _arrays(warping), len(block.members), REACH + 1
        width = (block.lengths[0] + REACH) * lanes
        totals = np.full((ring, width), np.inf, np.float32)
        tags = np.zeros((len(query) if tagging == MOVES else ring, width), np.float32)
        numbers = np.arange(len(moves), dtype=np.float32).repeat(width if tagging == MOVES else 0)
        last = (block.lengths - 1 + REACH) * lanes + np.arange(lanes)
        ends = np.empty((2, len(query) * (tagging == STARTS), lanes), np.float32)
        state = (moves, weights, totals, tags, tagging, numbers.reshape(len(moves), -1), last, ends)
        pace = (block.lengths - 1) / max(len(query) - 1, 1)
        chunk = math.ceil(len(query) / math.ceil(len(query) / _CHUNK))
        for first in range(0, len(query), chunk):
            rows = range(max(first - 1, 0), min(first + chunk, len(query)))
            columns = _columns(rows, pace, totals.reshape(ring, -1, lanes)[:, REACH:], warping)
            if not columns:
                return _Table(np.full(lanes, np.inf), tags, ends)
            costs = self._costs(query, block, rows, columns, pace, warping.band)
            if filler is not None:
                costs -= filler[rows.start : rows.stop, None]
            at_once = 1 if warping.prunes else chunk
            for row in range(first, rows.stop, at_once):
                todo = (row, min(row + at_once, rows.stop))
                sweep(costs, (rows.start, columns.start), todo, *state)
                if warping.prunes:
                    cells = totals[row % ring].reshape(-1, lanes)[REACH:]
                    _prune(cells[columns.start : columns.stop], warping)
        return _Table(totals[(len(query) - 1) % ring, last], tags, ends)

    def _costs(
        self,
        query: np.ndarray,
        block: _Block,
        rows: range,
        columns: range,
        pace: np.ndarray,
        band: float,
    ) -> np.ndarray:
        lanes = len(pace)
        templates = block.lifted[:, columns.start * lanes : columns.stop * lanes]
        costs = _space(len(rows), templates.shape[1])
        np.matmul(query[rows.start : rows.stop], templates, out=costs)
        if self._distance.rooted:
            np.sqrt(np.abs(costs, out=costs), out=costs)  # rounding can take a square below 0
        if band < math.inf:
            away = np.reshape(columns, (-1, 1)) - np.reshape(rows, (-1, 1, 1)) * pace
            costs[np.abs(away).reshape(costs.shape) > band + 1e-9] = _FAR
        return costs


def align(
    query: np.ndarray,
    template: np.ndarray | Template,
    warping: Warping = _PLAIN,
    distance: str = "euclidean",
) -> Alignment:
    """The distance between two sequences, and the path that gives it."""
    return Bank([template], distance).align(query, warping)[0]


def warm_up() -> None:
    """Compile the recursion now, and not in the middle of a live stream."""
    sweep.compiled()
    Bank([np.zeros((2, 1))]).distances(np.zeros((2, 1)))


@lru_cache(32)
def _arrays(warping: Warping) -> tuple[np.ndarray, np.ndarray]:
    """The moves and their weights, as the recursion takes them."""
    moves = np.array([(move.query, move.template, move.passed > 0) for move in warping.moves])
    return moves, np.array([(move.weight, move.passed) for move in warping.moves], np.float32)


def _space(rows: int, columns: int) -> np.ndarray:
    """Memory that the thread keeps, since fresh pages would cost as much as the arithmetic."""
    if rows * columns > _KEPT_CELLS:
        return np.empty((rows, columns), np.float32)
    if not hasattr(_kept, "cells"):
        _kept.cells = np.empty(_KEPT_CELLS, np.float32)
    return _kept.cells[: rows * columns].reshape(rows, columns)


def _checked(frames: np.ndarray, dimension: int | None = None) -> np.ndarray:
    frames = np.asarray(frames, np.float32)
    if frames.ndim != 2 or not frames.size or dimension not in (None, frames.shape[1]):
        wanted = f"(time, {dimension or 'dimension'})"
        raise UsageError(f"a sequence has shape {frames.shape}; give {wanted}, with time above 0")
    if not np.isfinite(frames).all():
        raise UsageError("a sequence holds NaN or infinity; give finite numbers")
    return frames


def _columns(rows: range, pace: np.ndarray, totals: np.ndarray, warping: Warping) -> range:
    """The columns that the band and the beam leave open to these rows."""
    low = max(rows.start * pace[-1] - warping.band, 0)
    high = min(rows.stop * pace[0] + warping.band + 1, totals.shape[1])
    if warping.prunes and rows.start:
        alive = np.flatnonzero((totals < _UNREACHED).any((0, 2)))
        if not len(alive):
            return range(0)
        low = max(low, alive[0])
        if all(move.query for move in warping.moves):
            high = min(high, alive[-1] + REACH * len(rows) + 1)
    return range(int(low), int(high))


def _prune(totals: np.ndarray, warping: Warping) -> None:
    """Close the cells of one (column, lane) row that are outside the beam."""
    limits = totals.min(0) + np.float32(warping.beam)
    if warping.most and warping.most < len(totals):
        limits = np.minimum(limits, np.partition(totals, warping.most - 1, 0)[warping.most - 1])
    totals[totals > limits] = np.inf


def _trace(taken: np.ndarray, warping: Warping) -> np.ndarray:
    """Follow the number of the move into each cell, from the last cell back to the first."""
    moves, (row, column) = warping.moves, (taken.shape[0] - 1, taken.shape[1] - 1)
    path = [(row, column)]
    while row or column:
        move = moves[int(taken[row, column])]
        path += [(row - 1, column)] * (move.passed > 0)
        row, column = row - move.query, column - move.template
        path.append((row, column))
    return np.array(path[::-1])
