"""The lip stream: one mouth crop for every tick of a recording, whether or not a face was seen."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np

from lipwise.errors import AbsentStreamError, MediaError, UsageError
from lipwise.face.closeup import CloseUpCutter
from lipwise.face.mouth import MouthCutter
from lipwise.frames import CROP, VIDEO_RATE
from lipwise.media.arrays import is_array, stored_crops
from lipwise.media.video import pictures
from lipwise.streams import cache
from lipwise.streams.signal import Form, Rows, Signal, StoredSignal

FORM = Form(VIDEO_RATE, "u1", (CROP, CROP))
BRIDGED = 0.5  # the weight of a crop that stands in for a briefly lost face
LONGEST_BRIDGE = VIDEO_RATE // 2  # ticks
_METHOD = 3  # raise this when a change alters the crops, so that cached ones are not used


@dataclass(frozen=True)
class LipOptions:
    face: int = 1  # 1 follows the largest face, 2 the second largest, and so on
    cropped: bool = False  # the video already shows only a mouth

    def __post_init__(self) -> None:
        if self.face < 1:
            raise UsageError(f"face is {self.face}; use 1 for the largest face, 2 for the next")

    def signal(self, path: Path, threads: int = 1, cancelled: Event | None = None) -> Signal:
        """The mouth crops of a video or a folder of pictures, from the cache if it has them."""
        stop = cancelled or Event()
        make = partial(rows, path, self, threads, stop)
        return StoredSignal(path, FORM, entry(path, self), make, stop)


def entry(path: Path, options: LipOptions) -> Path:
    return cache.entry(path, f"lips 1 {options}", _METHOD)


class GapFiller:
    """Turns crops at some ticks into a row for every tick.

    A short gap, from a slow camera or a lost face, is cross-faded. A long one holds the last crop.
    """

    def __init__(self) -> None:
        self.seen = False  # whether any crop has come
        self._last = np.empty(0)
        self._done = 0  # ticks for which rows are out
        self._lost_until = 0  # the tick after the last one at which the face was lost

    def push(self, tick: int, crop: np.ndarray | None) -> Iterator[Rows]:
        if crop is None:
            self._lost_until = tick + 1
            return
        yield from self._gap(tick - self._done, self._last if self.seen else crop, crop)
        yield crop, 1.0
        self.seen, self._last, self._done = True, crop, tick + 1

    def finish(self) -> Iterator[Rows]:
        if self.seen:
            yield from self._gap(self._lost_until - self._done, self._last, self._last)

    def _gap(self, length: int, before: np.ndarray, after: np.ndarray) -> Iterator[Rows]:
        lost = self._lost_until > self._done or not self.seen
        for index in range(1, length + 1):
            if length > LONGEST_BRIDGE:
                yield before, 0.0 if lost else 1.0
            else:
                share = index / (length + 1)
                blend = before * (1 - share) + after * share + 0.5
                yield blend.astype(np.uint8), BRIDGED if lost else 1.0


def rows(
    path: Path, options: LipOptions, threads: int = 1, cancelled: Event | None = None
) -> Iterator[Rows]:
    if is_array(path):
        crops = stored_crops(path)
        yield crops, np.ones(len(crops))
        return
    cutter = CloseUpCutter() if options.cropped else MouthCutter(options.face)
    filler = GapFiller()
    for tick, picture in pictures(path, threads):
        if cancelled and cancelled.is_set():
            raise CancelledError
        for cut in cutter.push(tick, picture):
            yield from filler.push(*cut)
    for cut in cutter.finish():
        yield from filler.push(*cut)
    yield from filler.finish()
    if filler.seen or not isinstance(cutter, MouthCutter):
        return
    if faces := cutter.tracker.most_faces:
        raise MediaError(f"{path}: has no face {options.face}; choose --face {faces} or lower")
    raise AbsentStreamError(
        f"{path}: no face was found; film the whole face, or use --cropped if it shows only a mouth"
    )
