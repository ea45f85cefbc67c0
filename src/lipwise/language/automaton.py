"""The one form in which the decoder takes an n-gram or a grammar."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Automaton:
    """Costs are negative natural logs. Every arc reads one word; a state may have several for it.

    A state that has no arc for a word asks its `backoff` state, whose number is lower.
    """

    words: tuple[str, ...]  # as spelt in the source, without sentence marks or <unk>
    start: int
    first: np.ndarray  # (states + 1,) int32: the arcs of state s are first[s] to first[s + 1]
    word: np.ndarray  # (arcs,) int32, rising within a state
    cost: np.ndarray  # (arcs,) float32
    target: np.ndarray  # (arcs,) int32
    backoff: np.ndarray  # (states,) int32, -1 for none
    backoff_cost: np.ndarray  # (states,) float32
    final: np.ndarray  # (states,) float32: of ending there, back-off included; inf if it cannot
