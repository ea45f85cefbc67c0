"""The head of a trained network: frames to probabilities of the words that it knows."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lipwise.frames import Frames, Span
from lipwise.results import Candidate
from lipwise.runtime import Graph

_CANDIDATES = 5
_LEAST_PROBABILITY = 0.5  # an answer that is more likely wrong than right is "unknown"
_WORD_COST = 2.5  # nats by which a further word must explain its frames better


@dataclass(frozen=True)
class Calibration:
    """Fitted on validation data."""

    temperature: float = 1.0  # divides the scores, so that probabilities come true as often as said
    length_weight: float = 0.0  # how much it counts that a stretch is as long as a word usually is
    least_fit: float = -1.0  # below this a stretch is unknown


class Evidence(NamedTuple):
    """What is made of one stretch, or of an array of them, before calibration."""

    looks: np.ndarray  # the network's score for each class
    lengths: np.ndarray  # the log likelihood of its length, for each class
    fit: float  # the cosine between its state and its best word's, seen from the average word's

    def scores(self, calibration: Calibration) -> np.ndarray:
        return (self.looks + calibration.length_weight * self.lengths) / calibration.temperature


class Guess(NamedTuple):
    candidates: tuple[Candidate, ...]
    fits: bool


def log_softmax(scores: np.ndarray) -> np.ndarray:
    shifted = scores - scores.max(-1, keepdims=True)
    return shifted - np.log(np.exp(shifted).sum(-1, keepdims=True))


@dataclass(frozen=True)
class Classifier:
    """A network that learnt from spans has one more class than labels: whatever lay between."""

    labels: tuple[str, ...]
    head: Graph
    weight: np.ndarray  # (classes, state)
    bias: np.ndarray  # (classes,)
    prototypes: np.ndarray  # (labels, state): each word's mean state in training
    lengths: np.ndarray  # (labels, 2): the mean and deviation of the log of each word's frames
    calibration: Calibration

    @cached_property
    def _average(self) -> np.ndarray:
        return self.prototypes.mean(0)

    def states(self, frames: Frames) -> Frames:
        """Put each frame in the context of the others."""
        return Frames(
            self.head(frames.values[None])[0][0], frames.weights, frames.rate, frames.first
        )

    @staticmethod
    def pool(states: Frames, span: Span) -> np.ndarray:
        """The mean state over the frames of `span` that show the face."""
        weights = span.coverage(states.first, len(states)) * (states.weights + 1e-6)
        return np.einsum("t,ts->s", weights, states.values) / weights.sum()

    def weigh(self, state: np.ndarray, length: float) -> Evidence:
        """Judge a stretch of `length` frames with this mean state."""
        # A matrix product would leave BLAS's threads spinning on the cores that the graphs need.
        looks = np.vecdot(self.weight, state) + self.bias
        best = looks[: len(self.labels)].argmax()
        usual, seen = self.prototypes[best] - self._average, state - self._average
        fit = usual @ seen / (np.linalg.norm(usual) * np.linalg.norm(seen) + 1e-9)
        # Student's t with four degrees of freedom: its tails forgive a slow or hurried take.
        means, deviations = self.lengths.T
        surprise = ((np.log(length) - means) / deviations) ** 2
        lengths = np.zeros(len(looks))
        lengths[: len(means)] = -2.5 * np.log1p(surprise / 4) - np.log(deviations)
        lengths[: len(means)] -= lengths[best]  # length chooses among words, not against them all
        return Evidence(looks, lengths, float(fit))

    def guess(self, state: np.ndarray, length: float) -> Guess:
        evidence = self.weigh(state, length)
        chances = np.exp(log_softmax(evidence.scores(self.calibration)))
        order = np.argsort(-chances[: len(self.labels)], kind="stable")[:_CANDIDATES]
        likely = chances[order[0]] >= _LEAST_PROBABILITY
        candidates = tuple(Candidate(self.labels[k], round(float(chances[k]), 4)) for k in order)
        return Guess(candidates, bool(likely) and evidence.fit >= self.calibration.least_fit)

    def segment(self, states: Frames, span: Span) -> list[Span]:
        """Where words lie in `span`: the likeliest path of classes, with a cost for each word."""
        inside = states.values[span.first - states.first : span.stop - states.first]
        chances = log_softmax(inside @ self.weight.T + self.bias)
        costs = np.where(np.arange(len(self.bias)) < len(self.labels), _WORD_COST, 0)
        totals, leaders, entered = -costs, [], []
        for row in chances:
            leaders.append(totals.argmax())
            entry = totals[leaders[-1]] - costs
            entered.append(entry > totals)
            totals = np.maximum(totals, entry) + row
        words, current, stop = [], totals.argmax(), len(chances)
        for frame in reversed(range(len(chances))):
            if frame == 0 or entered[frame][current]:
                if current < len(self.labels):
                    words.append(Span(span.first + frame, span.first + stop))
                current, stop = leaders[frame], frame
        return words[::-1]
