"""Fitting a classifier's probabilities, and its "unknown", to validation examples."""

import numpy as np

from lipwise.recognizers.classifier import Calibration, Evidence, log_softmax

_TEMPERATURES = np.geomspace(0.1, 10, 93)
_FIT_SPREADS = 2.5  # standard deviations below the usual fit at which a stretch is unknown
_PRIOR_SPREAD = 0.08  # of the fit, assumed until the examples outweigh it
_PRIOR_EXAMPLES = 3


def calibrate(evidence: list[Evidence], truth: np.ndarray) -> Calibration:
    """Temperature scaling (Guo et al., 2017), and a floor under the fit of right answers."""
    scores = np.array([each.scores for each in evidence])
    rows = np.arange(len(truth))
    # Platt's soft targets: a handful of right answers is no ground for certainty.
    doubt = 1 / (len(truth) + 2)

    def loss(temperature: float) -> float:
        chances = log_softmax(scores / temperature)
        return -((1 - doubt) * chances[rows, truth].mean() + doubt * chances.mean())

    temperature = round(float(min(_TEMPERATURES, key=loss)), 4)
    fits = np.array([each.fit for each in evidence])[scores.argmax(1) == truth]
    if not len(fits):
        return Calibration(temperature)
    squares = len(fits) * fits.var() + _PRIOR_EXAMPLES * _PRIOR_SPREAD**2
    spread = np.sqrt(squares / (len(fits) + _PRIOR_EXAMPLES))
    return Calibration(temperature, round(float(fits.mean() - _FIT_SPREADS * spread), 4))
