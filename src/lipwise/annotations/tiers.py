"""What every format is read into and written from. Times are seconds."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path

from lipwise.textfiles import caseless

# What XML forbids, a terminal would obey, or UTF-8 cannot hold.
_UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\ufffe\uffff]")


class Role(StrEnum):
    UTTERANCES = "utterances"
    WORDS = "words"
    OTHER = "other"  # phones, translations, points: not what was said, as words


@dataclass(frozen=True)
class Interval:
    start: float
    end: float
    text: str
    where: str = ""  # in the file that it came from, such as "line 3"
    score: float | None = None
    reason: str | None = None  # why it is unknown or doubted
    final: bool = False  # an utterance is known to end with this word
    lumped: bool = False  # several labels that have no times of their own


@dataclass(frozen=True)
class Tier:
    name: str
    intervals: tuple[Interval, ...]
    role: Role | None = None  # None where the format does not say
    speaker: str | None = None
    recording: str | None = None  # in a format that holds several
    dependent: bool = False  # it annotates another tier


@dataclass(frozen=True)
class Link:
    path: Path
    origin: float = 0.0  # the recording's time at the document's zero


@dataclass(frozen=True)
class Document:
    tiers: tuple[Tier, ...]
    media: tuple[Link, ...] = ()  # where its recording may be, the likeliest first
    # For writing:
    name: str = ""  # of the recording, among others in one file
    duration: float = 0.0  # of the recording, if known
    folder: Path | None = None  # that the file goes in, if known

    def origin(self, media: Path) -> float:
        """That recording's time at the document's zero."""
        origins = {caseless(link.path.name): link.origin for link in reversed(self.media)}
        return origins.get(caseless(media.name), 0)

    def words(self) -> list[tuple[Interval, Tier]]:
        """Of all its word tiers, in order of time."""
        found = [
            (w, tier) for tier in self.tiers if tier.role is Role.WORDS for w in tier.intervals
        ]
        return sorted(found, key=lambda pair: pair[0].start)


def printable(text: str) -> str:
    """One line that every format can hold."""
    return " ".join(_UNPRINTABLE.sub(" ", text).split())


def unused(name: str, taken: set[str], joint: str = " ") -> str:
    """The name, with a number if another in `taken` is like it. It joins them."""
    free, number = name, 1
    while free.casefold() in taken:
        number += 1
        free = f"{name}{joint}{number}"
    taken.add(free.casefold())
    return free


def renamed(tiers: Iterable[Tier], others: Iterable[Tier] = ()) -> tuple[Tier, ...]:
    """So that no two share a name, with each other or with the `others`."""
    taken = {printable(tier.name).casefold() for tier in others}
    return tuple(replace(tier, name=unused(printable(tier.name), taken)) for tier in tiers)


def in_sequence(tier: Tier) -> list[Interval]:
    """As Praat and ELAN need them: in whole milliseconds, each with a length, none overlapping."""
    kept: list[Interval] = []
    for each in sorted(tier.intervals, key=lambda each: each.start):
        start, end = max(round(each.start, 3), kept[-1].end if kept else 0), round(each.end, 3)
        if each.text and start < end:
            kept.append(Interval(start, end, printable(each.text)))
    return kept
