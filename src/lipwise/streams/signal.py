"""A recording's mouth crops or sound, with its clock: read a stretch at a time."""

import hashlib
import mmap
import os
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from functools import cache
from itertools import accumulate
from pathlib import Path
from threading import Event
from typing import NamedTuple

import numpy as np

from lipwise.errors import MediaError
from lipwise.frames import Span
from lipwise.storage import replacing

_CHUNK = 128  # frames
_LEAST_SEEN = 10  # frames with a face, without which a long span cannot hold a word
_OVERSHOOT = 0.25  # seconds by which a span may pass the end: sound often outlasts the picture

# One frame or several, and their weights: 1 if seen or heard, less if bridged, 0 if lost.
Rows = tuple[np.ndarray, float | np.ndarray]


class Form(NamedTuple):
    """What a stream's frames are."""

    rate: int  # frames a second
    dtype: str
    shape: tuple[int, ...]

    @property
    def row(self) -> np.dtype:
        """A frame as the cache holds it."""
        return _row(self.dtype, self.shape)


@cache
def _row(dtype: str, shape: tuple[int, ...]) -> np.dtype:
    return np.dtype([("weight", "<f4"), ("value", dtype, shape)])


def packed(form: Form, made: Iterable[Rows]) -> Iterator[memoryview]:
    """The bytes of a signal's file."""
    for values, weights in made:
        rows = np.empty(np.size(weights), form.row)
        rows["value"], rows["weight"] = values, weights
        yield rows.data


class Signal(ABC):
    source: Path
    rate: int  # frames a second

    @abstractmethod
    def __len__(self) -> int: ...

    @property
    @abstractmethod
    def key(self) -> str:
        """Equal for recordings with equal content and settings."""

    @abstractmethod
    def read(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Values (time, *shape) and weights (time,), of frames that exist."""

    def mapped(self, start: int, stop: int) -> np.ndarray:
        """The values alone, for a moment and only to be read, which can save a copy."""
        return self.read(start, stop)[0]

    def chunks(self, span: Span) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The same as `read`, a few seconds at a time."""
        for start in range(span.first, span.stop, _CHUNK):
            yield self.read(start, min(start + _CHUNK, span.stop))

    def span(self, start: float | None = None, end: float | None = None) -> Span:
        """The frames between two times in seconds: at least one, and showing a face."""
        seconds = len(self) / self.rate
        start, end = start or 0.0, seconds if end is None else end
        if start >= seconds or end > seconds + _OVERSHOOT:
            raise MediaError(
                f"{self.source}: the span {start:g}-{end:g} s runs past its end at {seconds:g} s; "
                "correct start and end, which are in seconds"
            )
        if start < 0 or not start <= end:
            raise MediaError(
                f"{self.source}: the span {start:g}-{end:g} s runs backwards; correct start and end"
            )
        span = Span(round(start * self.rate, 6), min(round(end * self.rate, 6), len(self)))
        if span.length < 1:
            first = min(max((span.start + span.end - 1) / 2, 0), len(self) - 1)
            span = Span(first, first + 1)
        seen = accumulate(weights.sum() for _, weights in self.chunks(span))
        if not any(frames >= min(span.length / 4, _LEAST_SEEN) for frames in seen):
            raise MediaError(
                f"{self.source}: no face is in view at {start:g}-{end:g} s, or only for a moment; "
                "film the whole face, or correct start and end"
            )
        return span


class HeldSignal(Signal):
    """A few seconds of a camera or a microphone, in memory."""

    def __init__(self, source: Path, form: Form, values: np.ndarray, weights: np.ndarray) -> None:
        self.source, self.rate = source, form.rate
        self._values, self._weights = values, weights

    def __len__(self) -> int:
        return len(self._weights)

    @property
    def key(self) -> str:
        return hashlib.sha256(self._values.tobytes()).hexdigest()

    def read(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        return self._values[start:stop], self._weights[start:stop]


class StoredSignal(Signal):
    """Holds no frames and no open file, so a corpus or an hour of video costs no memory."""

    def __init__(
        self,
        source: Path,
        form: Form,
        file: Path,
        make: Callable[[], Iterable[Rows]],
        cancelled: Event,
    ) -> None:
        """Use `file` if it is whole. If not, or if it is deleted later, fill it from `make`.

        All work on a recording reads its signal, so that is where `cancelled` stops it.
        """
        self._cancelled, self.rate = cancelled, form.rate
        self._form, self._row = form, form.row
        self.source, self._file, self._make = source, file, make
        try:
            os.utime(file)  # marks it as recently used
            self._length, torn = divmod(file.stat().st_size, self._row.itemsize)
        except OSError:
            self._length = torn = 0
        if torn or not self._length:
            self._fill()

    def __len__(self) -> int:
        return self._length

    @property
    def key(self) -> str:
        return self._file.stem

    def read(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        if self._cancelled.is_set():
            raise CancelledError
        where = {"count": stop - start, "offset": start * self._row.itemsize}
        try:
            rows = np.fromfile(self._file, self._row, **where)  # type: ignore[call-overload]
        except FileNotFoundError:
            self._fill()
            rows = np.fromfile(self._file, self._row, **where)  # type: ignore[call-overload]
        return rows["value"], rows["weight"].copy()

    def mapped(self, start: int, stop: int) -> np.ndarray:
        try:
            with self._file.open("rb") as file:
                memory = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        except FileNotFoundError:
            return super().mapped(start, stop)
        return np.frombuffer(memory, self._row)["value"][start:stop]

    def _fill(self) -> None:
        with replacing(self._file, durable=False) as file:
            file.writelines(packed(self._form, self._make()))
            self._length = file.tell() // self._row.itemsize
