"""Training HMM-GMMs from transcripts alone.

Forward-backward passes from a flat start find the units; Viterbi passes then refine them, while the
frames are projected, the units learn their contexts and the mixtures grow.
"""

from collections.abc import Iterator, Sequence
from copy import copy
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from lipwise.kernels.trellis import forward_backward, viterbi
from lipwise.recognizers.sentences.mixtures import Mixtures, powers
from lipwise.recognizers.sentences.observations import (
    STILL_COST,
    decorrelation,
    discriminants,
    projected,
)
from lipwise.recognizers.sentences.topology import Topology
from lipwise.recognizers.sentences.transcript import Scribe, Sounds
from lipwise.recognizers.sentences.tying import tied

_SOFT_PASSES = (STILL_COST,) * 6 + (STILL_COST / 3,) * 2
_FLAT_FRAMES = 120_000  # that those passes use, at most
_BEAM = 250.0  # nats
_FLOOR, _PRIOR = 0.1, 10.0  # see `Mixtures.updated`
_FRAMES_PER_COMPONENT = 100
_FRAMES_PER_STATE = 150  # at the least, for a context to have its own
_MOST_STATES = 2000
_MOST_CONTEXTS = 200  # units, beyond which they are too many to ask about
_PIECE = 1 << 15  # frames


class Density(NamedTuple):
    """How one stream's frames depend on the state."""

    projection: np.ndarray
    mixtures: Mixtures

    def scores(self, values: np.ndarray, states: np.ndarray | slice = slice(None)) -> np.ndarray:
        return self.mixtures.scores(powers(projected(values, self.projection)), states)


class Trainer:
    """Holds the model so far, and the likeliest node of its script for every frame."""

    def __init__(
        self,
        topology: Topology,
        transcripts: Sequence[Sequence[Sounds]],
        frames: Sequence[np.ndarray],
        projection: np.ndarray,
    ) -> None:
        self._transcripts, self._frames, self._projection = transcripts, frames, projection
        self._adopt(topology)
        self._paths: list[np.ndarray] = []

    @property
    def density(self) -> Density:
        return Density(self._projection.astype(np.float32), self._mixtures)

    def steps(
        self, quiet: Sequence[np.ndarray], contexts: bool, components: int
    ) -> Iterator[tuple[float, bool]]:
        """Train. After each step, yields the share that is done, and whether it could stop there.

        `quiet` marks the frames that are likely to be pauses.
        """
        stages = chain(self._flat_start(quiet), self._refine(contexts, components))
        for step, _ in enumerate(stages, 1):
            yield step / (len(_SOFT_PASSES) + 9), bool(self._paths)

    def _flat_start(self, quiet: Sequence[np.ndarray]) -> Iterator[None]:
        every = -(-sum(map(len, self._frames)) // _FLAT_FRAMES)
        seen: set[int] = set()
        some = []
        for index, script in enumerate(self._scripts):
            if index % every == 0 or not seen.issuperset(script.state.tolist()):
                seen.update(script.state.tolist())
                some.append(index)
        values = [projected(self._frames[k], self._projection) for k in some]
        together, still = np.concatenate(values), np.concatenate([quiet[k] for k in some])
        self._mixtures = Mixtures.flat(together, len(self.topology))
        pause = np.arange(len(self.topology)) < self.topology.quiet
        sums = np.where(pause[:, None], *(powers(together[x]).sum(0) for x in (still, ~still)))
        self._mixtures = self._mixtures.updated(sums[None], _FLOOR, _PRIOR)
        for cost in _SOFT_PASSES:
            self._soft_pass(some, values, [quiet[k] * np.float32(cost) for k in some])
            yield
        self._align()
        for components in (2, 4):
            self._refit(components)
            self._align()
            yield

    def _refine(self, contexts: bool, components: int) -> Iterator[None]:
        self._discriminate()
        self._align()
        yield
        if contexts and len(self.topology.units) <= _MOST_CONTEXTS:
            self._tie()
            yield
        for wanted in np.geomspace(2, components, 5).round().astype(int):
            self._refit(wanted)
            self._align()
            yield
        self._refit(components)

    def another(
        self, frames: Sequence[np.ndarray], projection: np.ndarray, components: int
    ) -> Density:
        """The density of another stream of the same recordings, for the same states."""
        other = copy(self)
        other._frames, other._projection = frames, projection
        other._discriminate()
        for wanted in np.geomspace(2, components, 4).round().astype(int):
            other._refit(wanted)
        return other.density

    def states(self) -> list[np.ndarray]:
        """Of each frame of each recording."""
        return [s.state[path] for s, path in zip(self._scripts, self._paths, strict=True)]

    def _soft_pass(
        self, some: list[int], values: list[np.ndarray], costs: list[np.ndarray]
    ) -> None:
        """One round of Baum-Welch. Each frame has a cost for being taken as part of a word."""
        sums, moves = self._mixtures.no_statistics(), np.zeros((len(self.topology), 2))
        for index, frames, cost in zip(some, values, costs, strict=True):
            script = self._scripts[index]
            (used, trellis), given = script.narrowed(self.topology.moves), powers(frames)
            scores = self._mixtures.scores(given, used)
            scores[:, : self.topology.quiet] += cost[:, None]
            held = forward_backward(scores, trellis)
            sums[:, used] += self._mixtures.statistics(given, used, held.columns)
            leaves = (trellis.target != script.source).astype(int)
            np.add.at(moves, (script.state[script.source], leaves), held.arcs)
        self._mixtures = self._mixtures.updated(sums, _FLOOR, _PRIOR)
        self._count_moves(moves)

    def _adopt(self, topology: Topology) -> None:
        scribe = Scribe(topology)
        self.topology, self._scripts = topology, [scribe.script(t) for t in self._transcripts]

    def _count_moves(self, counts: np.ndarray) -> None:
        chances = (counts + 1) / (counts + 1).sum(1, keepdims=True)
        self.topology = replace(self.topology, moves=np.log(chances))

    def _align(self) -> None:
        density, moves, self._paths = self.density, np.zeros((len(self.topology), 2)), []
        for script, frames in zip(self._scripts, self._frames, strict=True):
            used, trellis = script.narrowed(self.topology.moves)
            _, path = viterbi(density.scores(frames, used), trellis, _BEAM)
            np.add.at(moves, (script.state[path[:-1]], (np.diff(path) != 0).astype(int)), 1)
            self._paths.append(path)
        self._count_moves(moves)

    def _by(self, labels: np.ndarray, count: int) -> list[np.ndarray]:
        """The projected frames that bear each label."""
        together = np.concatenate([projected(each, self._projection) for each in self._frames])
        order = np.argsort(labels, kind="stable")
        return np.split(together[order], np.searchsorted(labels[order], np.arange(1, count)))

    def _refit(self, components: int, afresh: bool = False) -> None:
        """Grow the mixtures and fit them, each to the frames that its state holds."""
        groups = self._by(np.concatenate(self.states()), len(self.topology))
        if afresh:
            self._mixtures = Mixtures.flat(np.concatenate(groups), len(groups))
        counts = np.array([len(group) for group in groups])
        self._mixtures = self._mixtures.split((counts // _FRAMES_PER_COMPONENT).clip(1, components))
        for _ in range(1 if afresh else 3):
            sums = self._mixtures.no_statistics()
            for state, group in enumerate(groups):
                for start in range(0, len(group), _PIECE):
                    given = powers(group[start : start + _PIECE])
                    own = self._mixtures.statistics(given, np.array([state]), given[:, -1:])
                    sums[:, state] += own[:, 0]
            self._mixtures = self._mixtures.updated(sums, _FLOOR, _PRIOR)

    def _discriminate(self) -> None:
        states = self.states()
        self._projection = discriminants(self._frames, states, len(self._projection))
        groups = [g for g in self._by(np.concatenate(states), len(self.topology)) if len(g)]
        counts, unit = np.array(list(map(len, groups))), np.eye(self._projection.shape[1])
        centred = (group - group.mean(0) for group in groups)
        scatters = [(x.T @ x + len(unit) * unit) / (len(x) + len(unit)) for x in centred]
        self._projection = self._projection @ decorrelation(np.array(scatters), counts)
        self._refit(1, afresh=True)
        self._refit(2)

    def _tie(self) -> None:
        """The scripts keep their nodes, so the paths stay good."""
        pairs = zip(self._scripts, self._paths, strict=True)
        seen = np.concatenate([script.context[path] for script, path in pairs]) + 1
        shape = seen.max(0) + 1
        codes, labels = np.unique(np.ravel_multi_index(seen.T, shape), return_inverse=True)
        contexts = np.column_stack(np.unravel_index(codes, shape)) - 1
        sums = np.array([powers(g).sum(0, dtype=float) for g in self._by(labels, len(codes))])
        spoken = contexts[:, 0] >= 0
        self._adopt(
            tied(self.topology, contexts[spoken], sums[spoken], _MOST_STATES, _FRAMES_PER_STATE)
        )
        self._refit(1, afresh=True)
