"""From the units of a word to the states that its frames pass through."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

MAX_UNITS = 100  # in one word


class Tying(NamedTuple):
    """A tree for each part of each unit, whose leaves are states. Those roots come first."""

    asked: np.ndarray  # (nodes,): a row of `questions`, or -1 at a leaf
    side: np.ndarray  # (nodes,): 0 asks about the unit before, and 1 about the one after
    onward: np.ndarray  # (nodes,): the node for no, before the one for yes; or a leaf's state
    questions: np.ndarray  # (questions, units + 1) bool; the last column is the edge of the word

    @classmethod
    def fixed(cls, states: np.ndarray) -> "Tying":
        """Each part has this state, whatever its neighbours."""
        return cls(np.full(len(states), -1), np.zeros_like(states), states, np.zeros((0, 1), bool))

    def states(self, parts: np.ndarray, neighbours: np.ndarray) -> np.ndarray:
        """`neighbours` is (parts, 2)."""
        nodes = parts.copy()
        while len(open_ := np.flatnonzero(self.asked[nodes] >= 0)):
            at = nodes[open_]
            answers = self.questions[self.asked[at], neighbours[open_, self.side[at]]]
            nodes[open_] = self.onward[at] + answers
        return self.onward[nodes]


class Chains(NamedTuple):
    """The states of several pronunciations, end to end."""

    state: np.ndarray
    optional: np.ndarray  # it may take no frame; never two in a row, nor at an end
    owner: np.ndarray  # the pronunciation
    unit: np.ndarray  # the place of its unit, counted through all the pronunciations
    context: np.ndarray  # (states, 3): its part, and the units before and after


@dataclass(frozen=True)
class Topology:
    """The first `quiet` states are a pause. Every state may last several frames."""

    units: tuple[str, ...]
    sizes: np.ndarray  # (units,): the parts of each
    tying: Tying
    quiet: int
    moves: np.ndarray  # (states, 2): the log chances of staying and of leaving
    skips: bool = False  # every second part of a unit may be passed over

    @classmethod
    def hmm(cls, sizes: Mapping[str, int], quiet: int = 3, skips: bool = False) -> "Topology":
        counts = np.array(list(sizes.values()))
        moves = np.full((quiet + counts.sum(), 2), np.log(0.5))
        tying = Tying.fixed(np.arange(quiet, len(moves)))
        return cls(tuple(sizes), counts, tying, quiet, moves, skips)

    @classmethod
    def ctc(cls, units: Sequence[str]) -> "Topology":
        """A unit is a state and then the blank, which is also the pause (Graves et al., 2006)."""
        tying = Tying.fixed(np.outer(np.arange(len(units)) + 1, [1, 0]).ravel())
        return cls(
            tuple(units), np.full(len(units), 2), tying, 1, np.zeros((len(units) + 1, 2)), True
        )

    def __len__(self) -> int:
        return len(self.moves)

    @cached_property
    def numbers(self) -> dict[str, int]:
        return {unit: number for number, unit in enumerate(self.units)}

    def numbered(self, pronunciations: Sequence[Sequence[str]]) -> list[tuple[int, ...]]:
        """Those of them for which it has every unit."""
        known = self.numbers
        usable = (p for p in pronunciations if 0 < len(p) <= MAX_UNITS and known.keys() >= set(p))
        return [tuple(known[unit] for unit in each) for each in usable]

    def chains(self, units: np.ndarray, lengths: np.ndarray) -> Chains:
        """`units` holds pronunciations of these `lengths`, end to end."""
        owners = np.arange(len(lengths)).repeat(lengths)
        edge = np.diff(owners, prepend=-1, append=-1) != 0
        before = np.where(edge[:-1], len(self.units), np.roll(units, 1))
        after = np.where(edge[1:], len(self.units), np.roll(units, -1))
        sizes = self.sizes[units]
        unit = np.arange(len(units)).repeat(sizes)
        step = np.arange(len(unit)) - (sizes.cumsum() - sizes)[unit]
        parts = (self.sizes.cumsum() - self.sizes)[units[unit]] + step
        context = np.column_stack([parts, before[unit], after[unit]])
        state, owner = self.tying.states(parts, context[:, 1:]), owners[unit]
        odd = (step % 2 == 1) & self.skips
        # Two equal states in a row could not be told from one, so what parts them must stay.
        optional = odd & (np.roll(state, 1) != np.roll(state, -1))
        kept = ~(odd & (np.diff(owner, append=-1) != 0))
        return Chains(*(each[kept] for each in (state, optional, owner, unit, context)))

    def arrays(self) -> dict[str, np.ndarray]:
        own = {"sizes": self.sizes, "moves": self.moves, **self.tying._asdict()}
        return {f"topology-{name}": array for name, array in own.items()}

    @property
    def about(self) -> dict[str, object]:
        return {"units": list(self.units), "quiet": self.quiet, "skips": self.skips}

    @classmethod
    def of(cls, about: Mapping[str, object], arrays: Mapping[str, np.ndarray]) -> "Topology":
        """Raises `ValueError` or the like if the parts do not fit together."""
        sizes, moves = arrays["topology-sizes"].astype(int), arrays["topology-moves"].astype(float)
        tying = Tying(*(arrays[f"topology-{name}"] for name in Tying._fields))
        units, quiet = tuple(map(str, about["units"])), int(about["quiet"])  # type: ignore[call-overload]
        leaves, nodes = tying.asked < 0, np.arange(len(tying.asked))
        sound = (
            sizes.shape == (len(units),)
            and 0 < sizes.min() <= sizes.max() <= 10_000
            and 0 < quiet < len(moves) == moves.size / 2
            and (np.isfinite(moves) & (moves <= 0)).all()
            and all(x.shape == (len(nodes),) and x.dtype.kind == "i" for x in tying[:3])
            and len(nodes) >= sizes.sum()
            and ((tying.onward > nodes) & (tying.onward < len(nodes) - 1))[~leaves].all()
            and np.isin(tying.side, (0, 1)).all()
            and tying.asked.max() < len(tying.questions)
            and (leaves.all() or tying.questions.shape[1:] == (len(units) + 1,))
            and tying.questions.dtype == bool
            and np.isin(tying.onward[leaves], np.arange(len(moves))).all()
        )
        if not sound:
            raise ValueError("the topology is out of range")
        return cls(units, sizes, tying, quiet, moves, bool(about["skips"]))
