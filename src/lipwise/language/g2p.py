"""Letters to sounds: an n-gram over graphones, each a letter with the phones that it stands for.

This is the joint-sequence model of Bisani and Ney (2008), trained on fixed alignments. It reads
words backwards, since an ending tells more about the vowels before it than they do about it.
"""

import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from lipwise.language.graphones import align
from lipwise.language.lexicon import MAX_PHONES, Lexicon, Phones
from lipwise.language.packing import pack, unpack
from lipwise.language.smoothing import kneser_ney
from lipwise.language.text import is_tag
from lipwise.language.tree import END, START, Tree

MAX_LETTERS = 100  # of a word that is guessed
MAX_ENTRIES = 150_000  # to learn from; a larger lexicon is sampled

_ORDER = 6
_MOST = 450_000  # n-grams
_BEAM = 12
_LONGEST = 30  # letters of an entry that is learnt from; longer ones would underflow


@dataclass(frozen=True)
class Guesser:
    graphones: tuple[str, ...]  # after the two marks: a letter, then phones with spaces between
    tree: Tree

    @classmethod
    def learn(cls, lexicon: Lexicon) -> Self:
        entries = [
            (spelt, phones[::-1])
            for word, ways in lexicon.entries.items()
            if not (is_tag(word) or " " in word) and 0 < len(spelt := _letters(word)) <= _LONGEST
            for phones in ways
        ]
        entries = entries[:: 1 + len(entries) // MAX_ENTRIES]
        letters = sorted(set("".join(spelt for spelt, _ in entries)))
        phones = ["", *sorted({phone for _, said in entries for phone in said})]
        rows, ends = np.zeros((0, 1), np.int64), np.zeros(0, np.int64)
        if entries and len(phones) <= MAX_PHONES + 1:
            letter, phone = (
                {x: n for n, x in enumerate(xs)}.__getitem__ for xs in (letters, phones)
            )
            pairs = [(tuple(map(letter, a)), tuple(map(phone, b))) for a, b in entries]
            rows, ends = align(pairs, len(phones))
        codes = rows @ len(phones) ** np.arange(rows.shape[1])[::-1]
        _, first, text = np.unique(codes, return_index=True, return_inverse=True)
        names = [letters[row[0]] + " ".join(phones[n] for n in row[1:] if n) for row in rows[first]]
        marked = np.insert(text + 2, np.repeat(ends, 2), np.tile([END, START], len(ends)))
        possible = np.arange(len(names) + 2) != START
        tree = kneser_ney(np.roll(marked, 1), possible, _ORDER, _MOST)
        # As it will be stored, so that a saved model guesses as a fresh one does.
        for costs in (tree.cost, tree.backoff):
            costs[:] = costs.astype(np.float16)
        return cls(tuple(names), tree)

    def guess(self, word: str) -> Phones:
        """Letters that the lexicon lacks are silent. Empty if they are half the word or more."""
        spelt = _letters(word)
        known = [letter for letter in spelt if letter in self._choices]
        if len(spelt) > MAX_LETTERS or 2 * sum(map(str.isalnum, known)) <= sum(
            map(str.isalnum, spelt)
        ):
            return ()
        costs, nodes, paths = np.zeros(1), np.array([1 + START]), np.zeros((1, 0), np.int64)
        for letter in known:
            choices = self._choices[letter]
            origin, choice = np.divmod(np.arange(len(nodes) * len(choices)), len(choices))
            added, nodes = self.tree.step(nodes[origin], choices[choice])
            costs = costs[origin] + added
            rising = np.argsort(costs, kind="stable")
            keep = rising[np.sort(np.unique(nodes[rising], return_index=True)[1])[:_BEAM]]
            costs, nodes = costs[keep], nodes[keep]
            paths = np.column_stack([paths[origin[keep]], choices[choice[keep]]])
        costs += self.tree.step(nodes, np.full(len(nodes), END))[0]
        for path in paths[np.argsort(costs, kind="stable")]:
            if phones := [p for symbol in path for p in self.graphones[symbol - 2][1:].split()]:
                return tuple(phones[::-1])
        return ()

    def arrays(self) -> dict[str, np.ndarray]:
        tree = self.tree
        parent, symbol = np.divmod(tree.key[1:], tree.size)
        narrow = np.min_scalar_type(tree.size)
        return {
            "graphones": pack(self.graphones),
            "children": np.bincount(parent).astype(narrow),
            "symbol": symbol.astype(narrow),
            "cost": tree.cost.astype(np.float16),
            "backoff": tree.backoff[: tree.ends[-2]].astype(np.float16),
        }

    @classmethod
    def of(cls, arrays: Mapping[str, np.ndarray]) -> Self:
        """Raises ValueError or the like if they are damaged."""
        graphones = tuple(unpack(arrays["graphones"]))
        size, nodes = len(graphones) + 2, len(arrays["cost"])
        children, symbol = (arrays[name].astype(np.int64) for name in ("children", "symbol"))
        cost, backoff = arrays["cost"].astype(np.float32), np.zeros(nodes, np.float32)
        backoff[: len(arrays["backoff"])] = arrays["backoff"]
        if not (all(graphones) and children[0] == size and children.sum() == nodes - 1):
            raise ValueError("the letter-to-sound model has the wrong size")
        parent, ends = np.repeat(np.arange(len(children)), children), [1]
        while ends[-1] < nodes and len(ends) <= _ORDER:
            ends.append(1 + int(np.searchsorted(parent, ends[-1])))
        key = np.r_[-1, parent * size + symbol]
        sound = ends[-1] == nodes and (np.diff(key) > 0).all() and (symbol // size == 0).all()
        if not (sound and cost.ndim == 1 and np.isfinite(cost + backoff).all()):
            raise ValueError("the letter-to-sound model is no tree")
        return cls(graphones, Tree.linked(ends, key, cost, backoff))

    @cached_property
    def _choices(self) -> dict[str, np.ndarray]:
        found: dict[str, list[int]] = {}
        for symbol, graphone in enumerate(self.graphones, 2):
            found.setdefault(graphone[0], []).append(symbol)
        return {letter: np.array(symbols) for letter, symbols in found.items()}


def _letters(word: str) -> str:
    return unicodedata.normalize("NFD", word)[::-1]
