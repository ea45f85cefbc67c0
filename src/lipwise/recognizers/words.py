"""Reading a stretch of a recording as one word or, if it is long, as timed words between pauses."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from threading import Event
from typing import NamedTuple

import numpy as np

from lipwise.frames import VIDEO_RATE, Frames, Span
from lipwise.modelfile import ModelFile
from lipwise.recognizers.classifier import Calibration, Classifier
from lipwise.results import Word
from lipwise.runtime import Graph, threads_for
from lipwise.streams import activity
from lipwise.streams.encoder import Encoder
from lipwise.streams.lips import LipOptions
from lipwise.streams.reel import Featured, Reel
from lipwise.streams.senses import USES, blank_signals, signals_of
from lipwise.streams.signal import Signal

KIND = "words"
GRAPHS = {"lips": "front", "voice": "voice"}  # the name in a model file of each stream's front
CONTEXT = 24  # frames on either side of a span that the network also sees
MARGIN = 6  # frames of stillness that are kept round the movement in a clip

_NEARBY = 3  # frames round a span whose motion counts: lips move before the sound starts
_ONE_WORD = 1.5 * VIDEO_RATE  # frames up to which a given span is always one word
_MOST_FORCED = 500  # frames read when a long, still recording must get an answer


@dataclass(frozen=True)
class Manner:
    """What the training examples were like, which decides how a recording is cut."""

    spans: bool  # they were spans with context, not whole clips
    connected: bool  # they followed each other without pauses
    longest: int  # frames up to which a clip is taken to be one example
    pause: int  # frames of stillness that part two words
    motion: float  # the least that counts as speaking
    window: int = 0  # if not 0, they were clips of so many frames with the word in the middle

    @classmethod
    def of(cls, stored: Mapping[str, object]) -> "Manner":
        return cls(**{name: cls.__annotations__[name](value) for name, value in stored.items()})

    def utterances(self, motion: np.ndarray, span: Span) -> list[Span]:
        return activity.utterances(motion, span.first, self.motion, self.pause)

    def word_in(self, span: Span, motion: np.ndarray) -> Span:
        """A marked span is the word itself. A clip loses the stillness at its ends, if it moves."""
        moving = [] if self.spans or span.length <= self.window else self.utterances(motion, span)
        return Span(moving[0].start, moving[-1].end).widened(0, span) if moving else span

    def clip(self, word: Span, room: Span) -> Span:
        """The frames that stand for a word, unless the examples were spans."""
        if not self.window:
            return word.widened(MARGIN, room)
        length = max(self.window, word.stop - word.first)
        start = round((word.start + word.end - length) / 2)
        start = max(min(start, room.stop - length), room.first)
        return Span(start, min(start + length, room.stop))


class Heard(NamedTuple):
    """A stretch that may be a word."""

    span: Span
    state: np.ndarray
    still: bool = False
    wordless: bool = False  # the network puts all of it between words


@dataclass(frozen=True)
class WordReader:
    lips: Encoder | None
    voice: Graph | None
    classifier: Classifier
    manner: Manner
    boundary: bool  # the head is told which frames are the word's

    @classmethod
    def of(cls, content: ModelFile) -> "WordReader":
        about, arrays = content.description, content.arrays
        threads = threads_for(about["macs"])
        fronts = {s: Graph(content.graphs[GRAPHS[s]], threads) for s in USES[about["stream"]]}
        classifier = Classifier(
            tuple(map(str, about["labels"])),
            Graph(content.graphs["head"], threads),
            arrays["weight"],
            arrays["bias"],
            arrays["prototypes"],
            arrays["lengths"],
            Calibration(**{name: float(value) for name, value in about["calibration"].items()}),
        )
        manner = Manner.of(about["manner"])
        lips = Encoder(fronts["lips"], int(about["reach"])) if "lips" in fronts else None
        boundary = bool(about["architecture"].get("boundary"))
        return cls(lips, fronts.get("voice"), classifier, manner, boundary)

    @property
    def labels(self) -> tuple[str, ...]:
        return self.classifier.labels

    def try_out(self) -> None:
        """Run a blank clip through, so that parts which do not fit fail now and not in a batch."""
        classifier, both = self.classifier, Span(0, 2)
        states = self._states(self.over(blank_signals(2)), both, both)
        candidates, _ = classifier.guess(classifier.pool(states, both), 2)
        shapes_fit = len(classifier.prototypes) == len(self.labels) <= len(classifier.bias)
        if not (shapes_fit and 0 <= candidates[0].score <= 1):
            raise ValueError("the model's parts do not fit together")

    warm_up = try_out

    def open(
        self, options: LipOptions, streams: tuple[str, ...], path: Path, threads: int, stop: Event
    ) -> Featured:
        return self.over(signals_of(path, streams, options, threads, stop)[0])

    def over(self, signals: Mapping[str, Signal]) -> Featured:
        return Featured(Reel(signals), self.lips, self.voice)

    @property
    def pause(self) -> float:
        return self.manner.pause / VIDEO_RATE

    def runs(self, opened: Featured) -> list[Span]:
        """Where something is said, between pauses."""
        whole = Span(0, len(opened.reel))
        return self.manner.utterances(opened.reel.motion(whole), whole)

    def read_run(self, opened: Featured, run: Span, *, closed: bool) -> list[Word]:
        """What `read` finds in one of the `runs` of a long recording."""
        room = run.widened(self.manner.pause, Span(0, len(opened.reel)))
        return [self._word(each, opened.reel, closed) for each in self._each(opened, [run], room)]

    def read(self, opened: Featured, span: Span, *, given: bool, closed: bool) -> list[Word]:
        """The words and unknown stretches in `span`, which is `given` if the user marked it."""
        reel = opened.reel
        words = [
            self._word(heard, reel, closed) for heard in self._cut(opened, span, given, closed)
        ]
        if not words:
            words = [Word(None, *_seconds(span), 0.0, reason=reel.nothing)]
        for absence in reel.absences(span):
            words.append(Word(None, *_seconds(absence), 0.0, reason="no face"))
        return sorted(words, key=lambda word: word.start)

    def _cut(self, opened: Featured, span: Span, given: bool, closed: bool) -> list[Heard]:
        if given and span.length <= _ONE_WORD:
            return [self.hear(opened, span)]
        utterances = self.manner.utterances(opened.reel.motion(span), span)
        short = span.length <= self.manner.longest
        found = [] if short and len(utterances) < 2 else list(self._each(opened, utterances, span))
        # A clip as long as the examples is one of them, unless its parts are plainly words.
        if short and sum(self.classifier.guess(h.state, h.span.length).fits for h in found) < 2:
            return [self.hear(opened, span)]
        if closed and all(heard.wordless for heard in found):
            forced = found[0].span if found else Span(span.start, span.start + _MOST_FORCED)
            return [self.hear(opened, forced.widened(0, span))]
        return found

    def hear(self, opened: Featured, span: Span) -> Heard:
        """Take `span` as one word, in the way that training did."""
        whole = Span(0, len(opened.reel))
        nearby = span.widened(_NEARBY, whole)
        motion = opened.reel.motion(nearby)
        still = bool(motion.max() <= self.manner.motion)
        if self.manner.spans:
            states = self._states(opened, span.widened(CONTEXT, whole), span)
            return Heard(span, self.classifier.pool(states, span), still)
        inside = motion[span.first - nearby.first : span.stop - nearby.first]
        room = whole if self.manner.window else span
        return self._hear_clip(opened, self.manner.word_in(span, inside), room, still)

    def _hear_clip(self, opened: Featured, moving: Span, room: Span, still: bool = False) -> Heard:
        clip = self.manner.clip(moving, room)
        return Heard(moving, self.classifier.pool(self._states(opened, clip, moving), clip), still)

    def _each(self, opened: Featured, utterances: list[Span], span: Span) -> Iterator[Heard]:
        middles = [(before.end + after.start) // 2 for before, after in pairwise(utterances)]
        rooms = pairwise([span.start, *middles, span.end])
        for utterance, edges in zip(utterances, rooms, strict=False):
            room = Span(*edges)
            if self.manner.spans:
                yield from self._hear_run(opened, utterance.widened(0, room), room)
            else:
                yield self._hear_clip(opened, utterance.widened(0, room), room)

    def _hear_run(self, opened: Featured, utterance: Span, room: Span) -> Iterator[Heard]:
        """Let the network say where the words of an utterance are."""
        seen = utterance.widened(CONTEXT, Span(0, len(opened.reel)))
        states = self._states(opened, seen, utterance)
        words = self.classifier.segment(states, utterance.widened(2 * MARGIN, room))
        if not words:
            yield Heard(utterance, self.classifier.pool(states, utterance), wordless=True)
            return
        for word in words if self.manner.connected else [Span(words[0].start, words[-1].end)]:
            yield Heard(word.widened(0, room), self.classifier.pool(states, word))

    def _states(self, opened: Featured, span: Span, word: Span) -> Frames:
        frames = opened.frames(span)
        if self.boundary:
            values = np.column_stack([frames.values, word.coverage(frames.first, len(frames))])
            frames = replace(frames, values=values)
        return self.classifier.states(frames)

    def _word(self, heard: Heard, reel: Reel, closed: bool) -> Word:
        candidates, fits = self.classifier.guess(heard.state, heard.span.length)
        reason = None
        if heard.wordless or not (closed or (fits and not heard.still)):
            reason = reel.nothing if heard.still else "poor fit"
        text, score = None if reason else candidates[0].text, candidates[0].score
        return Word(text, *_seconds(heard.span), score, candidates, reason)


def _seconds(span: Span) -> tuple[float, float]:
    return round(span.start / VIDEO_RATE, 3), round(span.end / VIDEO_RATE, 3)
