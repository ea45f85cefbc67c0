"""The plain way through an automaton, by which languages and the decoder are checked."""

import math

import numpy as np

from lipwise.language.text import fold


def sentence_cost(automaton, words):
    """Of the cheapest way through, its end included; inf if there is none.

    A word that is not spelt just so matches in any letter case.
    """
    costs = {automaton.start: 0.0}
    for word in words:
        numbers = (
            [automaton.words.index(word)]
            if word in automaton.words
            else [n for n, own in enumerate(automaton.words) if fold(own) == fold(word)]
        )
        reached = {}
        for state, so_far in costs.items():
            for target, cost in (arc for n in numbers for arc in _arcs(automaton, state, n)):
                reached[target] = min(so_far + cost, reached.get(target, math.inf))
        costs = reached
    return min((cost + float(automaton.final[s]) for s, cost in costs.items()), default=math.inf)


def _arcs(automaton, state, word):
    paid = 0.0
    while state >= 0:
        low, high = automaton.first[state : state + 2]
        if len(arcs := low + np.flatnonzero(automaton.word[low:high] == word)):
            return [(int(automaton.target[arc]), paid + float(automaton.cost[arc])) for arc in arcs]
        paid, state = paid + float(automaton.backoff_cost[state]), int(automaton.backoff[state])
    return []
