"""CSV: read as people and spreadsheets save it, and written so that its text stays text."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from lipwise.errors import DataError
from lipwise.storage import replacing
from lipwise.textfiles import contents, decoded

MAX_BYTES = 1 << 30
MAX_TITLE_LINES = 50  # above the header
SEPARATORS = ",;\t|"

_TOO_WIDE = "has more cells than the header; quote any that holds the separator"
_LONGEST_HEADER = 1 << 20  # characters, for a column for each of many words
_MARK = "\ufeff"  # without it at the start, Excel takes a file for the local code page
_GARBLED = _MARK.encode().decode("latin-1")

_DIGIT = "[0-9\u0660-\u0669\u06f0-\u06f9\uff10-\uff19]"
_UNIT = "[ap]m?|[etz'\u5e74\u6708\u65e5\u6642\u65f6\u5206\u79d2\ub144\uc6d4\uc77c]"
_SIGN = "[-+.,:/%() $\u00a3\u00a5\u20a9\u20ac\u20b9\u066b\uff0e\uff0f\uff1a]"
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    "|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?"
)
_TRUTH = "true|false|wahr|falsch|vrai|faux|verdadei?ro|vero|falso|waar|onwaar"
_WHOLE = "0|[1-9][0-9]{0,10}"  # is shown and saved as it was written
# What a spreadsheet would turn into a formula, a truth value, a number, a date or a time, behind
# any apostrophes. The page of results uses it too, so it must mean the same in JavaScript.
CONVERTED = re.compile(
    f"^'*(?!')(?:[-=+@]|(?:{_TRUTH})$"
    f"|(?!(?:{_WHOLE})$)(?=.*{_DIGIT})(?:{_DIGIT}(?: ?(?:{_UNIT}))?|{_SIGN}|{_MONTH})+$)",
    re.IGNORECASE | re.ASCII,
)
_LOST = re.compile(r"[\x00-\x1f\ufeff\ud800-\udfff]|\s$")  # of a path, in UTF-8 or in a cell


class Row(NamedTuple):
    where: str  # such as "manifest, line N"
    values: dict[str, str]  # by the name of their column
    fault: str | None


def read_rows(path: Path, columns: Sequence[str], needed: int = 1) -> Iterator[Row]:
    """Of a table whose header has the first `needed` of the columns that will be read."""
    text = _opened(path)
    above, separator, typed = _find_header(path, text, columns[:1], columns[:2])
    header = _names(typed)
    counts = Counter(header)
    for place, name in enumerate(columns):
        if counts[name] > 1:
            raise DataError(f"{path}: has two columns named {name}; rename or remove one")
        if place < needed and not counts[name]:
            raise DataError(f"{path}: has no column named {name}; put it back in the header")
    for line, cells in _rows(path, text, above + 1, separator):
        if any(cells) and _names(cells) != header:  # files joined end to end repeat the header
            fault = _TOO_WIDE if any(cells[len(header) :]) else None
            yield Row(f"{path}, line {line}", dict(zip(header, cells, strict=False)), fault)


def columns_of(path: Path, keys: Sequence[str]) -> list[str]:
    """The names as typed in the header, which is the first row that has one of `keys`."""
    return _find_header(path, _opened(path), keys, keys[:1])[2]


def write_table(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    with replacing(path, durable=False) as file:
        file.write(table_bytes(list(rows[0]), (row.values() for row in rows)))


def table_bytes(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    return marked(lines([header, *rows])).encode(errors="backslashreplace")


def lines(rows: Iterable[Iterable[object]]) -> str:
    """A float keeps six digits or six decimals, whichever is more."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def marked(text: str) -> str:
    """Only where it is needed, since some programs take the mark for part of the first name."""
    return text if text.isascii() else _MARK + text


def path_text(path: Path) -> str:
    """The path itself, or its `file:` URL where a cell could not hold it."""
    return Path(os.path.abspath(path)).as_uri() if _LOST.search(str(path)) else str(path)


def _opened(path: Path) -> io.StringIO:
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))  # a cell may hold hours of speech
    text = decoded(path, contents(path, MAX_BYTES), save_as="CSV UTF-8")
    if text.startswith((_GARBLED, f'"{_GARBLED}')):
        raise DataError(
            f"{path}: was saved by a program that took it for Latin-1, which garbles its letters; "
            "open the original again as UTF-8"
        )
    return io.StringIO(text)


def _find_header(
    path: Path, text: io.StringIO, keys: Sequence[str], usual: Sequence[str]
) -> tuple[int, str, list[str]]:
    """Read down to it. Returns the number of lines above it, the separator, and its cells."""
    for index, line in enumerate(islice(text, MAX_TITLE_LINES)):
        for separator in SEPARATORS:
            reader = csv.reader(
                [line[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True
            )
            if set(keys) & set(_names(cells := _values(next(reader)))):
                return index, separator, cells
    raise DataError(
        f"{path}: has no column named {' or '.join(keys)}; "
        f"start it with a header such as {','.join(usual)}"
    )


def _rows(
    path: Path, text: io.StringIO, above: int, separator: str
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's first line number and its cells."""
    # Strict, or an unclosed quote would silently swallow the rows after it.
    rest = (line.rstrip(" \n") + "\n" for line in text)
    reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for cells in reader:
            yield line, _values(cells)
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{path}, line {line}: {error}; check the quotation marks") from error


def _names(cells: list[str]) -> list[str]:
    return [cell.casefold() for cell in cells]


def _values(cells: list[str]) -> list[str]:
    """Without the apostrophe that `_cell` adds."""
    return [
        cell[1:] if cell.startswith("'") and CONVERTED.match(cell) else cell
        for cell in map(str.strip, cells)
    ]


def _cell(value: object) -> object:
    if isinstance(value, float):
        text = f"{value:.6g}" if abs(value) < 1 else f"{round(value, 6):.15g}"
        # Where the decimal mark is a comma, a spreadsheet takes 1.234 for 1234, but not 1.2340.
        return text + "0" * (text[-4:-3] == "." and "e" not in text)
    value = path_text(value) if isinstance(value, Path) else value
    return f"'{value}" if isinstance(value, str) and CONVERTED.match(value) else value
