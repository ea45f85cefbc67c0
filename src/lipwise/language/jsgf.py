"""JSGF grammars as automata."""

import heapq
import math
from collections import defaultdict
from pathlib import Path

import numpy as np

from lipwise.errors import DataError
from lipwise.language.automaton import Automaton
from lipwise.language.rules import Part, parse
from lipwise.textfiles import text_of

MAX_BYTES = 4 << 20
MAX_DEPTH = 200  # of rules, brackets and repeats within one another
MAX_STEPS = 1_000_000  # parts expanded, and arcs made or copied

_END = 0  # the state in which a sentence is whole
_EITHER = math.log(2)  # the cost of going round again, and of stopping

_Arcs = dict[tuple[str, int], float]  # the cost of each word and target


def read_grammar(path: Path) -> Automaton:
    """Any public rule may be said. Tags are ignored."""
    rules, public = parse(text_of(path, MAX_BYTES), path)
    network = _Network(rules, path)
    start = network.state()
    network.add(public, start, _END, 0, 0)
    states = _live(network.without_skips(start))
    if start not in states or not states[start][0]:
        raise DataError(
            f"{path}, line {public.line}: no sentence of words fits a public rule; look for "
            "<VOID>, or a rule that never ends"
        )
    return _automaton(states, start)


class _Network:
    """The rules written out, with skips: arcs that read no word."""

    def __init__(self, rules: dict[str, Part], path: Path) -> None:
        self._rules, self._path = rules, path
        self._arcs: dict[int, list[tuple[str, int, float]]] = defaultdict(list)
        self._skips: dict[int, list[tuple[int, float]]] = defaultdict(list)
        self._entries: dict[tuple[str, int], int] = {}  # of a rule that leads to a state
        self._open: set[str] = set()
        self._last, self._steps = _END, 0

    def state(self) -> int:
        self._last += 1
        return self._last

    def add(self, part: Part, source: int, target: int, cost: float, depth: int) -> None:
        """No arc is made into `source` or out of `target`, so alternatives can share both."""
        self._spend(1)
        if (depth := depth + 1) > MAX_DEPTH:
            raise self._fault(part, f"rules and brackets nest over {MAX_DEPTH} deep; flatten them")
        if part.kind == "word":
            self._spend(1)
            self._arcs[source].append((part.text, target, cost))
        elif part.kind == "rule":
            self._skips[source].append((self._entry(part, target, depth), cost))
        elif part.kind == "choice":
            total = sum(part.weights)
            for each, weight in zip(part.parts, part.weights, strict=True):
                if weight:
                    self.add(each, source, target, cost + math.log(total) - math.log(weight), depth)
        elif part.kind == "sequence":
            parts = [each for each in part.parts if (each.kind, each.text) != ("rule", "NULL")]
            for each in reversed(parts[1:]):
                self.add(each, middle := self.state(), target, 0, depth)
                target = middle
            if parts:
                self.add(parts[0], source, target, cost, depth)
            else:
                self._skips[source].append((target, cost))
        else:
            after, before = self.state(), self.state()
            self.add(part.parts[0], before, after, 0, depth)
            self._skips[after] += [(before, _EITHER), (target, _EITHER)]
            self._skips[source].append((after if part.kind == "*" else before, cost))

    def _entry(self, use: Part, target: int, depth: int) -> int:
        """A rule that ends with itself is met again with the same target, which closes a loop."""
        if (use.text, target) not in self._entries:
            if use.text in self._open:
                raise self._fault(
                    use,
                    f"<{use.text}> is used within itself, and not at its end; move it to the end, "
                    "or repeat with * or +",
                )
            self._entries[use.text, target] = entry = self.state()
            self._open.add(use.text)
            self.add(self._rules[use.text], entry, target, 0, depth)
            self._open.remove(use.text)
        return self._entries[use.text, target]

    def without_skips(self, start: int) -> dict[int, tuple[_Arcs, float]]:
        """The arcs and final cost of each state that words lead to."""
        states: dict[int, tuple[_Arcs, float]] = {}
        todo = {start}
        while todo:
            state, near = todo.pop(), dict[int, float]()
            heap, arcs = [(0.0, state)], _Arcs()
            while heap:
                paid, at = heapq.heappop(heap)
                if at in near:
                    continue
                near[at] = paid
                self._spend(len(self._arcs[at]) + len(self._skips[at]))
                for target, cost in self._skips[at]:
                    heapq.heappush(heap, (paid + cost, target))
                for word, target, cost in self._arcs[at]:
                    arcs[word, target] = min(paid + cost, arcs.get((word, target), math.inf))
            states[state] = arcs, near.get(_END, math.inf)
            todo.update(target for _, target in arcs if target not in states)
        return states

    def _spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > MAX_STEPS:
            raise DataError(
                f"{self._path}: takes over {MAX_STEPS:,} steps to write out; use its large rules "
                "in fewer places, or use an n-gram"
            )

    def _fault(self, part: Part, cause: str) -> DataError:
        return DataError(f"{self._path}, line {part.line}: {cause}")


def _live(states: dict[int, tuple[_Arcs, float]]) -> dict[int, tuple[_Arcs, float]]:
    """Those from which a sentence can end."""
    sources = defaultdict(set)
    for state, (arcs, _) in states.items():
        for _, target in arcs:
            sources[target].add(state)
    todo = {state for state, (_, final) in states.items() if final < math.inf}
    live = set()
    while todo:
        live.add(state := todo.pop())
        todo |= sources[state] - live
    return {
        state: ({arc: cost for arc, cost in arcs.items() if arc[1] in live}, final)
        for state, (arcs, final) in states.items()
        if state in live
    }


def _automaton(states: dict[int, tuple[_Arcs, float]], start: int) -> Automaton:
    # Sequences were built from their ends, so one pass merges the endings that they share.
    same: dict[int, int] = {}
    seen: dict[object, int] = {}
    for state, (arcs, final) in sorted(states.items()):
        shape = frozenset((word, same.get(to, to), cost) for (word, to), cost in arcs.items())
        same[state] = seen.setdefault((shape, final), state)
    number = {state: n for n, state in enumerate(seen.values())}
    words = {w: n for n, w in enumerate(sorted({w for s in number for w, _ in states[s][0]}))}
    rows = [
        sorted({(words[w], number[same[to]], cost) for (w, to), cost in states[state][0].items()})
        for state in number
    ]
    word, target, cost = zip(*(arc for row in rows for arc in row), strict=True)
    return Automaton(
        words=tuple(words),
        start=number[same[start]],
        first=np.cumsum([0, *map(len, rows)], dtype=np.int32),
        word=np.array(word, np.int32),
        cost=np.array(cost, np.float32),
        target=np.array(target, np.int32),
        backoff=np.full(len(rows), -1, np.int32),
        backoff_cost=np.zeros(len(rows), np.float32),
        final=np.array([states[state][1] for state in number], np.float32),
    )
