"""Transcripts that have no times."""

import re
from pathlib import Path

from lipwise.corpora.record import spelt
from lipwise.errors import DataError
from lipwise.textfiles import text_of

_LRS = re.compile(r"\s*Text:(.*)\nConf:")  # the note beside each clip of LRS2 and LRS3
_COUNTED = re.compile(r"\s*0[ \t]+\d{4,}[ \t]+[^\W\d]")  # HTK and TIMIT, whose units differ
_TIMED = re.compile(r'^"?\d+[.,]\d\d+"?[\t;,]"?\d+[.,]\d\d+', re.M)  # labels, saved some other way


def read_plain(path: Path) -> str:
    """All of a text file, on one line."""
    text = text_of(path)
    if _COUNTED.match(text):
        raise DataError(f"{path}: starts with times that are not seconds; keep only the words")
    if timed := _TIMED.search(text):
        line = text.count("\n", 0, timed.start()) + 1
        raise DataError(
            f"{path}, line {line}: has times; keep only the words, or make every line a start, "
            "an end and a label with tabs between"
        )
    if text := spelt(match[1] if (match := _LRS.match(text)) else text):
        return text
    raise DataError(f"{path}: is empty; write in it what was said")
