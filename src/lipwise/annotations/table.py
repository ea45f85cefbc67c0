"""Words as the rows of a CSV manifest."""

from decimal import Decimal

from lipwise.annotations.tiers import Document, printable
from lipwise.tables import lines

HEADER = "path,text,start,end,speaker,score,reason\n"


def write(document: Document) -> str:
    """Without the header. An unknown stretch is a row with no text."""
    return lines(
        [
            document.media[0].path,
            printable(word.text),
            *(Decimal(f"{time:.3f}") for time in (word.start, word.end)),
            printable(tier.speaker or ""),
            Decimal(f"{word.score or 0:.4f}"),
            word.reason,
        ]
        for word, tier in document.words()
    )
