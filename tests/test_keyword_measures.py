"""The measures of keyword spotting, against scikit-learn, SciPy and random orders."""

import numpy as np
import pytest

from lipwise.metrics import keywords as metrics


@pytest.mark.parametrize("seed", range(5))
def test_measures_against_peers(seed):
    from scipy.stats import spearmanr
    from sklearn.metrics import average_precision_score, roc_curve

    rng = np.random.default_rng(seed)
    relevant = rng.random(60) < 0.3
    scores = np.round(rng.normal(relevant), seed % 2)  # with many ties
    average = metrics.pooled_average_precision(scores, relevant, relevant.sum())
    assert average == pytest.approx(average_precision_score(relevant, scores))
    assert metrics.rank_correlation(scores, relevant) == pytest.approx(
        spearmanr(scores, relevant)[0]
    )
    rate, (alarms, hits, _) = (
        metrics.equal_error_rate(scores, relevant),
        roc_curve(relevant, scores),
    )
    assert (
        np.interp(rate - 1e-9, alarms, hits) - 1e-6
        <= 1 - rate
        <= np.interp(rate + 1e-9, alarms, hits) + 1e-6
    )
    shuffled = relevant[np.argsort(-scores + 0.01 * rng.random((4000, 60)))]
    assert metrics.precision_of_best(scores, relevant, 10) == pytest.approx(
        shuffled[:, :10].mean(), abs=0.01
    )
    recall = metrics.recall_among_best(np.sign(scores)[None], relevant[None], 2)
    shuffled = relevant[np.argsort(-np.sign(scores) + 0.01 * rng.random((4000, 60)))]
    assert recall == pytest.approx(shuffled[:, :2].any(1).mean(), abs=0.03)
