"""When the lips move, and where a recording pauses."""

import numpy as np

from lipwise.frames import CROP, Span
from lipwise.streams.signal import Signal

SPEECH = 0.16  # the motion that ordinary speech reaches at least once
LEAST_MOTION = 0.05  # below this, grain and a shaking camera would count as speech
PAUSE = 0.4  # seconds of stillness that end an utterance

_CELL = 4  # pixels on a side that are averaged, which removes most grain
_ROWS, _COLUMNS = slice(0, 76), slice(16, CROP - 16)
_NOSE_ROWS = 6  # of cells; speech leaves them still, so they show the noise
_KEEP_GOING = 0.55  # the share of the starting motion at which an utterance carries on
_CHUNK = 128  # frames
_LONGEST = 500  # frames in one utterance, which bounds the memory that reading it takes


def motion(signal: Signal, span: Span) -> np.ndarray:
    """How fast the mouth changes shape at each frame of the span; 0 where the face is lost."""
    parts = []
    for first in range(span.first, span.stop, _CHUNK):
        last = min(first + _CHUNK, span.stop)
        low, high = max(first - 2, 0), min(last + 2, len(signal))
        parts.append(_motion(*signal.read(low, high))[first - low : last - low])
    return np.concatenate(parts)


def _motion(crops: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The change between each frame's neighbours that shaking, light and grain do not explain."""
    area = crops[:, _ROWS, _COLUMNS]
    strips = area.reshape(len(area), -1, _CELL, area.shape[2]).sum(2, dtype=np.uint16)
    cells = strips.reshape(*strips.shape[:2], -1, _CELL) @ np.ones(_CELL, np.float32)
    # Even out light from one side, which would pass for contrast and shrink the motion.
    columns = cells.mean(1, keepdims=True) + _CELL**2
    cells = cells * ((columns + columns[:, :, ::-1]) / (2 * columns))
    mouth = cells[:, _NOSE_ROWS:]
    level, contrast = mouth.mean((1, 2), keepdims=True), mouth.std((1, 2), keepdims=True)
    cells = np.pad((cells - level) / (contrast + _CELL**2), ((1, 1), (0, 0), (0, 0)), "edge")
    mean, change = (cells[2:] + cells[:-2]) / 2, cells[2:] - cells[:-2]

    # One Lucas-Kanade step takes out the best shift, and any change of brightness or contrast.
    causes = np.stack([*np.gradient(mean, axis=(1, 2)), mean, np.ones_like(mean)], axis=1)
    causes = causes.reshape(len(mean), 4, -1)
    normal = causes @ causes.mT + 1e-3 * np.eye(4, dtype=np.float32)
    amounts = np.linalg.solve(normal, causes @ change.reshape(len(mean), -1, 1))
    energy = (change - (amounts.mT @ causes).reshape(change.shape)) ** 2

    excess = energy[:, _NOSE_ROWS:].mean((1, 2)) - energy[:, :_NOSE_ROWS].mean((1, 2))
    seen = np.pad(weights > 0, 1, "edge")
    excess = np.pad(excess * (seen[2:] & seen[1:-1] & seen[:-2]), 1, "edge")
    return np.sqrt(np.maximum((excess[2:] + excess[1:-1] + excess[:-2]) / 3, 0))


def absences(signal: Signal, span: Span) -> list[Span]:
    """The stretches in which the face is lost for too long to bridge."""
    lost = np.concatenate([weights == 0 for _, weights in signal.chunks(span)])
    edges = span.first + np.flatnonzero(np.diff(lost, prepend=False, append=False))
    return [Span(*pair).widened(0, span) for pair in edges.reshape(-1, 2).tolist()]


def utterances(
    motion: np.ndarray, first: int, threshold: float, pause: int, longest: int = _LONGEST
) -> list[Span]:
    """The stretches that reach `threshold`, between pauses of at least `pause` frames.

    `first` is the frame of motion[0].
    """
    moving = np.flatnonzero(motion > threshold * _KEEP_GOING)
    spans = []
    for run in np.split(moving, np.flatnonzero(np.diff(moving) > pause) + 1):
        if not len(run) or motion[run].max() <= threshold:
            continue
        start, stop = int(run[0]), int(run[-1]) + 1
        while stop - start > longest:
            middle = start + longest // 2
            stillest = middle + int(motion[middle : start + longest].argmin())
            spans.append(Span(first + start, first + stillest))
            start = stillest
        spans.append(Span(first + start, first + stop))
    return spans
