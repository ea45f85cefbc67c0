"""The true words of recordings, and how discovered tokens score against them."""

import math
import os
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from itertools import compress
from pathlib import Path
from statistics import median

from lipwise import corpora
from lipwise.annotations import READERS
from lipwise.corpora import Data, Record
from lipwise.corpora.choosing import phone_tiers
from lipwise.errors import DataError
from lipwise.language.lexicon import read_lexicon
from lipwise.language.text import bare, fold
from lipwise.media.playable import length
from lipwise.metrics.discovery import Recording, Stretch, scores, spread, within
from lipwise.results import Figure, Token

_LONGEST_WORD = 5.0  # seconds, which most are under even with the silence round them
_TIERED = (".textgrid", ".eaf")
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


def check_truth(truth: Data, records: Sequence[Record], lexicon: Path | None = None) -> None:
    """Fail now, not after the discovery, if `score_tokens` would for tokens of these records."""
    _covered(true_words(truth), records)
    if lexicon:
        read_lexicon(lexicon)


def score_tokens(
    tokens: Sequence[Token],
    truth: Data,
    *,
    lexicon: Path | None = None,
    records: Sequence[Record] = (),
) -> tuple[Figure, ...]:
    """Score the tokens of those recordings that the truth covers.

    `records` are what was searched. With them, the words of a recording that got no token count as
    missed, and words outside their spans do not count.
    """
    real = cache(os.path.realpath)
    found = defaultdict(list)
    for token in tokens:
        found[real(token.path)].append(Stretch(token.start, token.end, token.cluster))
    searched = records or [Record(Path(path)) for path in found]
    entries = read_lexicon(lexicon).entries if lexicon else {}
    recordings, kinds = [], Counter[str]()
    for path, own in _covered(true_words(truth), searched).items():
        words = [
            Stretch(w.start or 0, w.end or 0, fold(bare(w.text or "") or w.text or "")) for w in own
        ]
        words = list(dict.fromkeys(word for word in words if word.start < word.end))
        phones = _tier_phones(own, words)
        if len(phones) > len(words):  # or else the tier spells whole words
            kinds["the phone tier"] += len(words)
        else:
            phones = []
            for word in words:
                known = entries.get(word.label)
                phones += spread(word, known[0] if known else _letters(word.label))
                kinds[
                    "the lexicon's phones spread evenly" if known else "letters spread evenly"
                ] += 1
        recordings.append(Recording(found[path], words, phones))
    counted = (
        f"{kind} ({n:,} words)" if len(kinds) > 1 else kind for kind, n in kinds.most_common()
    )
    return scores(recordings, " and ".join(counted))


def _covered(words: Sequence[Record], searched: Sequence[Record]) -> dict[str, list[Record]]:
    """The words whose middles lie in what was searched, by the real path of their recording."""
    real, spans, covered = cache(os.path.realpath), defaultdict(list), defaultdict(list)
    for record in (record for record in searched if not record.fault):
        end = math.inf if record.end is None else record.end
        spans[real(record.path)].append((record.start or 0, end))
    for word in words:
        covered[real(word.path)].append(word)
    kept = {}
    for path, own in covered.items():
        inside = within(spans[path], [((w.start or 0) + (w.end or 0)) / 2 for w in own])
        if any(inside):
            kept[path] = list(compress(own, inside))
    if not kept:
        raise DataError(
            f"{words[0].source or words[0].path}: the truth has no word in the recordings to be "
            f"scored, and begins with {words[0].path}; give word times for the files of DATA"
        )
    return kept


def _tier_phones(own: Sequence[Record], words: Sequence[Stretch[str]]) -> list[Stretch[str]]:
    """Those that lie in the words of one recording, from the annotations that time the words."""
    phones = []
    for source in dict.fromkeys(word.source for word in own):
        if source and source.suffix.lower() in _TIERED:
            document = READERS[source.suffix.lower()](source)
            origin = document.origin(own[0].path)
            intervals = (each for tier in phone_tiers(document.tiers) for each in tier.intervals)
            phones += [Stretch(i.start + origin, i.end + origin, i.text) for i in intervals]
    middles = [(phone.start + phone.end) / 2 for phone in phones]
    return list(compress(phones, within((word[:2] for word in words), middles)))


def _letters(word: str) -> list[str]:
    """Each with its accents."""
    letters: list[str] = []
    for character in word.replace(" ", ""):
        joined = letters and unicodedata.combining(character)
        letters.append(letters.pop() + character if joined else character)
    return letters
