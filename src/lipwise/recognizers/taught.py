"""Reading a stretch of a recording with taught examples: as one word, or as timed words."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from statistics import fmean
from typing import NamedTuple

from lipwise.frames import Span
from lipwise.kernels import dtw
from lipwise.modelfile import ModelFile
from lipwise.recognizers.lesson import (
    BRIEF,
    LONGEST_PAUSE,
    MAX_EXAMPLE_SECONDS,
    SHORTEST,
    Lesson,
    Take,
    around,
    trimmed,
)
from lipwise.recognizers.templates import Digest, Match, Templates
from lipwise.results import Word
from lipwise.streams.senses import SENSES
from lipwise.streams.track import Activity, Track

_ONE_WORD = 1.5  # seconds up to which a marked span is always one word
_SLOWEST = 1.5  # times the length of an example, up to which a stretch may be one word
_PLAIN = 1.25  # and up to which a stretch that fits is not searched for several
_MOST_PACE = 3.5  # times as short or long as its template, beyond which it is not that word
_FAINT = 0.6  # of the strength of the faintest example, at which speech is taken to begin
_STRING_GAIN = 0.8  # of one forced word's excess, under which several forced words do better
_TURN_PAUSE = 3  # seconds that end a speaker's turn
_EXPLAINED = 0.7  # the share of an utterance's activity that a string of words must hold
# The excess up to which a word is believed amid other speech, where chance has many tries at it:
# for examples that were spoken alone, and for those cut from running speech.
_AMID = (0.7, 0.85)


class _Heard(NamedTuple):
    span: Span
    match: Match
    fault: str | None  # why it is unknown


class TaughtReader:
    """Threads may share it."""

    def __init__(self, lesson: Lesson, digest: Digest) -> None:
        takes, self.lesson, self.labels = lesson.takes, lesson, tuple(lesson.labels)
        self.digest = digest
        self.templates = Templates(
            self.labels, lesson.examples(), lesson.tuning, digest, lesson.averaged
        )
        self.open, self.over = lesson.front.open, lesson.front.over
        self._longest = _SLOWEST * max(len(take.values) for take in takes)
        self._amid = _AMID[fmean(take.embedded for take in takes) > 0.5]
        inner = max(take.pause for take in takes) + 0.15
        self.pause = min(max(inner, lesson.front.pause), LONGEST_PAUSE)
        self._speech = _speech(takes)
        # Frames show the shape of a movement but not its size, so a quiver may look like a word.
        self._needed = {
            label: {s: own / self._speech[s] for s, own in _speech(list(its)).items()}
            for label, its in groupby(takes, lambda take: take.label)
        }

    @classmethod
    def of(cls, content: ModelFile) -> "TaughtReader":
        lesson = Lesson.of(content)
        return cls(lesson, lesson.digest_in(content))

    def try_out(self) -> None:
        """Match an example, so that parts which do not fit fail now and not in a batch."""
        match = self.templates.match(self.lesson.space.example(self.lesson.takes[0].values))
        if not 0 <= match.candidates[0].score <= 1:
            raise ValueError("the model's parts do not fit together")

    warm_up = staticmethod(dtw.warm_up)

    def read(self, track: Track, span: Span, *, given: bool, closed: bool) -> list[Word]:
        """The words and unknown stretches in `span`, which is `given` if the user marked it."""
        activity = track.activity(around(track, span, given), self._speech)
        if activity.still or track.seconds < SHORTEST:
            reason = "too short" if track.seconds < SHORTEST else activity.nothing
            if not closed:
                return self._with_absences(
                    [Word(None, *_seconds(span, track), 0.0, (), reason)], track, span
                )
            start = span.widened(0, Span(0, span.start + self._longest))
            guess = self._hear(track, activity, start).match.candidates[0]
            return [Word(guess.text, *_seconds(start, track), 0.0)]
        words = [
            _word(each, track, closed) for each in self._cut(track, span, activity, given, closed)
        ]
        if self.lesson.label == "speaker":
            words = _turns(words)
        return self._with_absences(words, track, span)

    def runs(self, track: Track) -> list[Span]:
        """Where something is said, between pauses."""
        return track.activity(track.whole, self._speech).runs(self.pause)

    def read_run(self, track: Track, run: Span, *, closed: bool) -> list[Word]:
        """What `read` finds in one of the `runs` of a long recording."""
        activity = track.activity(track.whole, self._speech)
        utterances = activity.utterances(self.pause)
        own = _within(utterances, run)
        parts = [heard for each in own for heard in self._utterance(track, each, activity, closed)]
        parts = self._without_stirs(parts, activity, utterances, closed)
        return [_word(heard, track, closed) for heard in parts]

    def _without_stirs(
        self, parts: list[_Heard], activity: Activity, utterances: list[Span], closed: bool
    ) -> list[_Heard]:
        """A stir beside a word is not reported, and never forced to be a word."""
        stirs = _stirs(activity, utterances, closed and self.lesson.label == "text")
        return [heard for heard in parts if not (heard.fault and heard.span in stirs)]

    def _cut(
        self, track: Track, span: Span, activity: Activity, given: bool, closed: bool
    ) -> list[_Heard]:
        main = trimmed(span, activity, given)
        if given and span.length <= _ONE_WORD * track.rate:
            return [self._hear(track, activity, main)]
        utterances = _within(activity.utterances(self.pause), span) or [main]
        short = main.length <= self._longest
        if short and len(utterances) == 1:
            return self._utterance(track, main, activity, closed=False)
        forced = closed and not short
        parts = [h for each in utterances for h in self._utterance(track, each, activity, forced)]
        parts = self._without_stirs(parts, activity, utterances, closed) or parts
        if not short:
            return parts
        # A clip no longer than the examples is one of them, unless its parts are plainly words.
        whole, fitting = (
            self._hear(track, activity, main),
            [heard for heard in parts if not heard.fault],
        )
        better = len(fitting) > 1 and _excess(fitting) < whole.match.excess
        if fitting and (whole.fault or better):
            return fitting if closed else parts
        return [whole]

    def _utterance(
        self, track: Track, span: Span, activity: Activity, closed: bool
    ) -> list[_Heard]:
        """One word if that fits; else the words that can be found in it, if any."""
        whole = self._hear(track, activity, span)
        plain = not whole.fault and span.length <= _PLAIN * whole.match.length
        if plain or self.lesson.label == "speaker":
            return [whole]
        frames, long = track.frames(span), span.length > self._longest
        query = self.lesson.space.query(frames)
        found = self.templates.occurrences(query, track.rate, closed and long)
        spans = (Span(frames.first + start, frames.first + end) for start, end in found)
        heard = [self._hear(track, activity, each.widened(0, span)) for each in spans]
        fitting = [each for each in heard if not each.fault]
        explained = sum(activity.amount(each.span) for each in fitting) / activity.amount(span)
        if explained >= _EXPLAINED and len(fitting) > 1 and _excess(fitting) < whole.match.excess:
            return _with_gaps(heard, span, activity)
        several = len(fitting) > 1 or span.length > 2 * self._longest
        if closed and several and heard and _excess(heard) < _STRING_GAIN * whole.match.excess:
            return _with_gaps(heard, span, activity)
        sure = [
            each
            for each in fitting
            if activity.parted(each.span) or (long and each.match.excess <= self._amid)
        ]
        return _with_gaps(sure, span, activity) if sure and whole.fault else [whole]

    def _hear(self, track: Track, activity: Activity, span: Span) -> _Heard:
        judged = span.widened(0, Span(0, span.start + MAX_EXAMPLE_SECONDS * track.rate))
        match = self.templates.match(self.lesson.space.query(track.frames(judged)))
        pace = match.length / span.length if self.lesson.label == "text" else 1
        if 1 / _MOST_PACE <= pace <= _MOST_PACE:
            faint = activity.short_of(span, self._needed[match.candidates[0].text])
            return _Heard(span, match, "poor fit" if match.excess > 1 else faint)
        unlikely = tuple(replace(candidate, score=0.0) for candidate in match.candidates)
        match = match._replace(candidates=unlikely, excess=max(match.excess, _MOST_PACE))
        return _Heard(span, match, "too short" if pace > 1 else "poor fit")

    @staticmethod
    def _with_absences(words: list[Word], track: Track, span: Span) -> list[Word]:
        lost = (
            Word(None, *_seconds(each, track), 0.0, (), "no face") for each in track.absences(span)
        )
        return sorted([*words, *lost], key=lambda word: word.start)


def _speech(takes: Sequence[Take]) -> dict[str, float]:
    """The strength of each stream from which something may be one of these."""
    faintest = {name: min(take.peaks[name] for take in takes) for name in takes[0].peaks}
    return {
        name: min(max(_FAINT * peak, SENSES[name].speech[0]), SENSES[name].speech[1])
        for name, peak in faintest.items()
    }


def _within(spans: list[Span], limits: Span) -> list[Span]:
    return [inside for span in spans if (inside := span.widened(0, limits)).length > 0]


def _with_gaps(heard: list[_Heard], span: Span, activity: Activity) -> list[_Heard]:
    """The speech between the words that were found is unknown, and has no candidates."""
    edges = [span.start, *(edge for each in heard for edge in each.span), span.end]
    gaps = [Span(*pair) for pair in zip(edges[::2], edges[1::2], strict=True)]
    least = min(activity.amount(each.span) for each in heard) / 2
    spoken = [g for g in gaps if g.length > BRIEF * activity.rate and activity.amount(g) > least]
    return heard + [_Heard(gap, Match((), math.inf, 0), "poor fit") for gap in spoken]


def _stirs(activity: Activity, utterances: list[Span], any_length: bool) -> set[Span]:
    """The utterances, as a rule brief ones, that are faint beside a near neighbour."""
    stirs = set()
    for index, utterance in enumerate(utterances):
        reach = utterance.widened(LONGEST_PAUSE * activity.rate, activity.span)
        beside = utterances[max(index - 2, 0) : index + 3]
        near = [each for each in beside if each.end > reach.start and each.start < reach.end]
        brief = any_length or utterance.length <= BRIEF * activity.rate
        if brief and utterance not in activity.main(near):
            stirs.add(utterance)
    return stirs


def _excess(heard: list[_Heard]) -> float:
    return fmean([each.match.excess for each in heard], [each.span.length for each in heard])


def _word(heard: _Heard, track: Track, closed: bool) -> Word:
    candidates = heard.match.candidates
    reason = None if closed and candidates else heard.fault
    text, score = None if reason else candidates[0].text, candidates[0].score if candidates else 0.0
    return Word(text, *_seconds(heard.span, track), score, candidates, reason)


def _turns(words: list[Word]) -> list[Word]:
    """A speaker's utterances in a row, as one."""
    turns: list[Word] = []
    for word in words:
        if turns and turns[-1].text == word.text and word.start - turns[-1].end < _TURN_PAUSE:
            before = turns.pop()
            surer = max(before, word, key=lambda each: each.score)
            word = replace(surer, start=before.start, end=word.end)
        turns.append(word)
    return turns


def _seconds(span: Span, track: Track) -> tuple[float, float]:
    return round(span.start / track.rate, 3), round(span.end / track.rate, 3)
