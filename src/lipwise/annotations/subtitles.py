"""SubRip and WebVTT."""

import html
import math
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from lipwise.annotations.phrases import phrases
from lipwise.annotations.tiers import Document, Interval, Role, Tier, printable
from lipwise.errors import DataError
from lipwise.textfiles import text_of

WIDTH = 42  # columns in each of a cue's two lines
LONGEST, SHORTEST = 7.0, 0.7  # seconds

_CLOCK = r"(?:(\d{1,4}):)?(\d\d?):(\d\d?(?:[.,]\d+)?)"
_TIMING = re.compile(rf"{_CLOCK}\s*-->\s*{_CLOCK}(?:\s.*)?")
_LIKE_TIMING = re.compile(r"\d+:\d+(?::\d+)?[.,]\d{3}|\d+:\d\S{0,30}\s*-+>")
_SRT_MARKUP = re.compile(r"</?(?:[bius]|font\b[^<>]*)>|\{\\[^{}]*}", re.I)
_VTT_MARKUP = re.compile(r"<rt>[^<]*|<[^<>]*>")
_VOICE = re.compile(r"<v(?:\.[^\s<>]*)?\s([^<>]*)>")
_NOT_SPEECH = re.compile(r"\[[^]]*]|[\u266a\u266b\s]*")
# SubRip has no escapes. An invisible word joiner breaks up what a player would take for markup.
_JOINER = "\u2060"
_OBEYED = re.compile(r"[<{\\]|-(?=>)|&(?=#?\w+;)|^\d(?=\d*:\d)", re.M)


def read_srt(path: Path) -> Document:
    cues = []
    for cue, lines, last in _timed_blocks(path):
        lines = [line for line in lines if line]
        numbered = not last and lines and lines[-1].isdecimal()  # the next cue's
        text = _SRT_MARKUP.sub("", " ".join(lines[:-1] if numbered else lines))
        cues.append(_said(cue, text.replace("\\N", " ").replace(_JOINER, "")))
    return Document((Tier("", tuple(cues), Role.UTTERANCES),))


def read_vtt(path: Path) -> Document:
    """A tier for each voice."""
    cues = defaultdict(list)
    for cue, lines, _ in _timed_blocks(path):
        text = " ".join(lines[: [*lines, ""].index("")])  # notes and names follow a blank line
        voices = {html.unescape(name.strip()) for name in _VOICE.findall(text)}
        voice = voices.pop() if len(voices) == 1 else ""
        cues[voice].append(_said(cue, html.unescape(_VTT_MARKUP.sub("", text))))
    return Document(tuple(Tier(v, tuple(cues[v]), Role.UTTERANCES, v or None) for v in cues))


def _said(cue: Interval, text: str) -> Interval:
    return cue if _NOT_SPEECH.fullmatch(text) else replace(cue, text=text)


def _timed_blocks(path: Path) -> Iterator[tuple[Interval, list[str], bool]]:
    """Each cue's times, the lines up to the next cue's, and whether it is the last."""
    lines = [line.strip() for line in text_of(path).split("\n")]
    starts = [
        at for at, line in enumerate(lines) if _TIMING.match(line) or _LIKE_TIMING.match(line)
    ]
    for at, after in pairwise([*starts, len(lines)]):
        if not (match := _TIMING.fullmatch(lines[at])):
            raise DataError(
                f"{path}, line {at + 1}: is not a start and an end; write them as "
                "00:01:02.500 --> 00:01:04.000"
            )
        parts = [float(part.replace(",", ".")) for part in match.groups("0")]
        start, end = (round(h * 3600 + m * 60 + s, 6) for h, m, s in (parts[:3], parts[3:]))
        yield Interval(start, end, "", f"line {at + 1}"), lines[at + 1 : after], after == len(lines)


def write_srt(document: Document) -> str:
    def escaped(text: str) -> str:
        return _OBEYED.sub(lambda match: match[0] + _JOINER, text)

    return "".join(
        f"{number}\n{_timing(cue, ',')}\n{escaped(cue.text)}\n\n"
        for number, cue in enumerate(_cues(document), 1)
    )


def write_vtt(document: Document) -> str:
    return "WEBVTT\n\n" + "".join(
        f"{_timing(cue, '.')}\n{html.escape(cue.text, quote=False)}\n\n" for cue in _cues(document)
    )


def _cues(document: Document) -> Iterator[Interval]:
    """In order. Two overlap only where people spoke at once."""
    cues: list[Interval] = []
    for tier in document.tiers:
        if tier.role is Role.WORDS:
            cues += phrases([word for word in tier.intervals if word.text], _fits)
    cues.sort(key=lambda cue: cue.start)
    limits = [cue.start for cue in cues[1:]] + [document.duration or math.inf]
    for cue, limit in zip(cues, limits, strict=False):
        end = min(max(cue.end, min(cue.start + SHORTEST, limit)), cue.start + LONGEST)
        yield Interval(cue.start, end, "\n".join(_lines(printable(cue.text))))


def _fits(run: Sequence[Interval]) -> bool:
    if run[-1].end - run[0].start > LONGEST:
        return False
    text = " ".join(word.text for word in run)
    return _width(text) <= 2 * WIDTH + 1 and max(map(_width, _lines(text))) <= WIDTH


def _lines(text: str) -> list[str]:
    """One, or two that are as even as can be."""
    spaces = [at for at, character in enumerate(text) if character == " "]
    if _width(text) <= WIDTH or not spaces:
        return [text]
    cut = min(spaces, key=lambda at: abs(2 * at + 1 - len(text)))
    return [text[:cut], text[cut + 1 :]]


def _width(text: str) -> int:
    return len(text) + sum(unicodedata.east_asian_width(character) in "WF" for character in text)


def _timing(cue: Interval, mark: str) -> str:
    return " --> ".join(
        f"{ms // 3_600_000:02}:{ms // 60_000 % 60:02}:{ms // 1000 % 60:02}{mark}{ms % 1000:03}"
        for ms in (round(cue.start * 1000), round(cue.end * 1000))
    )
