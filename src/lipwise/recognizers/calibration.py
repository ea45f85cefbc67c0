"""Fitting a classifier's probabilities, and its "unknown", to validation examples."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np

from lipwise.recognizers.classifier import Calibration, Evidence, log_softmax

_TEMPERATURES = np.geomspace(0.1, 10, 93).round(4)
_LENGTH_WEIGHTS = np.arange(11) / 10
_ENOUGH_FOR_LENGTHS = 50  # examples; on fewer, the weight would be fitted to chance
_FIT_SPREADS = 2.5  # standard deviations below the usual fit at which a stretch is unknown
_PRIOR_SPREAD = 0.08  # of the fit, assumed until the examples outweigh it
_PRIOR_EXAMPLES = 3


def calibrate(evidence: list[Evidence], truth: np.ndarray) -> Calibration:
    """Temperature scaling (Guo et al., 2017), the weight of length, and a floor under the fit."""
    together = Evidence(*map(np.array, zip(*evidence, strict=True)))  # type: ignore[arg-type]
    rows = np.arange(len(truth))
    # Platt's soft targets: a handful of right answers is no ground for certainty.
    doubt = 1 / (len(truth) + 2)

    def loss(calibration: Calibration) -> float:
        chances = log_softmax(together.scores(calibration))
        return -((1 - doubt) * chances[rows, truth].mean() + doubt * chances.mean())

    def best(start: Calibration, name: str, values: Iterable[float]) -> Calibration:
        return min((replace(start, **{name: float(value)}) for value in values), key=loss)

    found = best(Calibration(), "temperature", _TEMPERATURES)
    if len(truth) >= _ENOUGH_FOR_LENGTHS:
        found = best(best(found, "length_weight", _LENGTH_WEIGHTS), "temperature", _TEMPERATURES)
    fits = np.asarray(together.fit)[together.scores(found).argmax(1) == truth]
    if not len(fits):
        return found
    squares = len(fits) * fits.var() + _PRIOR_EXAMPLES * _PRIOR_SPREAD**2
    spread = np.sqrt(squares / (len(fits) + _PRIOR_EXAMPLES))
    return replace(found, least_fit=round(float(fits.mean() - _FIT_SPREADS * spread), 4))
