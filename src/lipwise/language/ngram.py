"""N-gram models of words: training, perplexity, and the form that the decoder takes."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from lipwise.errors import DataError, UsageError
from lipwise.language.automaton import Automaton
from lipwise.language.smoothing import kneser_ney
from lipwise.language.text import fold
from lipwise.language.tree import END, START, Tree

MAX_ORDER = 12
MARKS = ("<s>", "</s>", "<unk>")  # the first words of every model
UNKNOWN = 2


@dataclass(frozen=True)
class Perplexity:
    perplexity: float  # for each known word and each sentence's end
    sentences: int
    words: int
    unknown: int  # of those words; they are left out of the perplexity


@dataclass(frozen=True)
class Ngram:
    symbols: tuple[str, ...]  # MARKS, and then the words
    tree: Tree

    @property
    def words(self) -> tuple[str, ...]:
        return self.symbols[len(MARKS) :]

    @property
    def counts(self) -> tuple[int, ...]:
        """How many n-grams it has of each order."""
        return tuple(level.stop - level.start for level in self.tree.levels)

    @property
    def order(self) -> int:
        return len(self.counts)

    def perplexity(self, sentences: Iterable[Sequence[str]]) -> Perplexity:
        """A word that is not spelt just so is taken for the likeliest that folds as it does."""
        rising = np.argsort(-self.tree.cost[self.tree.levels[0]], kind="stable").tolist()
        folded = {fold(self.symbols[n]): n for n in rising}
        exact = {word: n for n, word in enumerate(self.symbols)}
        numbers = []
        for sentence in sentences:
            found = (exact.get(word) or folded.get(fold(word), UNKNOWN) for word in sentence)
            numbers += [START, *(n for n in found if n > END), END]
        if not numbers:
            raise DataError("there are no sentences to measure; give at least one")
        text = np.array(numbers)
        costs, nodes = np.zeros(len(text)), np.zeros(len(text), np.int64)
        for _ in range(self.order):  # each round sees one word further back
            costs, nodes = self.tree.step(np.where(text == START, 0, np.roll(nodes, 1)), text)
        mean = costs[(text != START) & (text != UNKNOWN)].mean()
        count, unknown = numbers.count(START), numbers.count(UNKNOWN)
        return Perplexity(math.exp(min(mean, 700)), count, len(text) - 2 * count, unknown)

    def automaton(self) -> Automaton:
        """State 0 has the unigrams. An n-gram that changes no later cost gets no state."""
        tree = self.tree
        parent, symbol = ((f(tree.key, tree.size)).astype("i4") for f in (np.floor_divide, np.mod))
        live = symbol >= len(MARKS)  # whether a sentence of known words can reach it
        live[[0, 1 + START]] = True
        for level in tree.levels[1:]:
            live[level] &= live[parent[level]]
        is_state = tree.backoff != 0
        is_state[parent[1:]] = True
        is_state &= live
        state = np.cumsum(is_state, dtype=np.int32) - 1
        for level in tree.levels:
            state[level] = np.where(is_state[level], state[level], state[tree.link[level]])
        live[[0, 1 + START]] = False
        nodes = np.flatnonzero(is_state)
        backoff = state[tree.link[nodes]]
        backoff[0] = -1
        leaving = np.bincount(state[parent[live]], minlength=len(nodes))
        return Automaton(
            words=self.words,
            start=int(state[1 + START]),
            first=np.r_[0, np.cumsum(leaving)].astype(np.int32),
            word=symbol[live] - len(MARKS),
            cost=tree.cost[live],
            target=state[live],
            backoff=backoff,
            backoff_cost=tree.backoff[nodes],
            final=tree.step(nodes, np.full(len(nodes), END))[0].astype(np.float32),
        )


def train_ngram(
    sentences: Iterable[Sequence[str]], order: int = 3, vocabulary: Iterable[str] = ()
) -> Ngram:
    """The words are taken as given, and `vocabulary` adds some with no count.

    The vocabulary is closed: <unk> gets a probability only if the sentences have it.
    """
    if not 1 <= order <= MAX_ORDER:
        raise UsageError(f"the order is {order}; choose one from 1 to {MAX_ORDER}")
    index = {mark: n for n, mark in enumerate(MARKS)}
    index |= {mark.upper(): n for mark, n in index.items()}
    symbols = list(MARKS)

    def number(word: str) -> int:
        if word not in index:
            index[word] = len(symbols)
            symbols.append(word)
        return index[word]

    numbers = []
    for sentence in sentences:
        if words := [n for n in map(number, sentence) if n > END]:
            numbers += [START, *words, END]
    for word in sorted(vocabulary):  # a set must give the same model in every run
        number(word)
    if len(symbols) == len(MARKS):
        raise DataError("there are no words to learn a language from; give at least one sentence")
    possible = np.ones(len(symbols), bool)
    possible[[START, UNKNOWN]] = False
    return Ngram(tuple(symbols), kneser_ney(np.array(numbers, np.int64), possible, order))
