"""One or both streams of a recording on the video's clock, as a word network takes them."""

from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from threading import Event

import numpy as np

from lipwise.errors import MediaError
from lipwise.frames import TICK, VIDEO_RATE, Frames, Span
from lipwise.runtime import Graph
from lipwise.streams import activity, voice
from lipwise.streams.encoder import Encoded, Encoder
from lipwise.streams.lips import LipOptions
from lipwise.streams.loudness import Loudness, loudness
from lipwise.streams.senses import SENSES
from lipwise.streams.signal import Signal

_HOPS = voice.RATE // VIDEO_RATE  # frames of the voice to a crop


class Reel:
    """Where there are lips, they say how long it is and when something is said."""

    rate = VIDEO_RATE

    def __init__(self, signals: Mapping[str, Signal]) -> None:
        self.signals = signals

    @classmethod
    def open(
        cls, options: LipOptions, streams: tuple[str, ...], path: Path, threads: int, stop: Event
    ) -> "Reel":
        """Raises `MediaError` unless the recording has all the streams."""
        return cls({name: SENSES[name].signal(path, options, threads, stop) for name in streams})

    def __len__(self) -> int:
        lips = self.signals.get("lips")
        return len(lips) if lips else -(-len(self.signals["voice"]) // _HOPS)

    @cached_property
    def key(self) -> str:
        """Equal for recordings with equal content and settings."""
        return "".join(signal.key for signal in self.signals.values())

    @property
    def nothing(self) -> str:
        """The reason for "unknown" when nothing goes on."""
        return SENSES[min(self.signals)].nothing

    def span(self, start: float | None = None, end: float | None = None) -> Span:
        """The frames between two times in seconds, and at least one."""
        try:
            if "lips" in self.signals:
                return self.signals["lips"].span(start, end)
        except MediaError:
            if "voice" not in self.signals:
                raise
        first, last = (at / _HOPS for at in self.signals["voice"].span(start, end))
        first = min(first, len(self) - 1)
        return Span(first, len(self) if end is None else min(max(last, first + 1), len(self)))

    def sound(self, span: Span) -> np.ndarray:
        """(time, TICK), with silence where the sound has ended."""
        signal, sound = self.signals["voice"], np.zeros((span.stop - span.first, TICK), np.float32)
        first, stop = span.first * _HOPS, min(span.stop * _HOPS, len(signal))
        if first < stop:
            sound.reshape(-1, voice.HOP)[: stop - first] = signal.read(first, stop)[0]
        return sound

    def motion(self, span: Span) -> np.ndarray:
        """That of the lips or, where none are seen, the voice's strength on the same scale."""
        lips = self.signals.get("lips")
        if not lips:
            return self.strength(span)
        motion = activity.motion(lips, span)
        for lost in activity.absences(lips, span) if "voice" in self.signals else []:
            motion[lost.first - span.first : lost.stop - span.first] = self.strength(lost)
        return motion

    def strength(self, span: Span) -> np.ndarray:
        """The voice's, on the scale of motion."""
        own = self._loudness.strength[span.first * _HOPS : span.stop * _HOPS]
        return own.reshape(-1, _HOPS).max(1) * activity.SPEECH

    def clarity(self, span: Span) -> np.ndarray:
        """The voice's, from 0 to 1, for each of its own frames."""
        return self._loudness.clarity[span.first * _HOPS : span.stop * _HOPS]

    def absences(self, span: Span) -> list[Span]:
        """The stretches in which the face is lost, if there is nothing else to go by."""
        return [] if "voice" in self.signals else activity.absences(self.signals["lips"], span)

    @cached_property
    def _loudness(self) -> Loudness:
        """As long as the reel."""
        length, own = len(self) * _HOPS, loudness(self.signals["voice"])
        return Loudness(
            *(np.pad(x[:length], (0, max(length - len(x), 0))).astype("f4") for x in own)
        )


class Featured:
    """A reel's features on demand: those of the lips, then those of the voice.

    A stream that the network takes and the reel lacks counts as zeros, as it did in training.
    """

    rate = VIDEO_RATE

    def __init__(self, reel: Reel, lips: Encoder | None, sound: Graph | None) -> None:
        self.reel, self.span, self._sound = reel, reel.span, sound
        self._lips = (
            Encoded(reel.signals["lips"], lips) if lips and "lips" in reel.signals else None
        )
        self._both = bool(lips and sound)

    def frames(self, span: Span) -> Frames:
        """The voice is levelled over the very span, so its features cannot be shared."""
        seen = self._lips.frames(span.first, span.stop) if self._lips else None
        if self._sound and "voice" in self.reel.signals:
            heard = self._sound(self.reel.sound(span)[None])[0][0]
            parts = [seen.values if seen else np.zeros_like(heard)] * self._both + [heard]
            return Frames(np.hstack(parts), np.ones(len(heard), np.float32), self.rate, span.first)
        if seen is None:
            raise ValueError("the model has no graph for its stream")
        values = np.hstack([seen.values, np.zeros_like(seen.values)]) if self._both else seen.values
        return Frames(values, seen.weights, self.rate, span.first)
