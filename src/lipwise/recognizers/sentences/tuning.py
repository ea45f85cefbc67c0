"""Setting the decoder's balance, and what counts as a good fit, on held-out sentences."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from lipwise.kernels import beam
from lipwise.kernels.trellis import viterbi
from lipwise.language.text import fold, tokens
from lipwise.metrics.edits import word_errors
from lipwise.recognizers.examples import Example
from lipwise.recognizers.sentences.decoder import Balance
from lipwise.recognizers.sentences.system import Fit, System
from lipwise.recognizers.sentences.transcript import Scribe, Sounds

_WEIGHTS = (0.7, 1.4, 0.5, 2.0)  # times the usual one
_PENALTIES = (1.0, -1.0, 2.5, -2.0, 4.0)
_LEAST_GAIN = 0.03  # of the errors, and over one: less than that is chance
_LEAST_WRONG = 2.0  # nats; a lone unit backwards is itself, and so shows no misfit
_LENIENCY = 2.0  # times the misfit of nearly all held-out sentences, up to which one is believed


class Trial(NamedTuple):
    errors: int
    words: int
    misfits: list[float]
    seconds: float  # that it took

    @property
    def rate(self) -> float:
        return self.errors / max(self.words, 1)


class Judge:
    """Holds one acoustic model's scores for the held-out sentences."""

    def __init__(self, system: System, held: Sequence[Example]) -> None:
        beam.warm_up()
        self.system, self._said = system, [tokens(example.text) for example in held]
        self._scores = [system.acoustics(each.reel)(each.span).values for each in held]

    def trial(self, balance: Balance) -> Trial:
        system, errors, misfits, start = self.system, 0, [], time.monotonic()
        for said, scores in zip(self._said, self._scores, strict=True):
            answer = []
            if readings := system.decoder.decode(scores, balance):
                best = next(readings.paths())
                answer = [fold(system.automaton.words[word]) for word in best.said]
                misfits.append(readings.misfit(best))
            errors += word_errors(list(map(system.pronouncer.key, said)), answer)
        return Trial(errors, sum(map(len, self._said)), misfits, time.monotonic() - start)

    def tuned(self, least: Trial, deadline: float) -> tuple[Balance, Trial]:
        """The best that there is time to try. The usual one, whose trial is `least`, wins ties."""
        usual = best = self.system.balance
        weights = [("weight", round(usual.weight * factor, 3)) for factor in _WEIGHTS]
        for name, value in (*weights, *(("penalty", usual.penalty + p) for p in _PENALTIES)):
            if least.errors > 1 and time.monotonic() + 3 * least.seconds < deadline:
                trial = self.trial(balance := replace(best, **{name: value}))
                if trial.errors < min(least.errors - 1, least.errors * (1 - _LEAST_GAIN)):
                    best, least = balance, trial
        return best, least

    def fit(self, trial: Trial, held_out: bool) -> Fit:
        """The wrong words for a recording are its own, each with its units backwards."""
        scribe, gaps = Scribe(self.system.topology), np.zeros((2, 2))
        for said, scores in zip(self._said, self._scores, strict=True):
            right = [sounds for token in said if (sounds := self.system.sounds(token))]
            wrong: list[Sounds] = [[each[0][::-1]] for each in right[::-1]]
            for row, words in enumerate((right, wrong)):
                script = scribe.script(words)
                total, path = viterbi(scores, script.trellis(self.system.topology.moves))
                spoken = np.flatnonzero((script.unit[path] >= 0) & (total > -math.inf))
                short = scores[spoken].max(1) - scores[spoken, script.state[path[spoken]]]
                gaps[row] += short.sum(), len(spoken)
        good, bad = (gaps[:, 0] / np.maximum(gaps[:, 1], 1)).tolist()
        if not held_out:  # a model fits what it learnt from far better than anything new
            return Fit(round(max(good, bad / 4), 4), round(max(bad + good + 0.1, _LEAST_WRONG), 4))
        bad = max(bad, 2 * good + 0.1)
        usual = np.percentile(trial.misfits or [0], 95)
        return Fit(
            round(good, 4), round(bad, 4), round(max(_LENIENCY * float(usual), 0.4 * bad), 4)
        )
