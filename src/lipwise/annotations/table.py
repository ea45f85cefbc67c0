"""Words as the rows of a CSV manifest."""

from lipwise.annotations.tiers import Document, printable
from lipwise.tables import lines

HEADER = "path,text,start,end,speaker,score,reason\n"


def write(document: Document) -> str:
    """Without the header. An unknown stretch is a row with no text."""
    return lines(
        [
            document.media[0].path,
            printable(word.text),
            round(word.start, 3),
            round(word.end, 3),
            printable(tier.speaker or ""),
            round(word.score or 0, 4),
            word.reason,
        ]
        for word, tier in document.words()
    )
