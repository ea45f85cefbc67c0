"""Praat's TextGrid.

The long and short forms are one stream of numbers and quoted strings; all else is comment.
Reading it so, as Praat does, keeps a label from being taken for structure.
"""

import codecs
import re
from collections.abc import Sequence
from pathlib import Path

from lipwise.annotations.tiers import Document, Interval, Role, Tier, in_sequence, printable
from lipwise.errors import DataError
from lipwise.textfiles import SECONDS, contents, decoded, seconds

_TOKEN = re.compile(rf'"((?:[^"]++|"")*+)"|(?<![^\s=])({SECONDS})(?![^\s!])|!.*|\[[^]\n]{{0,20}}]')


class _Tokens:
    def __init__(self, path: Path, text: str) -> None:
        self._path, self._text = path, text
        self.place = (0, 0)  # of the last one
        self._rest = (match for match in _TOKEN.finditer(text) if match.lastindex)

    def text(self) -> str:
        return self._next(1, "a text in quotation marks").replace('""', '"')

    def number(self) -> float:
        return seconds(self._next(2, "a number"))

    def end(self) -> None:
        if match := next(self._rest, None):
            raise self._unexpected(match, "nothing more")

    def _next(self, group: int, wanted: str) -> str:
        if not (match := next(self._rest, None)):
            raise DataError(f"{self._path}: is cut off before its end; save it again from Praat")
        if match.lastindex != group:
            raise self._unexpected(match, wanted)
        self.place = match.span()
        return match[group]

    def _unexpected(self, match: re.Match[str], wanted: str) -> DataError:
        line = self._text.count("\n", 0, match.start()) + 1
        return DataError(
            f"{self._path}, line {line}: should have {wanted}; check the sizes and quotation "
            "marks above it, or save it again from Praat"
        )


def read(path: Path) -> Document:
    text, tokens = _opened(path)
    tokens.number(), tokens.number()
    count = 0 if "<absent>" in text[:200] else int(tokens.number())
    tiers = tuple(_tier(tokens) for _ in range(count))
    tokens.end()
    return Document(tiers)


def _opened(path: Path) -> tuple[str, _Tokens]:
    """Its text, and the tokens that follow the name of its class."""
    content = contents(path)
    wide = content.startswith((codecs.BOM_UTF16_BE, codecs.BOM_UTF16_LE))
    encoding = "utf-16" if wide else "utf-8"  # Praat saves all but plain ASCII as UTF-16
    text = "" if content.startswith(b"ooBinaryFile") else decoded(path, content, encoding)
    tokens = _Tokens(path, text)
    if '"ooTextFile' not in text[:200] or (tokens.text(), tokens.text())[1] != "TextGrid":
        raise DataError(f"{path}: is not a TextGrid in text; in Praat, use Save as text file")
    return text, tokens


def _tier(tokens: _Tokens) -> Tier:
    kind, name, _, _ = tokens.text(), tokens.text(), tokens.number(), tokens.number()
    points, intervals = kind != "IntervalTier", []
    for index in range(1, int(tokens.number()) + 1):
        start = tokens.number()
        end = start if points else tokens.number()
        intervals.append(Interval(start, end, tokens.text(), f"interval {index}"))
    return Tier(name, tuple(intervals), Role.OTHER if points else None)


def write(document: Document) -> str:
    """The long form."""
    end = max(round(document.duration, 6), 0.001, *_edges(document.tiers))
    lines = ['File type = "ooTextFile"', 'Object class = "TextGrid"', "", *_times(0, 0, end)]
    lines += ["tiers? <exists>", f"size = {len(document.tiers)}", "item []:"]
    return "\n".join([*lines, *_lines(document.tiers, 1, 0, end)]) + "\n"


def extend(path: Path, document: Document) -> str:
    """The text of that file as it stands, with the document's tiers below it in the same form."""
    text, tokens = _opened(path)
    if "<absent>" in text[:200]:
        return write(document)
    (start, end, count), places = zip(
        *((tokens.number(), tokens.place) for _ in range(3)), strict=True
    )
    edges = [start, end, *_edges(document.tiers)]
    lines = _lines(document.tiers, int(count) + 1, min(edges), max(edges))
    if "xmin" not in text[: places[0][0]]:  # the short form has only the values
        lines = [line.partition(" = ")[2] for line in lines if " = " in line]
    head = (min(edges), max(edges), int(count) + len(document.tiers))
    for old, new, (first, stop) in reversed([*zip((start, end, count), head, places, strict=True)]):
        text = text if new == old else f"{text[:first]}{new}{text[stop:]}"
    return "\n".join([text.rstrip("\n"), *lines]) + "\n"


def _edges(tiers: Sequence[Tier]) -> list[float]:
    kept = filter(None, map(in_sequence, tiers))
    return [time for each in kept for time in (each[0].start, each[-1].end)]


def _lines(tiers: Sequence[Tier], first: int, begin: float, end: float) -> list[str]:
    """Tiers must have no gaps, so empty intervals fill them."""
    lines = []
    for number, tier in enumerate(tiers, first):
        intervals = in_sequence(tier)
        texts = {each.start: each.text for each in intervals}
        edges = sorted({begin, end, *texts, *(each.end for each in intervals)})
        lines += [f"    item [{number}]:", '        class = "IntervalTier"']
        lines += [f"        name = {_quoted(tier.name)}", *_times(8, begin, end)]
        lines += [f"        intervals: size = {len(edges) - 1}"]
        for index, start in enumerate(edges[:-1], 1):
            lines += [f"        intervals [{index}]:", *_times(12, start, edges[index])]
            lines += [f"            text = {_quoted(texts.get(start, ''))}"]
    return lines


def _times(indent: int, start: float, end: float) -> list[str]:
    return [f"{' ' * indent}xmin = {start}", f"{' ' * indent}xmax = {end}"]


def _quoted(text: str) -> str:
    return '"' + printable(text).replace('"', '""') + '"'
