"""The voice stream: a recording's sound in mono, cut into frames of 10 ms."""

from collections.abc import Iterator
from concurrent.futures import CancelledError
from pathlib import Path
from threading import Event

import numpy as np

from lipwise.frames import SAMPLE_RATE
from lipwise.media.arrays import is_array, stored_sound
from lipwise.media.audio import samples
from lipwise.streams import cache
from lipwise.streams.signal import Form, Rows, Signal, StoredSignal

RATE = 100  # frames a second
HOP = SAMPLE_RATE // RATE
FORM = Form(RATE, "<f4", (HOP,))
_METHOD = 2  # raise this when a change alters the samples, so that cached ones are not used


def voice_signal(path: Path, cancelled: Event | None = None) -> Signal:
    """The sound of an audio or video file, from the cache if it has it."""
    stop = cancelled or Event()
    return StoredSignal(path, FORM, entry(path), lambda: rows(path, stop), stop)


def entry(path: Path) -> Path:
    return cache.entry(path, "voice 1", _METHOD)


def sample_signal(path: Path, rate: int) -> Signal:
    """The same at any rate, with a frame for each sample."""
    file = cache.entry(path, f"samples {rate}", _METHOD)

    def make() -> Iterator[Rows]:
        return ((chunk, np.ones(len(chunk))) for chunk in samples(path, rate))

    return StoredSignal(path, Form(rate, "<f4", ()), file, make, Event())


def rows(path: Path, cancelled: Event | None = None) -> Iterator[Rows]:
    rest = np.empty(0, np.float32)
    for chunk in stored_sound(path) if is_array(path) else samples(path, SAMPLE_RATE):
        if cancelled and cancelled.is_set():
            raise CancelledError
        run = np.concatenate([rest, chunk])
        whole, rest = np.split(run, [len(run) // HOP * HOP])
        yield whole.reshape(-1, HOP), np.ones(len(whole) // HOP)
    if len(rest):
        yield np.pad(rest, (0, HOP - len(rest)), "edge"), 1.0
