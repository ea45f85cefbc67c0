"""Laying the readings of one recording out on tiers."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

from lipwise.annotations.phrases import utterances
from lipwise.annotations.tiers import Interval, Role, Tier, printable
from lipwise.results import Reading, Word

OVERLAP = " (overlap"  # marks the tiers that take what does not fit on the first

_SLACK = 0.0005  # seconds of overlap that are only rounding
_MARK = 0.01  # seconds given to what has no length, so that it shows

_Item = TypeVar("_Item")


def tiers_of(spoken: Iterable[tuple[str | None, Reading]]) -> tuple[Tier, ...]:
    """Utterances, words, and any phones and doubts, for each speaker, under MFA's names."""
    rows = defaultdict(list)
    for speaker, reading in dict.fromkeys(spoken):
        rows[speaker and printable(speaker)].append(reading)
    tiers = []
    for speaker, readings in rows.items():
        prefix = f"{speaker} - " if speaker and len(rows) > 1 else ""
        for suffix, lane in _lanes((r for r in readings if r.words or r.unknown), _extent):
            tiers += [
                replace(tier, name=prefix + tier.name + suffix, speaker=speaker)
                for tier in _tiers(lane)
            ]
    return tuple(tiers)


def untangled(tier: Tier) -> list[Tier]:
    """The tier, and further ones for the intervals that overlap its own."""
    rounded = (replace(i, start=round(i.start, 3), end=round(i.end, 3)) for i in tier.intervals)
    shown = [
        each if each.start < each.end else replace(each, end=each.start + _MARK) for each in rounded
    ]
    return [
        replace(tier, name=tier.name + suffix, intervals=tuple(lane))
        for suffix, lane in _lanes(shown, lambda each: (each.start, each.end))
    ]


def _lanes(
    items: Iterable[_Item], extent: Callable[[_Item], tuple[float, float]]
) -> list[tuple[str, list[_Item]]]:
    """As few lists as there can be, in none of which two overlap, each with the end of its name."""
    lanes: list[list[_Item]] = []
    for item in sorted(items, key=extent):
        start = extent(item)[0] + _SLACK
        if free := next((lane for lane in lanes if extent(lane[-1])[1] <= start), None):
            free.append(item)
        else:
            lanes.append([item])
    return [(f"{OVERLAP} {n})" if n else "", lane) for n, lane in enumerate(lanes or [[]])]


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
