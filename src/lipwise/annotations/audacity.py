"""Audacity's label track: a start, an end and a label on each line, with tabs between."""

import re
from pathlib import Path

from lipwise.annotations.tiers import Document, Interval, Tier
from lipwise.errors import DataError
from lipwise.textfiles import SECONDS, lines_of, seconds, start_of

_TABBED = re.compile(rf"({SECONDS}) *\t\s*({SECONDS})(?: *\t(.*))?")
_SPACED = re.compile(rf"({SECONDS}) +({SECONDS})(?: +(.*))?")
# Editors turn tabs into spaces. Then only decimals tell times from a transcript such as "1 2 3".
_OPENING = re.compile(rf"\s*(?:{SECONDS} *\t *{SECONDS}|\d+[.,]\d\d+ +\d+[.,]\d\d+)(?!\S)")


def is_labels(path: Path) -> bool:
    """Whether a text file starts as a label track does. Its suffix does not say."""
    try:
        return bool(_OPENING.match(start_of(path, 1000).decode(errors="replace")))
    except DataError:
        return False


def read(path: Path) -> Document:
    intervals = []
    for number, line in lines_of(path):
        if match := (_TABBED if "\t" in line else _SPACED).fullmatch(line):
            start, end, text = match.groups("")
            intervals.append(Interval(seconds(start), seconds(end), text, f"line {number}"))
        elif not line.startswith("\\"):  # the frequencies of the label above
            raise DataError(f"{path}, line {number}: is not a start, an end and a label; mend it")
    return Document((Tier("", tuple(intervals)),))
