"""The rules of a warping path."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from lipwise.errors import UsageError


class Move(NamedTuple):
    query: int  # frames that it advances in the query
    template: int  # and in the template
    weight: float = 1.0  # of the distance in the cell that it reaches
    passed: float = 0.0  # of the distance one query frame before that cell


class Steps(NamedTuple):
    moves: tuple[Move, ...]  # on a tie the earlier wins; one that stays in a row must come last
    counts_template: bool = False  # a path's weights add up to both lengths, not the query's alone


STEPS = {
    "symmetric": Steps((Move(1, 1, 2), Move(1, 0), Move(0, 1)), counts_template=True),
    # Bakis's moves, but never two stays running, so the pace is between a half and double.
    "itakura": Steps((Move(1, 1), Move(1, 2), Move(2, 1, 1, 1), Move(2, 2, 1, 1))),
    "bakis": Steps((Move(1, 1), Move(1, 0), Move(1, 2))),
}


@dataclass(frozen=True)
class Warping:
    steps: str = "symmetric"
    slopes: tuple[float, ...] | None = None  # a factor on each move's weights, in their order
    band: float = math.inf  # template frames by which a path may leave the diagonal
    beam: float = math.inf  # by how much a cell's total may exceed the best of its query frame
    most: int | None = None  # cells kept for each query frame, and any that tie with them
    normalise: bool = True  # divide the total by the length

    def __post_init__(self) -> None:
        if self.steps not in STEPS:
            raise UsageError(f"there are no steps named {self.steps!r}; try {', '.join(STEPS)}")
        count = len(STEPS[self.steps].moves)
        if self.slopes is not None and not (len(self.slopes) == count and min(self.slopes) > 0):
            raise UsageError(f"slopes is {self.slopes}; give {count} weights above 0")
        object.__setattr__(self, "slopes", self.slopes and tuple(self.slopes))  # to be hashable
        if not (self.band >= 0 and self.beam >= 0 and (self.most is None or self.most >= 1)):
            raise UsageError("band and beam cannot be negative, and most is at least 1")

    @property
    def moves(self) -> list[Move]:
        moves = STEPS[self.steps].moves
        return [
            move._replace(weight=move.weight * slope, passed=move.passed * slope)
            for move, slope in zip(moves, self.slopes or [1] * len(moves), strict=True)
        ]

    @property
    def prunes(self) -> bool:
        return self.beam < math.inf or self.most is not None
