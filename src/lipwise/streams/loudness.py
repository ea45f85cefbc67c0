"""When a voice is heard, and how clearly, going by the level of the sound."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipwise.frames import Span
from lipwise.streams.signal import Signal
from lipwise.streams.voice import RATE

# Levels are decibels of full scale, after the pre-emphasis that takes out hum and rumble.
_QUIETEST = -95  # about the rounding noise of 16 bits
_SPEECH = 10  # above the background, which a word reaches at least once
_RANGE = 50  # below the loudest sound nearby, under which nothing counts
_STEADY = 6  # within which the level of a steady noise wanders
_NEARBY = 3 * RATE // 2  # frames on either side
_COARSE = 10  # frames for which the background is found once
_CLICK = 2  # frames that it lasts at most
_LEAST_BACKGROUND = RATE // 8  # frames
_LEAST_RISE = 16  # from the background to the peak of a word in a short clip
# The clarity at each rise from the quiet frames nearby to the loud. Babble alone rises 12 to 24.
_RISES, _CLARITIES = (7, 12, 24, 38), (0, 0.2, 0.3, 1)


class Loudness(NamedTuple):
    """For each frame of a whole recording."""

    strength: np.ndarray  # amplitude over the background, at 1 where speech begins
    clarity: np.ndarray  # from 0, silent or drowned in noise, to 1


def loudness(signal: Signal) -> Loudness:
    powers = np.concatenate([_powers(rows) for rows, _ in signal.chunks(Span(0, len(signal)))])
    # The median takes out clicks and the smack of parting lips.
    steady = np.median(_windows(powers, _CLICK), 2)
    levels, plain = 10 * np.log10(_windows(steady, 1).mean(2) + 10 ** (_QUIETEST / 10)).T
    coarse = _windows(levels, _NEARBY)[::_COARSE]
    lowest, low, usual, peak = np.percentile(coarse, [0, 10, 25, 100], 1).repeat(_COARSE, 1)[
        :, : len(levels)
    ]
    # A room's noise comes and goes, so its usual level counts, unless that is the speech's own.
    background = np.maximum(lowest, np.minimum(usual, peak - _LEAST_RISE - _SPEECH))
    if len(levels) < _NEARBY and max(np.ptp(levels), np.ptp(plain)) > _STEADY:
        # A clip that is cut tight to its word shows little of the background, or none.
        shown = np.count_nonzero(levels < levels.min() + _STEADY) >= _LEAST_BACKGROUND
        background = np.minimum(background, peak - (_LEAST_RISE if shown else _RANGE))
    strength = 10 ** ((levels - np.maximum(background, peak - _RANGE) - _SPEECH) / 20)
    return Loudness(strength, np.interp(peak - low, _RISES, _CLARITIES))


def _powers(rows: np.ndarray) -> np.ndarray:
    """(frames, 2): with the emphasis, and without."""
    return np.stack([np.diff(rows).var(1), rows.var(1)], 1)


def _windows(values: np.ndarray, reach: int) -> np.ndarray:
    """Each frame's neighbours, on a last axis."""
    padded = values[np.arange(-reach, len(values) + reach).clip(0, len(values) - 1)]
    return sliding_window_view(padded, 2 * reach + 1, 0)
