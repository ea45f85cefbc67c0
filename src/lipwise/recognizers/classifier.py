"""The head of a trained network: frames to probabilities of the words that it knows."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from lipwise.frames import Frames, Span
from lipwise.results import Candidate
from lipwise.runtime import Graph

_CANDIDATES = 5
_LEAST_PROBABILITY = 0.3  # of an answer that is not "unknown"
_WORD_COST = 3.0  # nats by which a further word must explain its frames better


@dataclass(frozen=True)
class Calibration:
    """Fitted on validation data."""

    temperature: float = 1.0  # divides the scores, so that probabilities come true as often as said
    least_fit: float = -1.0  # below this a stretch is unknown


class Evidence(NamedTuple):
    """What the network makes of one stretch, before calibration."""

    scores: np.ndarray  # for each class
    fit: float  # the cosine between its state and its best word's, seen from the average word's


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
        return weights @ states.values / weights.sum()

    def weigh(self, state: np.ndarray) -> Evidence:
        scores = self.weight @ state + self.bias
        prototype = self.prototypes[scores[: len(self.labels)].argmax()]
        usual, seen = prototype - self._average, state - self._average
        lengths = np.linalg.norm(usual) * np.linalg.norm(seen)
        return Evidence(scores, float(usual @ seen / (lengths + 1e-9)))

    def guess(self, state: np.ndarray) -> Guess:
        scores, fit = self.weigh(state)
        chances = np.exp(log_softmax(scores / self.calibration.temperature))
        order = np.argsort(-chances[: len(self.labels)], kind="stable")[:_CANDIDATES]
        likely = chances[order[0]] >= max(_LEAST_PROBABILITY, chances.max())
        candidates = tuple(Candidate(self.labels[k], round(float(chances[k]), 4)) for k in order)
        return Guess(candidates, bool(likely) and fit >= self.calibration.least_fit)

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
