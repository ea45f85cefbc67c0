"""NIST's CTM: a recording, channel, start, duration, word and optional score on each line."""

import re
from collections import defaultdict
from pathlib import Path

from lipwise.annotations.tiers import Document, Interval, Role, Tier, printable
from lipwise.errors import DataError
from lipwise.textfiles import SECONDS, lines_of, seconds

_LINE = re.compile(
    rf"(\S+)\s+(\S+)\s+({SECONDS})\s+({SECONDS})\s+(\S+)(?:\s+(?:{SECONDS}|NA)\b.*)?"
)


def read(path: Path) -> Document:
    """A tier for each channel of each recording."""
    words = defaultdict(list)
    for number, line in lines_of(path):
        if line.startswith(";;"):
            continue
        if not (match := _LINE.fullmatch(line)):
            raise DataError(
                f"{path}, line {number}: is not a recording, a channel, a start, a duration and "
                "one word; mend it"
            )
        start = seconds(match[3])
        end = round(start + seconds(match[4]), 6)
        words[match[1], match[2]].append(Interval(start, end, match[5], f"line {number}"))
    return Document(
        tuple(
            Tier(channel, tuple(each), Role.WORDS, recording=recording)
            for (recording, channel), each in words.items()
        )
    )


def write(document: Document) -> str:
    return "".join(
        f"{field(document.name)} 1 {word.start:.3f} {word.end - word.start:.3f} {field(word.text)} "
        f"{word.score or 0:.3f}\n"
        for word, _ in document.words()
        if word.text
    )


def field(text: str) -> str:
    """CTM has no quoting, so an underscore stands for what would end a field or start a comment."""
    return re.sub(r" |^;(?=;)|^$", "_", printable(text))
