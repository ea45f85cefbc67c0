"""The clock, and the arrays that pass between layers."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

VIDEO_RATE = 25  # mouth crops a second
SAMPLE_RATE = 16_000  # of the voice
CROP = 96  # pixels on each side of a mouth crop
VIEW = 88  # pixels on each side of the part of a crop that a network sees
TICK = SAMPLE_RATE // VIDEO_RATE  # samples to a crop
CLIP = 29  # frames in a clip of LRW, for which sizes and times are stated


@dataclass(frozen=True)
class Frames:
    """What an encoder makes of a stretch of a recording. Recognisers take nothing else."""

    values: np.ndarray  # (time, dimension) float32
    weights: np.ndarray  # (time,) from 1, seen well, to 0, not seen at all
    rate: float  # frames a second
    first: int  # index of values[0] in the whole recording
    # Where two streams stand side by side: how much each value counts, with 1 for an even share.
    leaning: np.ndarray | float = 1.0

    def __len__(self) -> int:
        return len(self.values)


class Span(NamedTuple):
    """A stretch of a recording, counted in frames. Frame k lasts from k to k + 1."""

    start: float
    end: float

    @property
    def first(self) -> int:
        return math.floor(self.start)

    @property
    def stop(self) -> int:
        """The frame after the last one that it touches."""
        return math.ceil(self.end)

    @property
    def length(self) -> float:
        return self.end - self.start

    def widened(self, frames: float, limits: "Span") -> "Span":
        return Span(max(self.start - frames, limits.start), min(self.end + frames, limits.end))

    def coverage(self, first: int, count: int) -> np.ndarray:
        """How much of each of `count` frames, from `first` on, lies inside."""
        edges = np.arange(first, first + count)
        inside = np.minimum(edges + 1, self.end) - np.maximum(edges, self.start)
        return np.maximum(inside, 0).astype(np.float32)
