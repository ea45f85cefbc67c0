"""Reading a recording as sentences: whole if it is short, and else between its pauses."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice, pairwise
from pathlib import Path
from threading import Event
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipwise.frames import VIDEO_RATE, Frames, Span
from lipwise.modelfile import ModelFile
from lipwise.recognizers.classifier import log_softmax
from lipwise.recognizers.sentences.acoustics import Hearing
from lipwise.recognizers.sentences.decoder import Path as Sentence
from lipwise.recognizers.sentences.decoder import Readings
from lipwise.recognizers.sentences.system import System
from lipwise.results import Candidate, Word
from lipwise.streams import activity
from lipwise.streams.lips import LipOptions
from lipwise.streams.reel import Reel
from lipwise.streams.senses import blank_signals, signals_of
from lipwise.streams.signal import Signal

_CANDIDATES = 5
_RESCORED = 30  # sentences
_RESCORER_SHARE = 0.5  # of the language cost
_SPREAD = 4  # frames on either side: a long run is cut in a pause, not in a brief closure
_MARGIN = 8  # frames of stillness kept round a run
_LONGEST_WHOLE = 90 * VIDEO_RATE
_LINGER = 0.16  # seconds for which a word outlasts the brief peaks of a CTC model

Rescorer = Callable[[Sequence[str]], np.ndarray]  # the cost of each sentence, in nats


class Opened(NamedTuple):
    reel: Reel
    hear: Hearing
    rate: int = VIDEO_RATE

    def span(self, start: float | None = None, end: float | None = None) -> Span:
        return self.reel.span(start, end)


class Transcription(NamedTuple):
    words: list[Word]  # and unknown stretches
    alternatives: tuple[Candidate, ...] = ()


@dataclass(frozen=True)
class SentenceReader:
    """Threads may share it."""

    system: System
    rescorer: Rescorer | None = None

    @classmethod
    def of(cls, content: ModelFile) -> "SentenceReader":
        return cls(System.of(content))

    @property
    def labels(self) -> tuple[str, ...]:
        return self.system.labels

    def try_out(self) -> None:
        """Score a blank clip, so that parts which do not fit fail now and not in a batch."""
        scores = self.over(blank_signals(2)).hear(Span(0, 2)).values
        if scores.shape[1] != len(self.system.topology) or not np.isfinite(scores).all():
            raise ValueError("the model's parts do not fit together")

    def warm_up(self) -> None:
        self.system.decoder.warm_up()

    def open(
        self, options: LipOptions, streams: tuple[str, ...], path: Path, threads: int, stop: Event
    ) -> Opened:
        return self.over(signals_of(path, streams, options, threads, stop)[0])

    def over(self, signals: Mapping[str, Signal]) -> Opened:
        reel = Reel(signals)
        return Opened(reel, self.system.acoustics(reel))

    @property
    def pause(self) -> float:
        return self.system.manner.pause / VIDEO_RATE

    def runs(self, opened: Opened) -> list[Span]:
        """Where something is said, between pauses."""
        whole = Span(0, len(opened.reel))
        return self.system.manner.utterances(opened.reel.motion(whole), whole)

    def read_run(self, opened: Opened, run: Span, *, closed: bool) -> list[Word]:
        piece = run.widened(_MARGIN + _SPREAD, Span(0, len(opened.reel)))
        return self._piece(opened, piece, closed, again=True, nbest=0).words

    def read(self, opened: Opened, span: Span, *, given: bool, closed: bool) -> list[Word]:
        return self.transcribe(opened, span, closed=closed).words

    def transcribe(
        self, opened: Opened, span: Span, *, closed: bool, nbest: int = 0
    ) -> Transcription:
        reel, longest = opened.reel, min(self.system.manner.longest, _LONGEST_WHOLE)
        pieces, long = self._pieces(reel, span), span.length > longest
        if (pieces and not long) or (closed and not pieces):
            pieces = [span.widened(0, Span(0, span.start + longest))]
        parts = [self._piece(opened, piece, closed, long, nbest) for piece in pieces]
        words = [word for part in parts for word in part.words]
        words = words or [_unknown(span, "poor fit" if pieces else reel.nothing)]
        words += [_unknown(absence, "no face") for absence in reel.absences(span)]
        said = [part.alternatives for part in parts if part.alternatives]
        return Transcription(sorted(words, key=lambda word: word.start), _joined(said, nbest))

    def _pieces(self, reel: Reel, span: Span) -> list[Span]:
        motion = sliding_window_view(np.pad(reel.motion(span), _SPREAD), 2 * _SPREAD + 1).max(1)
        runs = activity.utterances(motion, span.first, self.system.manner.motion, VIDEO_RATE)
        middles = [(before.end + after.start) // 2 for before, after in pairwise(runs)]
        rooms = pairwise([span.start, *middles, span.end])
        return [run.widened(_MARGIN, Span(*room)) for run, room in zip(runs, rooms, strict=False)]

    def _piece(
        self, opened: Opened, span: Span, closed: bool, again: bool, nbest: int
    ) -> Transcription:
        system, heard = self.system, opened.hear(span)
        readings = system.decoder.decode(heard.values, system.balance, again)
        if not readings:
            return Transcription([_unknown(span, "too short")])
        ranked, total = self._ranked(readings, nbest)
        best = ranked[0]
        if not (closed or readings.misfit(best) <= system.fit.limit):
            return Transcription([_unknown(span, "poor fit")])
        others = [Candidate(self._text(path), float(np.exp(total - path.cost))) for path in ranked]
        return Transcription(
            list(self._words(best, readings, heard, span, closed)), tuple(others[:nbest])
        )

    def _ranked(self, readings: Readings, nbest: int) -> tuple[list[Sentence], float]:
        """The best sentences, and the cost of all of them together."""
        wanted = max(nbest, _RESCORED) if nbest or self.rescorer else 1
        paths = list(islice(readings.paths(), wanted))
        if self.rescorer and len(paths) > 1:
            changes = self.rescorer(list(map(self._text, paths))) - [p.language for p in paths]
            pairs = zip(paths, _RESCORER_SHARE * changes, strict=True)
            paths = [path._replace(cost=path.cost + change) for path, change in pairs]
            paths.sort(key=lambda path: path.cost)
        return paths, paths[0].cost + log_softmax(-np.array([path.cost for path in paths]))[0]

    def _text(self, path: Sentence) -> str:
        return " ".join(self.system.automaton.words[word] for word in path.said)

    def _words(
        self, path: Sentence, readings: Readings, heard: Frames, span: Span, closed: bool
    ) -> Iterator[Word]:
        names = self.system.automaton.words
        starts = [*(spoken.start for spoken in path.words[1:]), len(heard)]
        for spoken, following in zip(path.words, starts, strict=False):
            if not (closed or heard.weights[spoken.start : spoken.stop].any()):
                continue  # a mere guess of the language's, where the face is lost
            rivals = readings.rivals(spoken)
            stop = min(spoken.stop + lingering(self.system, heard.rate), following)
            yield Word(
                names[spoken.word],
                *seconds(Span(heard.first + spoken.start, heard.first + stop), heard.rate, span),
                round(dict(rivals).get(spoken.word, 0.0), 4),
                tuple(Candidate(names[k], round(p, 4)) for k, p in rivals[:_CANDIDATES]),
            )


def lingering(system: System, rate: float) -> int:
    """The frames by which a word is taken to outlast its states, if they have no durations."""
    return 0 if system.topology.moves.any() else round(_LINGER * rate)


def seconds(frames: Span, rate: float, within: Span) -> tuple[float, float]:
    """Frames at this rate, kept `within` frames of a reel."""
    low, high = within.start / VIDEO_RATE, within.end / VIDEO_RATE
    start, end = (round(float(min(max(edge / rate, low), high)), 3) for edge in frames)
    return start, end


def _unknown(span: Span, reason: str) -> Word:
    return Word(None, *seconds(span, VIDEO_RATE, span), 0.0, reason=reason)


def _joined(parts: Sequence[Sequence[Candidate]], most: int) -> tuple[Candidate, ...]:
    """The likeliest ways to pick one from each."""
    best = [Candidate("", 1.0)] if parts else []
    scale = 1.0  # kept apart, so that the order survives where the product is too small to hold
    for part in parts:
        every = (
            Candidate(f"{a.text} {b.text}".strip(), a.score * b.score / part[0].score)
            for a in best
            for b in part
        )
        best, scale = sorted(every, key=lambda each: -each.score)[:most], scale * part[0].score
    return tuple(replace(each, score=round(each.score * scale, 4)) for each in best)
