"""Laying the readings of one recording out on tiers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace

from lipwise.annotations.phrases import utterances
from lipwise.annotations.tiers import Interval, Role, Tier, printable
from lipwise.results import Reading, Word

OVERLAP = " (overlap"  # marks the tiers that take what does not fit on the first

_SLACK = 0.0005  # seconds of overlap that are only rounding
_MARK = 0.01  # seconds given to a doubt that has no length, so that it shows


def tiers_of(spoken: Iterable[tuple[str | None, Reading]]) -> tuple[Tier, ...]:
    """Utterances, words, and any phones and doubts, for each speaker, under MFA's names."""
    rows = defaultdict(list)
    for speaker, reading in dict.fromkeys(spoken):
        rows[speaker and printable(speaker)].append(reading)
    tiers = []
    for speaker, readings in rows.items():
        prefix = f"{speaker} - " if speaker and len(rows) > 1 else ""
        for number, lane in enumerate(_lanes(readings)):
            suffix = f"{OVERLAP} {number})" if number else ""
            tiers += [
                replace(tier, name=prefix + tier.name + suffix, speaker=speaker)
                for tier in _tiers(lane)
            ]
    return tuple(tiers)


def _lanes(readings: Sequence[Reading]) -> list[list[Reading]]:
    """As few lists as there can be, in none of which two readings overlap."""
    lanes: list[list[Reading]] = []
    for reading in sorted((each for each in readings if each.words or each.unknown), key=_extent):
        start = _extent(reading)[0] + _SLACK
        if free := next((lane for lane in lanes if _extent(lane[-1])[1] <= start), None):
            free.append(reading)
        else:
            lanes.append([reading])
    return lanes or [[]]


def _extent(reading: Reading) -> tuple[float, float]:
    words = (*reading.words, *reading.unknown)
    return min(word.start for word in words), max(word.end for word in words)


def _tiers(lane: Sequence[Reading]) -> Iterator[Tier]:
    words = [word for reading in lane for word in _words(reading)]
    yield Tier("utterances", tuple(utterances([w for w in words if w.text])), Role.UTTERANCES)
    yield Tier("words", tuple(words), Role.WORDS)
    if phones := [phone for reading in lane for word in reading.words for phone in word.phones]:
        yield Tier("phones", tuple(Interval(p.start, p.end, p.text) for p in phones), Role.OTHER)
    if doubts := [word for reading in lane for word in (*reading.doubtful, *reading.unknown)]:
        yield Tier("doubtful", _doubts(doubts), Role.OTHER)


def _words(reading: Reading) -> list[Interval]:
    """With the unknown stretches, which have no text. Rows of one word each may form a phrase."""
    found = [
        Interval(w.start, w.end, printable(w.text or ""), score=w.score, reason=w.reason)
        for w in (*reading.words, *reading.unknown)
    ]
    if len(reading.words) > 1:
        last = len(reading.words) - 1
        found[last] = replace(found[last], final=True)
    return sorted(found, key=lambda word: word.start)


def _doubts(doubts: Sequence[Word]) -> tuple[Interval, ...]:
    """Those that overlap become one, so that none is lost."""
    merged: list[Interval] = []
    for doubt in sorted(dict.fromkeys(doubts), key=lambda doubt: doubt.start):
        start, end = doubt.start, max(doubt.end, doubt.start + _MARK)
        text = ": ".join(filter(None, (doubt.reason, doubt.text))) or "unknown"
        if merged and start + _SLACK < merged[-1].end:
            last = merged.pop()
            start, end, text = last.start, max(end, last.end), f"{last.text}; {text}"
        merged.append(Interval(start, end, text))
    return tuple(merged)
