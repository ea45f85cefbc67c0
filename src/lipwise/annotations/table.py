"""Words as the rows of a CSV manifest."""

import csv
import io
import re

from lipwise.annotations.tiers import Document, printable

HEADER = "path,text,start,end,speaker,score,reason\n"

_FORMULA = re.compile(r"'*[-=+@]")


def write(document: Document) -> str:
    """Without the header. An unknown stretch is a row with no text."""
    text, path = io.StringIO(), document.media[0].path
    csv.writer(text, lineterminator="\n").writerows(
        [
            *(path, _guarded(word.text), f"{word.start:.3f}", f"{word.end:.3f}"),
            *(_guarded(tier.speaker or ""), f"{word.score or 0:.4f}", word.reason),
        ]
        for word, tier in document.words()
    )
    return text.getvalue()


def _guarded(text: str) -> str:
    """An apostrophe leads what a spreadsheet would take for a formula."""
    text = printable(text)
    return f"'{text}" if _FORMULA.match(text) else text


def unguarded(cell: str) -> str:
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell
