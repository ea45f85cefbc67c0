"""Words as strings of the units that an acoustic model knows."""

import re
import unicodedata
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import islice, product
from threading import Lock
from typing import Self

import numpy as np

from lipwise.errors import DamageError, UsageError
from lipwise.language.g2p import Guesser
from lipwise.language.lexicon import Lexicon, Phones
from lipwise.language.packing import pack, unpack
from lipwise.language.text import bare, fold, is_tag, tokens

UNITS = ("phones", "letters", "words")

_PREFIX = "lexicon-"
_COLUMNS = ("keys", "ways", "spellings")
_JOINT = re.compile("[-_/\u2010-\u2015]+")  # of a compound
_MOST_JOINED = 4  # pronunciations of one


class Pronouncer:
    """Safe to share between threads."""

    def __init__(self, units: str, lexicon: Lexicon | None = None) -> None:
        if units not in UNITS:
            raise UsageError(f"the units are {units!r}; choose from {', '.join(UNITS)}")
        if units == "phones" and lexicon is None:
            raise UsageError("phones need a lexicon; give one, or choose letters or words")
        self.units = str(units)
        self._given = lexicon or Lexicon({}, {})
        self._stored: dict[str, np.ndarray] = {}
        self._learnt: Guesser | None = None
        self._lock = Lock()
        self._guess = lru_cache(1 << 16)(lambda key: self._guesser().guess(key))

    def key(self, token: str) -> str:
        """A lexicon may spell a word with its punctuation, as in "mr." or "c++"."""
        whole = fold(token)
        return whole if self.knows(whole) else fold(bare(token))

    def keys(self, text: str) -> list[str]:
        return [self.key(token) for token in tokens(text)]

    def knows(self, key: str) -> bool:
        return key in (self._ways if self._stored else self._given.entries)

    def pronounce(self, key: str) -> tuple[Phones, ...]:
        """Each way of saying it; none if nothing can be made of it."""
        if self.units == "phones":
            # A quotation of several words leaves an apostrophe on its first and last.
            if listed := self._listed(key) or self._listed(key.strip("'")):
                return listed
            parts = [self._listed(part) for part in _JOINT.split(key)]
            if all(parts):
                return tuple(sum(each, ()) for each in islice(product(*parts), _MOST_JOINED))
            way = () if is_tag(key) else self._guess(key)
        elif self.units == "words" or is_tag(key):
            way = (key,) if key else ()
        else:
            signs = unicodedata.normalize("NFD", key)
            way = tuple(sign for sign in signs if unicodedata.category(sign)[0] in "LMN")
        return (way,) if way else ()

    @cached_property
    def lexicon(self) -> Lexicon:
        """Empty if there is none."""
        if not self._stored:
            return self._given
        with _interpreting():
            spelt = zip(self._ways, unpack(self._stored["spellings"]), strict=True)
            spellings = {key: spelling or key for key, spelling in spelt}
        return Lexicon({key: self._listed(key) for key in self._ways}, spellings)

    def arrays(self) -> dict[str, np.ndarray]:
        """For a model file. With phones, this learns the letter-to-sound model if need be."""
        arrays = dict(self._stored)
        if not arrays:
            entries, spellings = self._given.entries, self._given.spellings
            arrays["keys"] = pack(entries)
            arrays["ways"] = pack("\t".join(map(" ".join, ways)) for ways in entries.values())
            arrays["spellings"] = pack("" if spellings[k] == k else spellings[k] for k in entries)
            arrays |= self._guesser().arrays() if self.units == "phones" else {}
        arrays["check"] = np.array([_checksum(arrays)], np.uint32)
        return {_PREFIX + name: array for name, array in arrays.items()}

    @classmethod
    def of(cls, units: str, arrays: Mapping[str, np.ndarray]) -> Self:
        """Raises ValueError if they are damaged. Nothing is unpacked until it is needed."""
        own = {n.removeprefix(_PREFIX): a for n, a in arrays.items() if n.startswith(_PREFIX)}
        check = own.pop("check", np.zeros(0))
        needed = {*_COLUMNS, "graphones"} if units == "phones" else {*_COLUMNS}
        if units not in UNITS or needed - own.keys() or check.tolist() != [_checksum(own)]:
            raise ValueError("the lexicon's arrays are damaged")
        pronouncer = cls(units, Lexicon({}, {}))
        pronouncer._stored = own
        return pronouncer

    @cached_property
    def _ways(self) -> dict[str, str]:
        """Splitting all of CMUdict's pronunciations would take longer than reading a clip."""
        with _interpreting():
            keys, ways = unpack(self._stored["keys"]), unpack(self._stored["ways"])
            return dict(zip(keys, ways, strict=True))

    def _listed(self, key: str) -> tuple[Phones, ...]:
        if not self._stored:
            return self._given.entries.get(key, ())
        return tuple(filter(None, (tuple(w.split()) for w in self._ways.get(key, "").split("\t"))))

    def _guesser(self) -> Guesser:
        with self._lock:
            if self._learnt is None and self._stored:
                with _interpreting():
                    self._learnt = Guesser.of(self._stored)
            self._learnt = self._learnt or Guesser.learn(self._given)
            return self._learnt


def _checksum(arrays: Mapping[str, np.ndarray]) -> int:
    total = 0
    for name, array in sorted(arrays.items()):
        total = zlib.crc32(f"{name}{array.dtype}{array.shape}".encode() + array.tobytes(), total)
    return total


@contextmanager
def _interpreting() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError) as error:
        raise DamageError(
            "the model's lexicon is damaged; get a fresh copy of the model or make it again"
        ) from error
