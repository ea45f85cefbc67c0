"""Reading a stretch of a recording as one word or, if it is long, as timed words between pauses."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from threading import Event
from typing import NamedTuple

import numpy as np

from lipwise.frames import CROP, VIDEO_RATE, Frames, Span
from lipwise.modelfile import ModelFile
from lipwise.recognizers.classifier import Calibration, Classifier
from lipwise.results import Word
from lipwise.runtime import Graph, threads_for
from lipwise.streams import activity
from lipwise.streams.encoder import Encoded, Encoder
from lipwise.streams.lips import LipOptions
from lipwise.streams.senses import SENSES
from lipwise.streams.signal import Signal

KIND = "words"
PREPROCESSING = SENSES["lips"].preprocessing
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

    def utterances(self, motion: np.ndarray, span: Span) -> list[Span]:
        return activity.utterances(motion, span.first, self.motion, self.pause)

    def word_in(self, span: Span, motion: np.ndarray) -> Span:
        """A marked span is the word itself. A clip loses the stillness at its ends, if it moves."""
        moving = [] if self.spans else self.utterances(motion, span)
        return Span(moving[0].start, moving[-1].end).widened(0, span) if moving else span


class Heard(NamedTuple):
    """A stretch that may be a word."""

    span: Span
    state: np.ndarray
    still: bool = False
    wordless: bool = False  # the network puts all of it between words


@dataclass(frozen=True)
class WordReader:
    encoder: Encoder
    classifier: Classifier
    manner: Manner

    @classmethod
    def of(cls, content: ModelFile) -> "WordReader":
        about, arrays = content.description, content.arrays
        threads = threads_for(about["macs"])
        front, head = (Graph(content.graphs[name], threads) for name in ("front", "head"))
        classifier = Classifier(
            tuple(map(str, about["labels"])),
            head,
            arrays["weight"],
            arrays["bias"],
            arrays["prototypes"],
            arrays["lengths"],
            Calibration(**{name: float(value) for name, value in about["calibration"].items()}),
        )
        kinds = Manner.__annotations__
        manner = Manner(**{name: kind(about["manner"][name]) for name, kind in kinds.items()})
        return cls(Encoder(front, int(about["reach"])), classifier, manner)

    @property
    def labels(self) -> tuple[str, ...]:
        return self.classifier.labels

    def try_out(self) -> None:
        """Run a blank clip through, so that parts which do not fit fail now and not in a batch."""
        classifier = self.classifier
        features = self.encoder(np.zeros((2, CROP, CROP), np.uint8))
        states = classifier.states(Frames(features, np.ones(2), VIDEO_RATE, 0))
        candidates, _ = classifier.guess(classifier.pool(states, Span(0, 2)), 2)
        shapes_fit = len(classifier.prototypes) == len(self.labels) <= len(classifier.bias)
        if not (shapes_fit and 0 <= candidates[0].score <= 1):
            raise ValueError("the model's parts do not fit together")

    warm_up = try_out

    def open(
        self, options: LipOptions, streams: tuple[str, ...], path: Path, threads: int, stop: Event
    ) -> Encoded:
        return Encoded(options.signal(path, threads, stop), self.encoder)

    def over(self, signals: Mapping[str, Signal]) -> Encoded:
        return Encoded(signals["lips"], self.encoder)

    @property
    def pause(self) -> float:
        return self.manner.pause / VIDEO_RATE

    def runs(self, encoded: Encoded) -> list[Span]:
        """Where the lips move, between pauses."""
        whole = Span(0, len(encoded.signal))
        return self.manner.utterances(activity.motion(encoded.signal, whole), whole)

    def read_run(self, encoded: Encoded, run: Span, *, closed: bool) -> list[Word]:
        """What `read` finds in one of the `runs` of a long recording."""
        room = run.widened(self.manner.pause, Span(0, len(encoded.signal)))
        return [
            self._word(each, encoded.signal, closed) for each in self._each(encoded, [run], room)
        ]

    def read(self, encoded: Encoded, span: Span, *, given: bool, closed: bool) -> list[Word]:
        """The words and unknown stretches in `span`, which is `given` if the user marked it."""
        signal = encoded.signal
        words = [
            self._word(heard, signal, closed) for heard in self._cut(encoded, span, given, closed)
        ]
        if not words:
            words = [Word(None, *_seconds(span, signal), 0.0, reason="still mouth")]
        for absence in activity.absences(signal, span):
            words.append(Word(None, *_seconds(absence, signal), 0.0, reason="no face"))
        return sorted(words, key=lambda word: word.start)

    def _cut(self, encoded: Encoded, span: Span, given: bool, closed: bool) -> list[Heard]:
        if given and span.length <= _ONE_WORD:
            return [self.hear(encoded, span)]
        utterances = self.manner.utterances(activity.motion(encoded.signal, span), span)
        short = span.length <= self.manner.longest
        found = [] if short and len(utterances) < 2 else list(self._each(encoded, utterances, span))
        # A clip as long as the examples is one of them, unless its parts are plainly words.
        if short and sum(self.classifier.guess(h.state, h.span.length).fits for h in found) < 2:
            return [self.hear(encoded, span)]
        if closed and all(heard.wordless for heard in found):
            forced = found[0].span if found else Span(span.start, span.start + _MOST_FORCED)
            return [self.hear(encoded, forced.widened(0, span))]
        return found

    def hear(self, encoded: Encoded, span: Span) -> Heard:
        """Take `span` as one word, in the way that training did."""
        whole = Span(0, len(encoded.signal))
        nearby = span.widened(_NEARBY, whole)
        motion = activity.motion(encoded.signal, nearby)
        still = bool(motion.max() <= self.manner.motion)
        if self.manner.spans:
            states = self._states(encoded, span.widened(CONTEXT, whole))
            return Heard(span, self.classifier.pool(states, span), still)
        inside = motion[span.first - nearby.first : span.stop - nearby.first]
        return self._hear_clip(encoded, self.manner.word_in(span, inside), span, still)

    def _hear_clip(self, encoded: Encoded, moving: Span, room: Span, still: bool = False) -> Heard:
        clip = moving.widened(MARGIN, room)
        return Heard(moving, self.classifier.pool(self._states(encoded, clip), clip), still)

    def _each(self, encoded: Encoded, utterances: list[Span], span: Span) -> Iterator[Heard]:
        middles = [(before.end + after.start) // 2 for before, after in pairwise(utterances)]
        rooms = pairwise([span.start, *middles, span.end])
        for utterance, edges in zip(utterances, rooms, strict=False):
            room = Span(*edges)
            if self.manner.spans:
                yield from self._hear_run(encoded, utterance.widened(0, room), room)
            else:
                yield self._hear_clip(encoded, utterance.widened(0, room), room)

    def _hear_run(self, encoded: Encoded, utterance: Span, room: Span) -> Iterator[Heard]:
        """Let the network say where the words of an utterance are."""
        states = self._states(encoded, utterance.widened(CONTEXT, Span(0, len(encoded.signal))))
        words = self.classifier.segment(states, utterance.widened(2 * MARGIN, room))
        if not words:
            yield Heard(utterance, self.classifier.pool(states, utterance), wordless=True)
            return
        for word in words if self.manner.connected else [Span(words[0].start, words[-1].end)]:
            yield Heard(word.widened(0, room), self.classifier.pool(states, word))

    def _states(self, encoded: Encoded, span: Span) -> Frames:
        return self.classifier.states(encoded.frames(span.first, span.stop))

    def _word(self, heard: Heard, signal: Signal, closed: bool) -> Word:
        candidates, fits = self.classifier.guess(heard.state, heard.span.length)
        reason = None
        if heard.wordless or not (closed or (fits and not heard.still)):
            reason = "still mouth" if heard.still else "poor fit"
        text, score = None if reason else candidates[0].text, candidates[0].score
        return Word(text, *_seconds(heard.span, signal), score, candidates, reason)


def _seconds(span: Span, signal: Signal) -> tuple[float, float]:
    return round(span.start / signal.rate, 3), round(span.end / signal.rate, 3)
