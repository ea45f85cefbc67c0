"""A recording in one stream or two, as frames on one clock."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from threading import Event
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from lipwise.errors import MediaError
from lipwise.frames import Frames, Span
from lipwise.streams import activity
from lipwise.streams.encoder import Encoded, Encoder
from lipwise.streams.lips import LipOptions
from lipwise.streams.senses import SENSES, Gauge, Sense, Source, signals_of
from lipwise.streams.signal import Signal

Held = TypeVar("Held", bound=Source)

_MASKING = 0.3  # seconds
_AUDIBLE = 0.45  # the strength down to which the margin of a word holds something of it
_HELD = 0.12  # seconds
_DIP = 0.1  # seconds on either side of a word that stands alone
_LONGEST = 20  # seconds in one utterance, which bounds the memory that reading it takes


@dataclass(frozen=True)
class Activity:
    """How much goes on in each frame of a span, by whichever stream is clearer there."""

    span: Span
    rate: float
    strength: np.ndarray  # 1 where speech begins
    senses: np.ndarray  # the `Sense` that leads in each frame
    edges: np.ndarray  # and its `edge`
    peaks: dict[str, float]  # each stream's greatest strength, in its own unit

    @property
    def still(self) -> bool:
        return bool(self.strength.max() <= 1)

    @property
    def nothing(self) -> str:
        """What to call it if it is still."""
        return self.senses[0].nothing

    def utterances(self, pause: float) -> list[Span]:
        """The same as `runs`, each without its faint ends."""
        return [self._trimmed(run) for run in self.runs(pause)]

    def runs(self, pause: float) -> list[Span]:
        """The stretches between pauses of so many seconds."""
        frames, longest = round(pause * self.rate), round(_LONGEST * self.rate)
        # Just beside a word, an echo or the noise of a room does not fill a pause.
        reach = round(_MASKING * self.rate)
        nearby = sliding_window_view(np.pad(self.strength * self.edges, reach), 2 * reach + 1)
        strength = self.strength * (self.strength >= nearby.max(1) / 2)
        return activity.utterances(strength, self.span.first, 1, frames, longest)

    def main(self, utterances: list[Span]) -> list[Span]:
        """Those that are not mere stirs beside the strongest: a breath, a click or a twitch."""
        if not utterances:
            return []
        # What a sound keeps up tells a word from a knock, however loud that is.
        held = round(_HELD * self.rate)
        peaks = [np.sort(np.pad(self._inside(each), (held, 0)))[-held] for each in utterances]
        least = max(peaks) * self._leader(utterances[int(np.argmax(peaks))]).stray
        return [each for each, peak in zip(utterances, peaks, strict=True) if peak >= least]

    def amount(self, span: Span) -> float:
        return float(self._inside(span).sum())

    def short_of(self, word: Span, needed: Mapping[str, float]) -> str | None:
        """What to call it if the stream that leads never has the strength `needed` of it."""
        near = word.widened(round(_DIP * self.rate), self.span)
        sense = self._leader(near)
        return sense.nothing if self._inside(near).max() < needed[sense.name] else None

    def parted(self, word: Span) -> bool:
        """Whether next to nothing goes on just before it, and just after."""
        reach = round(_DIP * self.rate)
        sides = (Span(edge, edge).widened(reach, self.span) for edge in word)
        faint = self._leader(word).stray * self._inside(word).max()
        return all(np.median(self._inside(side)) < faint for side in sides)

    def _inside(self, span: Span) -> np.ndarray:
        return self.strength[max(span.first - self.span.first, 0) : span.stop - self.span.first]

    def _leader(self, span: Span) -> Sense:
        return self.senses[span.first - self.span.first + self._inside(span).argmax()]

    def _trimmed(self, utterance: Span) -> Span:
        inside, sense = self._inside(utterance), self._leader(utterance)
        first, last = utterance.first + np.flatnonzero(inside >= sense.edge * inside.max())[[0, -1]]
        room = Span(first, last + 1).widened(round(sense.margin * self.rate), self.span)
        faint = min(_AUDIBLE, sense.edge * inside.max())
        first, last = room.first + np.flatnonzero(self._inside(room) >= faint)[[0, -1]]
        return Span(int(first), int(last) + 1).widened(0, self.span)


class _Part:
    """One stream of a track."""

    def __init__(self, sense: Sense, signal: Signal, encoder: Encoder, rate: float) -> None:
        self.sense, self.signal, self._rate = sense, signal, rate
        self._encoded = Encoded(signal, encoder)

    @cached_property
    def _gauge(self) -> Gauge:
        return self.sense.gauge(self.signal)

    def frames(self, span: Span) -> tuple[np.ndarray, np.ndarray]:
        own, picks, there = self._own(span, self._encoded.rate, len(self._encoded))
        frames = self._encoded.frames(own.first, own.stop)
        return frames.values[picks], frames.weights[picks] * there

    def measure(self, what: str, span: Span) -> np.ndarray:
        own, picks, there = self._own(span, self.signal.rate, len(self.signal))
        return getattr(self._gauge, what)(own)[picks] * there

    def say(self, span: Span) -> np.ndarray:
        return np.interp(self.measure("clarity", span), [0, 1], self.sense.say)

    def _own(self, span: Span, rate: float, length: int) -> tuple[Span, np.ndarray, np.ndarray]:
        """A span on another clock, its frame for each of ours, and whether that one exists."""
        wanted = ((np.arange(span.first, span.stop) + 0.5) * rate / self._rate).astype(int)
        nearest = np.minimum(wanted, length - 1)
        return Span(int(nearest[0]), int(nearest[-1]) + 1), nearest - nearest[0], wanted < length


class Front(Generic[Held]):
    """The encoders of a model. It opens recordings as tracks, for any number of threads."""

    def __init__(self, packed: Mapping[str, Held]) -> None:
        self.packed = dict(packed)
        self.encoders = {stream: each.unpack() for stream, each in packed.items()}
        self.widths = {stream: int(each.about["width"]) for stream, each in packed.items()}
        self.rate = max(SENSES[name].form.rate / e.stride for name, e in self.encoders.items())
        self.pause = max(SENSES[name].pause for name in packed)

    def open(
        self,
        options: LipOptions,
        streams: tuple[str, ...],
        path: Path,
        threads: int = 1,
        cancelled: Event | None = None,
    ) -> "Track":
        """The track has those of `streams` that the recording has, and at least one."""
        return self.over(*signals_of(path, streams, options, threads, cancelled))

    def over(
        self, signals: Mapping[str, Signal], absent: Mapping[str, MediaError] | None = None
    ) -> "Track":
        """The track of signals that start together."""
        parts = {
            name: _Part(SENSES[name], signal, self.encoders[name], self.rate)
            for name, signal in signals.items()
        }
        return Track(next(iter(signals.values())).source, self, parts, absent or {})


class Track:
    """Spans count its own frames, which come at the rate of the faster stream."""

    def __init__(
        self,
        source: Path,
        front: Front[Any],
        parts: dict[str, _Part],
        absent: Mapping[str, MediaError],
    ) -> None:
        self.source, self.rate, self.absent = source, front.rate, absent
        self._widths, self._parts = front.widths, parts
        self.seconds = max(len(part.signal) / part.signal.rate for part in parts.values())
        self.whole = Span(0, round(self.seconds * self.rate, 6))

    @property
    def key(self) -> str:
        """Equal for recordings with equal content and settings."""
        return "".join(part.signal.key for part in self._parts.values())

    def signal(self, stream: str) -> Signal | None:
        return self._parts[stream].signal if stream in self._parts else None

    def span(self, start: float | None = None, end: float | None = None) -> Span:
        """The frames between two times in seconds, which one of the streams must cover."""
        spans, errors = [], []
        for part in self._parts.values():
            try:
                own = part.signal.span(start, end)
                spans.append(Span(*(round(at * self.rate / part.signal.rate, 6) for at in own)))
            except MediaError as error:
                errors.append(error)
        if not spans:
            raise errors[0]
        return max(spans, key=lambda span: span.length)

    def frames(self, span: Span) -> Frames:
        """Those that lie mostly inside `span`, and at least one. The streams stand side by side."""
        first = min(math.floor(span.start + 0.5), self.whole.stop - 1)
        span = Span(first, max(math.floor(span.end + 0.5), first + 1))
        if len(self._widths) == 1:
            (part,) = self._parts.values()
            return Frames(*part.frames(span), self.rate, first)
        count = int(span.length)
        values = {
            name: np.zeros((count, width), np.float32) for name, width in self._widths.items()
        }
        says, weights = {name: np.zeros(count) for name in values}, np.zeros(count, np.float32)
        for name, part in self._parts.items():
            values[name], own = part.frames(span)
            says[name], weights = (part.say(span) + 1e-6) * own, np.maximum(weights, own)
        shares = np.transpose(list(says.values()))
        shares /= shares.sum(1, keepdims=True) + 1e-12
        leaning = (shares * len(says)).repeat(list(self._widths.values()), 1).astype(np.float32)
        return Frames(np.hstack(list(values.values())), weights, self.rate, first, leaning)

    def activity(self, span: Span, speech: Mapping[str, float] | None = None) -> Activity:
        """`speech` is the strength at which each stream counts; by default, the faintest."""
        parts, speech = self._parts, speech or {}
        own = {name: part.measure("strength", span) for name, part in parts.items()}
        scaled = np.array([own[n] / speech.get(n, p.sense.speech[0]) for n, p in parts.items()])
        leaders = np.zeros(scaled.shape[1], int)
        if len(parts) > 1:
            leaders = np.argmax([part.say(span) for part in parts.values()], 0)
        return Activity(
            span,
            self.rate,
            scaled[leaders, np.arange(len(leaders))],
            np.array([part.sense for part in parts.values()])[leaders],
            np.array([part.sense.edge for part in parts.values()])[leaders],
            {name: round(float(strength.max()), 4) for name, strength in own.items()},
        )

    def absences(self, span: Span) -> list[Span]:
        """The stretches in which the face is lost, if there is nothing else to go by."""
        if list(self._parts) != ["lips"]:
            return []
        signal = self._parts["lips"].signal
        scale = self.rate / signal.rate
        found = activity.absences(signal, Span(span.start / scale, span.end / scale))
        return [Span(start * scale, end * scale) for start, end in found]
