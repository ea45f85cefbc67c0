"""The true words of recordings, and how discovered tokens score against them."""

import os
from dataclasses import replace
from functools import cache
from statistics import median

from lipwise import corpora
from lipwise.corpora import Data, Record
from lipwise.errors import DataError
from lipwise.media.playable import length

_LONGEST_WORD = 5.0  # seconds, which most are under even with the silence round them
_WAY_OUT = (
    "give a manifest with a row of path, start, end and text for each word, "
    "or annotations with a tier of words"
)


def true_words(data: Data) -> list[Record]:
    """Every labelled word, with `start` and `end`. A clip that is one word has its whole span.

    Recordings that have no words are left out. A row or an annotation that makes no sense is an
    error, since the scores would be wrong without it.
    """
    found = corpora.records(data, words=True)
    # A subfolder's name is a speaker's, not a word, if the recordings in it are annotated.
    filed = {r.path for r in found if r.text and not (r.row or r.has_span) and r.path.is_file()}
    if timed := [r for r in corpora.records(sorted(filed), words=True) if r.source]:
        found = [record for record in found if record.path not in filed] + timed
    if faulty := next((r for r in found if r.fault and (r.row or r.source)), None):
        raise DataError(faulty.explain(faulty.fault))
    named = data if isinstance(data, str | os.PathLike) else "the truth"
    words = [record for record in found if record.text and not record.fault]
    if not words:
        raise DataError(f"{named}: has no timed words; {_WAY_OUT}")
    sentences = DataError(f"{named}: has sentences, not the times of their words; {_WAY_OUT}")
    if 2 * sum(bool(word.row) and " " in (word.text or "") for word in words) > len(words):
        raise sentences
    seconds, spans = cache(length), []
    for word in words:
        start, end = word.start or 0.0, seconds(word.path) if word.end is None else word.end
        if end < start:
            raise DataError(word.explain("ends before it starts; correct start and end"))
        spans.append((start, end))
    if median(end - start for start, end in spans) > _LONGEST_WORD:
        raise sentences
    return [replace(w, start=start, end=end) for w, (start, end) in zip(words, spans, strict=True)]
