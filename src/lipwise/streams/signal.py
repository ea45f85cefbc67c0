"""A recording's mouth crops with their clock, kept on disk and read a stretch at a time."""

import os
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from itertools import accumulate
from pathlib import Path
from threading import Event

import numpy as np

from lipwise.errors import MediaError
from lipwise.frames import CROP, VIDEO_RATE, Span
from lipwise.storage import replacing

_ROW = np.dtype([("weight", "<f4"), ("crop", "u1", (CROP, CROP))])
_CHUNK = 128  # frames
_LEAST_SEEN = 10  # frames with a face, without which a long span cannot hold a word
_OVERSHOOT = 0.25  # seconds by which a span may pass the end: sound often outlasts the picture

Row = tuple[np.ndarray, float]  # a crop, and its weight: 1 if seen, less if bridged, 0 if lost


class Signal:
    """Holds no frames and no open file, so a corpus or an hour of video costs no memory."""

    rate = VIDEO_RATE

    def __init__(
        self, source: Path, file: Path, make: Callable[[], Iterable[Row]], cancelled: Event
    ) -> None:
        """Use `file` if it is whole. If not, or if it is deleted later, fill it from `make`.

        All work on a recording reads its signal, so that is where `cancelled` stops it.
        """
        self._cancelled = cancelled
        self.source, self._file, self._make = source, file, make
        try:
            os.utime(file)  # marks it as recently used
            self._length, torn = divmod(file.stat().st_size, _ROW.itemsize)
        except OSError:
            self._length = torn = 0
        if torn or not self._length:
            self._fill()

    def __len__(self) -> int:
        return self._length

    @property
    def key(self) -> str:
        """Equal for recordings with equal content and settings."""
        return self._file.name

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

    def read(self, start: int, stop: int) -> tuple[np.ndarray, np.ndarray]:
        """Crops (time, CROP, CROP) uint8 and weights (time,), of frames that exist."""
        if self._cancelled.is_set():
            raise CancelledError
        where = {"count": stop - start, "offset": start * _ROW.itemsize}
        try:
            rows = np.fromfile(self._file, _ROW, **where)  # type: ignore[call-overload]
        except FileNotFoundError:
            self._fill()
            rows = np.fromfile(self._file, _ROW, **where)  # type: ignore[call-overload]
        return rows["crop"], rows["weight"].copy()

    def chunks(self, span: Span) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """The same as `read`, a few seconds at a time."""
        for start in range(span.first, span.stop, _CHUNK):
            yield self.read(start, min(start + _CHUNK, span.stop))

    def _fill(self) -> None:
        row = np.zeros(1, _ROW)
        with replacing(self._file, durable=False) as file:
            for row["crop"], row["weight"] in self._make():
                file.write(row.data)
            self._length = file.tell() // _ROW.itemsize
