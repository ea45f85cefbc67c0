"""The syntax of JSGF 1.0: text to rules."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from lipwise.errors import DataError
from lipwise.language.text import tokens
from lipwise.textfiles import composed

MAX_NESTING = 50  # of brackets

_TOKEN = re.compile(
    r"""(?P<skip>\s+|//[^\n]*|/\*.*?\*/|\{(?:[^}\\]|\\.)*+\})  # the last is a tag
    |(?P<rule><[^<>\s]+>)
    |(?P<quoted>"(?:[^"\\\n]|\\.)*+")
    |(?P<weight>/[^/*\n]+/)
    |(?P<mark>[;=|*+()\[\]])
    |(?P<word>[^\s;=|*+()\[\]<>{}/"]+)
    |(?P<stray>.)""",
    re.VERBOSE | re.DOTALL,
)
_CLOSERS = {"(": ")", "[": "]"}


class Part(NamedTuple):
    kind: str  # word, rule, sequence, choice, * or +
    line: int
    text: str = ""  # of a word, or a rule's name
    parts: tuple["Part", ...] = ()
    weights: tuple[float, ...] = ()  # of a choice's parts


class _Token(NamedTuple):
    kind: str  # a group of _TOKEN, the mark itself, or "end"
    text: str
    line: int


NULL, VOID = Part("sequence", 0), Part("choice", 0)


def parse(text: str, path: Path) -> tuple[dict[str, Part], Part]:
    """The rules by name, and a choice among the public ones."""
    return _Parser(composed(text), path).grammar()


def _tokens(text: str) -> Iterator[_Token]:
    line = last = 1
    for match in _TOKEN.finditer(text):
        if match.lastgroup != "skip":
            kind, last = match[0] if match.lastgroup == "mark" else str(match.lastgroup), line
            yield _Token(kind, match[0], line)
        line += match[0].count("\n")
    yield _Token("end", "", last)


class _Parser:
    def __init__(self, text: str, path: Path) -> None:
        self._path, self._tokens = path, _tokens(text)
        self._next = next(self._tokens)
        self._name = ""
        self._uses: list[Part] = []

    def grammar(self) -> tuple[dict[str, Part], Part]:
        rules, public = {"NULL": NULL, "VOID": VOID}, []
        if self._next.text.upper() == "#JSGF":
            self._take()
            while self._next.kind == "word" and self._next.text != "grammar":
                self._take()
            self._expect(";", "the ; that ends the header")
        if self._accept("grammar"):
            self._name = self._expect("word", "the grammar's name").text
            self._expect(";", "a ; after the grammar's name")
        while self._next.kind != "end":
            if self._next.text == "import":
                raise self._fault("imports are not read; copy the rules into this file")
            is_public = self._accept("public")
            token = self._expect("rule", "a rule, such as public <answer> = yes | no;")
            if (name := token.text[1:-1]) in rules:
                raise self._fault(f"{token.text} is already defined; rename it", token.line)
            self._expect("=", f"an = after {token.text}")
            rules[name] = self._choice(0)
            self._expect(";", f"the ; that ends {token.text}, from line {token.line}")
            public += [Part("rule", token.line, name)] * is_public
        for use in self._uses:
            if use.text not in rules:
                cause = f"<{use.text[:80]}> is not defined; define it here or mend its spelling"
                raise self._fault(cause, use.line)
        if not public:
            raise DataError(f"{self._path}: has no public rule; write public before the main one")
        return rules, Part("choice", public[0].line, "", tuple(public), (1.0,) * len(public))

    def _choice(self, depth: int) -> Part:
        if depth > MAX_NESTING:
            raise self._fault(f"brackets nest more than {MAX_NESTING} deep; flatten them")
        line, parts = self._next.line, list[Part]()
        weights = []
        while not parts or self._accept("|"):
            if self._next.kind == "weight":
                weights.append(self._weight())
            parts.append(self._sequence(depth))
        if weights and (len(weights) < len(parts) or not any(weights)):
            raise self._fault("weigh every alternative or none, and one at least above 0", line)
        if len(parts) == 1:
            return parts[0]
        return Part("choice", line, "", tuple(parts), tuple(weights or [1.0] * len(parts)))

    def _weight(self) -> float:
        token = self._take()
        try:
            weight = float(token.text[1:-1].strip().rstrip("fFdD"))  # as Java writes numbers
        except ValueError:
            weight = math.nan
        if not 0 <= weight < 1e100:
            cause = f"{token.text[:40]} is no weight; write a number from 0 up, such as /2.5/"
            raise self._fault(cause, token.line)
        return weight

    def _sequence(self, depth: int) -> Part:
        parts = [self._item(depth)]
        while self._next.kind in ("word", "quoted", "rule", *_CLOSERS):
            parts.append(self._item(depth))
        return parts[0] if len(parts) == 1 else Part("sequence", parts[0].line, "", tuple(parts))

    def _item(self, depth: int) -> Part:
        kind, text, line = self._next
        if kind in _CLOSERS:
            self._take()
            part = self._choice(depth + 1)
            self._expect(_CLOSERS[kind], f"the {_CLOSERS[kind]} that closes line {line}'s {kind}")
            if kind == "[":
                part = Part("choice", line, "", (part, NULL), (1.0, 1.0))
        elif kind == "rule":
            owner, _, name = self._take().text[1:-1].rpartition(".")
            is_own = owner in ("", self._name, self._name.rpartition(".")[2])
            part = Part("rule", line, name if is_own else text[1:-1])
            self._uses.append(part)
        else:
            self._expect("quoted" if kind == "quoted" else "word", "a word, a rule or a bracket")
            text = re.sub(r"\\(.)", r"\1", text[1:-1]) if kind == "quoted" else text
            words = tuple(Part("word", line, word) for word in tokens(text))
            part = words[0] if len(words) == 1 else Part("sequence", line, "", words)
        while self._next.kind in ("*", "+"):
            if (depth := depth + 1) > 2 * MAX_NESTING:
                raise self._fault("has too many * or + in a row; write one")
            part = Part(self._take().kind, line, "", (part,))
        return part

    def _take(self) -> _Token:
        token, self._next = self._next, next(self._tokens, self._next)
        return token

    def _accept(self, text: str) -> bool:
        return self._next.text == text and bool(self._take())

    def _expect(self, kind: str, wanted: str) -> _Token:
        if self._next.kind == kind:
            return self._take()
        found = repr(self._next.text[:40]) if self._next.text else "the end"
        if self._next.kind == "stray":
            raise self._fault(f"has an unmatched {found}; close it, or put it in quotation marks")
        raise self._fault(f"has {found} too soon; JSGF needs {wanted}")

    def _fault(self, cause: str, line: int | None = None) -> DataError:
        return DataError(f"{self._path}, line {line or self._next.line}: {cause}")
