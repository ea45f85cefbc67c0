"""The frames of many recordings end to end in one file, mapped into memory and never all held."""

import mmap
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import IO, NamedTuple

import numpy as np

from lipwise.kernels.subsequence import WALL

FULL = 127  # what a value of 1 is stored as

_MARK = -128  # fills the frames that part one entry from the next
_SAMPLE, _STRETCH = 1 << 14, 64  # frames in all, and side by side
_RESIDENT = 1 << 27  # bytes of an archive that may all stay in memory
_SCATTERED = 1 << 14  # frames gathered before their pages are let go


class Entry(NamedTuple):
    """A recording, or a manifest's span of it."""

    path: str
    start: float | None  # seconds, as DATA gave them
    end: float | None
    first: int  # its first frame, counted in the recording
    length: int  # frames
    at: int = 0  # its first frame, counted in the archive
    stamp: str = ""  # in an index: what the file system said of the recording
    digest: str = ""  # and the hash of its content


def quantised(values: np.ndarray) -> np.ndarray:
    """Whole numbers, whose sums float32 holds exactly: a match scores alike however it is found."""
    return np.rint(values * FULL).clip(-FULL, FULL).astype(np.int8)


def walled(frames: np.ndarray) -> np.ndarray:
    return frames[..., 0] == _MARK


def append(file: IO[bytes], entry: Entry, frames: np.ndarray) -> Entry:
    """Write quantised frames and a wall, and return the entry with its place."""
    at = file.tell() // frames.shape[1]
    file.write(frames.data)
    file.write(np.full((WALL, frames.shape[1]), _MARK, np.int8).data)
    return entry._replace(at=at)


class Archive:
    """Frames that are in no entry were replaced, and are passed over. Threads may share it."""

    def __init__(
        self, file: IO[bytes], length: int, width: int, rate: float, entries: Sequence[Entry]
    ) -> None:
        """There must be an entry, and they are in the order of the file, which may be closed."""
        self.entries, self.width, self.rate = entries, width, rate
        self._map = mmap.mmap(file.fileno(), length * width, access=mmap.ACCESS_READ)
        self._frames = np.frombuffer(self._map, np.int8).reshape(length, width)
        self._firsts = np.array([entry.at for entry in entries], np.int64)
        self.lengths = np.array([entry.length for entry in entries], np.int64)
        stops = np.append(0, self._firsts + self.lengths + WALL)
        if (stops > np.append(self._firsts, length)).any() or self.lengths.min() < 1:
            raise ValueError("the entries do not fit the frames")

    def __len__(self) -> int:
        return len(self._frames)

    @property
    def seconds(self) -> float:
        return float(self.lengths.sum() / self.rate)

    def owners(self, places: np.ndarray) -> np.ndarray:
        """The number of the entry that holds each place, or -1."""
        found = np.searchsorted(self._firsts, places, "right") - 1
        return np.where(places < self._firsts[found] + self.lengths[found], found, -1)

    @contextmanager
    def stretch(self, start: int, stop: int) -> Iterator[np.ndarray]:
        """Those of the frames that exist, to be read within the block."""
        start, stop = max(start, 0), min(stop, len(self))
        yield self._frames[start:stop]
        self._release(start, stop)

    def gathered(self, places: np.ndarray) -> np.ndarray:
        """The frames at these places, in any shape; a wall wherever there is none."""
        flat = places.ravel()
        frames = np.empty((len(flat), self.width), np.int8)
        for at in range(0, len(flat), _SCATTERED):
            some = slice(at, at + _SCATTERED)
            self._frames.take(flat[some], 0, frames[some], "clip")
            self._release(0, len(self))
        frames[(flat < 0) | (flat >= len(self))] = _MARK
        return frames.reshape(*places.shape, self.width)

    @cached_property
    def sample(self) -> np.ndarray:
        """Short stretches from all through the entries, or all of a small archive."""
        stops = self.lengths.cumsum()
        places = np.arange(min(stops[-1], _SAMPLE))
        if stops[-1] > _SAMPLE:
            starts = np.linspace(0, stops[-1] - _STRETCH, _SAMPLE // _STRETCH).astype(int)
            places = (starts[:, None] + np.arange(_STRETCH)).ravel()
        places += (self._firsts + self.lengths - stops)[np.searchsorted(stops, places, "right")]
        return self.gathered(places)

    def _release(self, start: int, stop: int) -> None:
        """Pages that were read count as this process's memory until it lets them go."""
        if len(self._map) > _RESIDENT and hasattr(mmap, "MADV_DONTNEED"):
            first = start * self.width // mmap.PAGESIZE * mmap.PAGESIZE
            self._map.madvise(mmap.MADV_DONTNEED, first, stop * self.width - first)
