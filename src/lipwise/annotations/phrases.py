"""Grouping timed words into utterances, or into the cues of subtitles."""

import re
from collections.abc import Callable, Iterator, Sequence

from lipwise.annotations.tiers import Interval

PAUSE = 0.5  # seconds that always end a phrase
LONGEST_UTTERANCE = 20.0  # seconds

_SENTENCE_END = re.compile(r"[.?!\u2026\u3002\uff01\uff1f\u061f\u0964]\W*$")
_ABBREVIATION = re.compile(r"(?:Mr|Mrs|Ms|Dr|St|Prof|[^\W\dI]|(?:\w\.)+\w)\.")
_CLAUSE_END = re.compile(r"[,;:\u2014\u3001\uff0c\u060c]\W*$")
_CLAUSE = 0.2  # seconds of pause that a comma is worth
_BALANCE = 0.05  # and that a cut in the middle is worth over one at the end

Fits = Callable[[Sequence[Interval]], bool]


def phrases(words: Sequence[Interval], fits: Fits) -> Iterator[Interval]:
    """Cut at pauses and sentence ends, then at the best places until each phrase `fits`."""
    first = 0
    for after, word in enumerate(words, 1):
        stop = _SENTENCE_END.search(word.text[-8:]) and not _ABBREVIATION.fullmatch(word.text)
        if stop or word.final or after == len(words) or _gap(words, after) >= PAUSE:
            yield from _fitted(words[first:after], fits)
            first = after


def utterances(words: Sequence[Interval]) -> list[Interval]:
    return list(phrases(words, lambda run: run[-1].end - run[0].start <= LONGEST_UTTERANCE))


def _gap(words: Sequence[Interval], before: int) -> float:
    return round(words[before].start - words[before - 1].end, 6)


def _fitted(run: Sequence[Interval], fits: Fits) -> Iterator[Interval]:
    def merit(cut: int) -> float:
        clause = _CLAUSE * bool(_CLAUSE_END.search(run[cut - 1].text[-8:]))
        return _gap(run, cut) + clause - _BALANCE * abs(2 * cut / len(run) - 1)

    if len(run) == 1 or fits(run):
        start, end = run[0].start, max(word.end for word in run)
        where = run[0].where + f" to {run[-1].where}" * (len(run) > 1)
        if start != end:  # else none of it was said
            yield Interval(start, end, " ".join(word.text for word in run), where)
        return
    margin = max(len(run) // 4, 1)
    cut = max(range(margin, len(run) - margin + 1), key=merit)
    yield from _fitted(run[:cut], fits)
    yield from _fitted(run[cut:], fits)
