"""The one form in which the decoder takes an n-gram or a grammar."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from lipwise.language.packing import pack, unpack

_INDICES = ("first", "word", "target", "backoff")
_COSTS = ("cost", "backoff_cost", "final")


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

    @classmethod
    def loop(cls, words: Iterable[str]) -> Self:
        """Any sequence of the words. Each of them, and the end, is as likely as the next."""
        distinct = tuple(dict.fromkeys(words))
        count, cost = len(distinct), math.log(len(distinct) + 1)
        return cls(
            words=distinct,
            start=0,
            first=np.array([0, count], np.int32),
            word=np.arange(count, dtype=np.int32),
            cost=np.full(count, cost, np.float32),
            target=np.zeros(count, np.int32),
            backoff=np.full(1, -1, np.int32),
            backoff_cost=np.zeros(1, np.float32),
            final=np.full(1, cost, np.float32),
        )

    def arrays(self) -> dict[str, np.ndarray]:
        """For a model file."""
        arrays = {name: getattr(self, name) for name in (*_INDICES, *_COSTS)}
        arrays |= {"words": pack(self.words), "start": np.array([self.start], np.int32)}
        return {f"language-{name}": array for name, array in arrays.items()}

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Raises ValueError unless a decoder can follow every index without checking it."""

        def vector(name: str, kind: type) -> np.ndarray:
            array = arrays.get(f"language-{name}")
            if array is None or array.dtype != kind or array.ndim != 1:
                raise ValueError(f"language-{name} is absent or of the wrong type")
            return np.ascontiguousarray(array)

        (start,) = vector("start", np.int32).tolist()
        automaton = cls(
            tuple(unpack(vector("words", np.uint8))),
            start,
            **{name: vector(name, np.int32) for name in _INDICES},
            **{name: vector(name, np.float32) for name in _COSTS},
        )
        if not automaton._is_sound():
            raise ValueError("the language's arrays do not make an automaton")
        return automaton

    def _is_sound(self) -> bool:
        states, arcs = len(self.final), len(self.word)
        return bool(
            0 <= self.start < states == len(self.backoff) == len(self.backoff_cost)
            and len(self.first) == states + 1
            and self.first[0] == 0
            and self.first[-1] == arcs == len(self.cost) == len(self.target)
            and (self.first[1:] >= self.first[:-1]).all()
            and all(self.words)
            and ((self.word >= 0) & (self.word < len(self.words))).all()
            and np.isin(np.flatnonzero(self.word[1:] < self.word[:-1]) + 1, self.first).all()
            and ((self.target >= 0) & (self.target < states)).all()
            and ((self.backoff >= -1) & (self.backoff < np.arange(states))).all()
            and np.isfinite(self.cost).all()
            and np.isfinite(self.backoff_cost).all()
            and (self.final > -np.inf).all()
        )
