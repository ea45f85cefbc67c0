"""Writing CSV that a spreadsheet opens with its text still text, and undoing that on reading."""

import csv
import io
import os
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from lipwise.storage import replacing

MARK = "\ufeff"  # without it at the start, Excel takes a file for the local code page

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


def write_table(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    with replacing(path, durable=False) as file:
        file.write(table_bytes(list(rows[0]), (row.values() for row in rows)))


def table_bytes(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    return marked(lines([header, *rows])).encode(errors="backslashreplace")


def lines(rows: Iterable[Iterable[object]]) -> str:
    """A float keeps six digits or six decimals, whichever is more; a `Decimal` keeps all."""
    text = io.StringIO()
    csv.writer(text, lineterminator="\n").writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def marked(text: str) -> str:
    """Only where it is needed, since some programs take the mark for part of the first name."""
    return text if text.isascii() else MARK + text


def unguarded(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and CONVERTED.match(cell) else cell


def path_text(path: Path) -> str:
    """The path itself, or its `file:` URL where a cell could not hold it."""
    return Path(os.path.abspath(path)).as_uri() if _LOST.search(str(path)) else str(path)


def _cell(value: object) -> object:
    if isinstance(value, float):
        return f"{value:.6g}" if abs(value) < 1 else f"{round(value, 6):.15g}"
    value = path_text(value) if isinstance(value, Path) else value
    return f"'{value}" if isinstance(value, str) and CONVERTED.match(value) else value
