"""Labelled records as sayings of words, for learning embeddings and for scoring them."""

from lipwise.corpora import Data, Record, records, require_labels
from lipwise.errors import MediaError
from lipwise.streams.features import Passage

LONGEST = 10  # seconds in one saying


def labelled(data: Data) -> list[Record]:
    return require_labels(records(data, words=True))


def label_of(record: Record) -> str:
    return (record.text or "").casefold()


def saying(record: Record, passage: Passage) -> tuple[int, int]:
    """Its first frame and its stop: the span that is given, or the clip less its silent ends."""
    first, stop = 0, len(passage.values)
    if len(passage.utterances) and not record.has_span:
        first, stop = int(passage.utterances[0, 0]), int(passage.utterances[-1, 1])
    if stop - first > LONGEST * passage.rate:
        cause = f"lasts over {LONGEST} s, too long for a word; give each word's start and end"
        raise MediaError(record.explain(f"{record.path}: {cause}"))
    return first, stop
