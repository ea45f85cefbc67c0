"""How vowel-like a sound is from moment to moment (Räsänen, Doyle and Frank, 2018).

The envelope of each band drives a damped oscillator, and the strongest bands are summed. Syllables
are its peaks. The bands here are made from mel bands, and stop where only fricatives are strong.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipwise.frames import SAMPLE_RATE
from lipwise.sound.analysis import Analysis
from lipwise.sound.spectrum import PRE_EMPHASIS, mel_triangles

_CENTRES = np.geomspace(200, 3000, 13)  # Hz
_STRONGEST = 8
_FREQUENCY = 15  # Hz at which the oscillators would swing; slower ones blur short words together
_RINGING = 0.1  # seconds after which they are at rest


def sonority(log_mel: np.ndarray, analysis: Analysis) -> np.ndarray:
    """In decibels, for each of the frames that `analysis` gave."""
    _, hertz = mel_triangles(np.zeros(1), analysis.low, SAMPLE_RATE / 2, analysis.bands)
    emphasis = np.abs(1 - PRE_EMPHASIS * np.exp(-2j * np.pi * hertz / SAMPLE_RATE))
    away = np.abs(np.log(hertz[:, None] / _CENTRES)) / (2 * np.log(_CENTRES[1] / _CENTRES[0]))
    bands = (np.maximum(1 - away, 0) / emphasis[:, None]).astype(np.float32)
    # With Q = 0.5 the damping is critical, and this is the answer to an impulse.
    angles = 2 * np.pi * _FREQUENCY * np.arange(0, _RINGING, analysis.hop)
    response = (angles * np.exp(-angles)).astype(np.float32)
    lag = int(response.argmax())
    envelopes = np.pad(
        np.exp(log_mel / 2) @ bands, ((len(response) - 1 - lag, lag), (0, 0)), "edge"
    )
    swings = sliding_window_view(envelopes, len(response), 0) @ response[::-1]
    return 20 * np.log10(np.sort(swings, 1)[:, -_STRONGEST:] + 1e-9).mean(1)
