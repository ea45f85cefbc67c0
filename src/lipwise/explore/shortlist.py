"""The approximate first stage of a search: the few places that are worth warping against.

Every short window of the archive becomes one small vector, filed under the nearest of some k-means
centres. A query's own windows look in the lists nearest to them, and what they find votes for the
place where the query would end (after Jansen and Van Durme, 2012).
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from lipwise.explore.archive import FULL, Archive, quantised, walled
from lipwise.kernels.distances import unit
from lipwise.kernels.subsequence import products

Mapper = Callable[..., Iterator[Any]]  # `map`, or a pool's

_HOP = 0.06  # seconds from one window to the next, whose frames are averaged into a slice
_SLICES = 4  # in a window
_SIZE = 64  # principal components of a window
_LISTS = 2.0  # for each square root of the windows
_TRAINING = 40  # windows for each list
_ROUNDS = 8
_BATCH = 1 << 13  # windows at a time

_LOOKUPS = 24  # windows of a query, at most
_SKIMMED = 8
# A vote is packed below its mark, since sorting numbers is far quicker than sorting by them.
_STEPS, _LEVELS = 1 << 16, 1 << 20
_OPENED = 64  # lists of each part that a query looks in


@dataclass(frozen=True)
class Lists:
    """The windows of one part of an archive, as plain arrays."""

    basis: np.ndarray  # (slices * width, size) float32
    centres: np.ndarray  # (lists, size) float32
    bounds: np.ndarray  # (lists + 1,) int64: where each list starts in the two below
    codes: np.ndarray  # (windows, size) int8
    places: np.ndarray  # (windows,) uint32: of each one's first frame

    @classmethod
    def build(
        cls, archive: Archive, start: int, stop: int, report: Callable[[float], None]
    ) -> "Lists":
        import faiss

        hop, rng = _hop(archive.rate), np.random.default_rng(0)
        places = np.arange(start, stop, hop, dtype=np.uint32)
        count = math.ceil(min(_LISTS * math.sqrt(len(places)), len(places) / _TRAINING))
        chosen = np.sort(rng.choice(places, min(_BATCH * 2, len(places)), replace=False))
        windows = _windows(archive.gathered(chosen[:, None] + np.arange(_SLICES * hop)), hop)[:, 0]
        basis = np.linalg.eigh(windows.T @ windows)[1][:, : -_SIZE - 1 : -1].copy()
        codes = np.empty((len(places), basis.shape[1]), np.int8)
        batches = [slice(at, at + _BATCH) for at in range(0, len(places), _BATCH)]
        for batch in batches:
            around = np.arange(places[batch][0], int(places[batch][-1]) + _SLICES * hop)
            codes[batch] = quantised(_windows(archive.gathered(around), hop) @ basis)
            report(batch.start / len(places) / 3)
        means = faiss.Kmeans(
            basis.shape[1], count, niter=_ROUNDS, spherical=True, min_points_per_centroid=1
        )
        training = rng.choice(codes, min(_TRAINING * count, len(codes)), replace=False)
        means.train(unit(training.astype(np.float32)))
        homes = np.empty(len(codes), np.int32)
        for batch in batches:
            homes[batch] = means.assign(codes[batch].astype(np.float32))[1]
            report((1 + 2 * batch.start / len(places)) / 3)
        order = np.argsort(homes, kind="stable")
        bounds = np.append(0, np.bincount(homes, minlength=count).cumsum())
        return cls(basis, np.array(means.centroids), bounds, codes[order], places[order])

    def check(self, width: int) -> None:
        """Raises `ValueError` unless the arrays fit one another."""
        (lists, size), (windows,) = self.centres.shape, self.places.shape
        shapes = [(_SLICES * width, size), (lists, size), (lists + 1,), (windows, size), (windows,)]
        kinds = zip(shapes, map(np.dtype, ("f4", "f4", "i8", "i1", "u4")), strict=True)
        if not (
            [(array.shape, array.dtype) for array in vars(self).values()] == list(kinds)
            and (self.bounds[0], self.bounds[-1]) == (0, windows)
            and np.diff(self.bounds).min() >= 0
            and np.isfinite(self.basis).all()
            and np.isfinite(self.centres).all()
        ):
            raise ValueError("the lists do not fit together")

    def compare(self, windows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The places in the lists near these windows, and the (window, place) similarities."""
        asked = windows @ self.basis
        ranked = _greatest(asked @ self.centres.T, _OPENED).T.ravel()  # taking turns
        turns = np.sort(np.unique(ranked, return_index=True)[1])
        opened = np.sort(ranked[turns[:_OPENED]])
        parts = list(map(slice, self.bounds[opened].tolist(), self.bounds[opened + 1].tolist()))
        codes = np.concatenate([self.codes[part] for part in parts])
        return np.concatenate([self.places[part] for part in parts]), products(asked, codes)


def slack(length: int, rate: float) -> int:
    """The frames by which a match may end before or after the place that `likely_ends` gave."""
    return _hop(rate) + length // 8


def likely_ends(
    archive: Archive, parts: Sequence[Lists], query: np.ndarray, wanted: int, each_of: Mapper = map
) -> np.ndarray:
    """At most `wanted` places, in order."""
    hop, length = _hop(archive.rate), len(query)
    reach = _SLICES * hop
    # The outer windows overhang the query, and what lies beyond it has no say.
    inset = min(hop, length / 2)
    count = min(math.ceil(1.5 * (length - 2 * inset) / hop) + 1, _LOOKUPS)
    offsets = (np.linspace(inset, length - inset, count) - reach / 2).round().astype(int)
    padded = np.pad(query, ((reach, reach), (0, 0)))
    windows = _windows(padded[reach + offsets[:, None] + np.arange(reach)], hop)[:, 0]
    found = list(each_of(lambda part: part.compare(windows), parts))
    places = np.concatenate([places for places, _ in found])
    size, cells, votes = slack(length, archive.rate), [], []
    for window, offset in enumerate(offsets):
        similar = np.concatenate([each[window] for _, each in found])
        some = similar[::_SKIMMED]  # enough to find the level that about `wanted` pass
        floor = np.sort(some)[-min(wanted // _SKIMMED + 1, len(some))] if len(some) else 0
        best = np.flatnonzero(similar > floor)
        ends = places[best].astype(np.int64) + (length - 1 - offset)
        # A vote counts at the marks on both sides, and a window has one vote at each: its best.
        both = (ends[:, None] // size + (0, 1)).ravel()
        excess = ((similar[best] - floor) * _STEPS / FULL).astype(np.int64).repeat(2)
        both, excess = np.divmod(np.sort(both * _LEVELS + excess), _LEVELS)
        lasts = np.flatnonzero(np.diff(both, append=np.inf))
        cells.append(both[lasts])
        votes.append(excess[lasts])
    packed = np.sort(np.concatenate(cells) * _LEVELS + np.concatenate(votes))
    marks, excess = np.divmod(packed, _LEVELS)
    firsts = np.flatnonzero(np.diff(marks, prepend=-np.inf))
    marks, sums = marks[firsts], np.add.reduceat(excess, firsts)
    return np.sort(marks[_greatest(sums, wanted)]) * size


def _greatest(values: np.ndarray, count: int) -> np.ndarray:
    """Their places along the last axis, the greatest first."""
    count = min(count, values.shape[-1])
    some = np.argpartition(-values, count - 1, -1)[..., :count] if count else values.astype(int)
    return np.take_along_axis(some, np.argsort(-np.take_along_axis(values, some, -1), -1), -1)


def _hop(rate: float) -> int:
    return max(round(_HOP * rate), 1)


def _windows(frames: np.ndarray, hop: int) -> np.ndarray:
    """Quantised (..., time, width) to (..., window, slices * width), each of length 1 at most."""
    values = frames.astype(np.float32)
    values[walled(frames)] = 0
    slices = values.reshape(*values.shape[:-2], -1, hop, values.shape[-1]).sum(-2)
    slices /= FULL * hop * math.sqrt(_SLICES)
    count = slices.shape[-2] - _SLICES + 1
    return np.concatenate([slices[..., at : at + count, :] for at in range(_SLICES)], -1)
