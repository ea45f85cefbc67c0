"""What differs between lips and voice, as data, and the encoder files that go with each."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple, Protocol

import numpy as np

from lipwise import modelfile
from lipwise.errors import AbsentStreamError, MediaError, ModelError, UsageError
from lipwise.frames import CROP, SAMPLE_RATE, VIDEO_RATE, VIEW, Span
from lipwise.presets import BUNDLED_FOLDER
from lipwise.runtime import Graph
from lipwise.sound.analysis import Analysis
from lipwise.sound.extractor import Extractor
from lipwise.streams import activity, lips, voice
from lipwise.streams.encoder import Encoder, network_view
from lipwise.streams.lips import LipOptions
from lipwise.streams.loudness import loudness
from lipwise.streams.signal import Form, HeldSignal, Rows, Signal

ENCODER_KIND = "encoder"
LOG_MEL = Analysis("logmel")
USES = {"lips": ("lips",), "voice": ("voice",), "both": ("lips", "voice")}


class Gauge(NamedTuple):
    """Measures a span of one signal, frame by frame."""

    strength: Callable[[Span], np.ndarray]  # how much is going on
    clarity: Callable[[Span], np.ndarray]  # how far the stream can be trusted, from 0 to 1


@dataclass(frozen=True)
class Sense:
    name: str
    form: Form
    signal: Callable[[Path, LipOptions, int, Event | None], Signal]
    entry: Callable[[Path, LipOptions], Path]  # where the cache keeps that signal
    rows: Callable[[Path, LipOptions], Iterable[Rows]]  # and what fills it
    prepare: Callable[[np.ndarray], np.ndarray]  # a signal's frames to an encoder's input
    preprocessing: dict[str, Any]  # what `signal` and `prepare` do, as a model file records it
    gauge: Callable[[Signal], Gauge]
    speech: tuple[float, float]  # the strength of speech: from the faintest to the ordinary
    dead: float  # the strength that it never reaches if the device was off
    edge: float  # the share of its greatest strength at which a word begins and ends
    stray: float  # the share of a word's strength under which what is beside it is no part of it
    margin: float  # seconds kept on either side of a word, at most
    pause: float  # seconds of nothing that end an utterance
    say: tuple[float, float]  # its weight beside another stream, at no clarity and at full
    nothing: str  # the reason for "unknown" when nothing goes on


def _log_mel(rows: np.ndarray) -> np.ndarray:
    return Extractor(LOG_MEL).whole([rows.reshape(-1)])[None]


def _lip_gauge(signal: Signal) -> Gauge:
    return Gauge(
        lambda span: activity.motion(signal, span),
        lambda span: np.concatenate([weights for _, weights in signal.chunks(span)]),
    )


def _voice_gauge(signal: Signal) -> Gauge:
    strength, clarity = loudness(signal)
    return Gauge(
        lambda span: strength[span.first : span.stop], lambda span: clarity[span.first : span.stop]
    )


SENSES = {
    "lips": Sense(
        "lips",
        lips.FORM,
        lambda path, options, threads, cancelled: options.signal(path, threads, cancelled),
        lips.entry,
        lips.rows,
        network_view,
        {"rate": VIDEO_RATE, "crop": CROP, "view": VIEW},
        _lip_gauge,
        speech=(activity.LEAST_MOTION, activity.SPEECH),
        dead=0.0,
        edge=0.25,
        stray=0.4,
        margin=0.04,
        pause=activity.PAUSE,
        say=(0.0, 1.0),
        nothing="still mouth",
    ),
    "voice": Sense(
        "voice",
        voice.FORM,
        lambda path, options, threads, cancelled: voice.voice_signal(path, cancelled),
        lambda path, options: voice.entry(path),
        lambda path, options: voice.rows(path),
        _log_mel,
        {"rate": SAMPLE_RATE, "hop": voice.HOP, "bands": LOG_MEL.bands},
        _voice_gauge,
        speech=(1.0, 1.0),
        dead=0.5,
        edge=0.08,
        stray=0.2,
        margin=0.06,
        pause=0.25,
        say=(0.0, 3.0),
        nothing="silence",
    ),
}


def streams_of(use: str) -> tuple[str, ...]:
    if use not in USES:
        raise UsageError(f"use is {use!r}; choose one of {', '.join(USES)}")
    return USES[use]


def use_of(streams: Iterable[str]) -> str:
    return {own: use for use, own in USES.items()}[tuple(streams)]


def signals_of(
    path: Path, streams: tuple[str, ...], options: LipOptions, threads: int, cancelled: Event | None
) -> tuple[dict[str, Signal], dict[str, MediaError]]:
    """Those of the streams that a recording has, and at least one; and why it lacks the others."""
    signals, absent = {}, dict[str, MediaError]()
    for name in streams:
        try:
            signals[name] = SENSES[name].signal(path, options, threads, cancelled)
        except AbsentStreamError as error:
            absent[name] = error
    if not signals:
        raise absent[streams[0]]
    return signals, absent


def blank_signals(frames: int) -> dict[str, Signal]:
    """Every stream, with nothing in it for so many frames of video."""
    signals: dict[str, Signal] = {}
    for name, sense in SENSES.items():
        values = np.zeros(
            (frames * sense.form.rate // VIDEO_RATE, *sense.form.shape), sense.form.dtype
        )
        signals[name] = HeldSignal(Path(), sense.form, values, np.ones(len(values), np.float32))
    return signals


class Source(Protocol):
    """An encoder in a form that can be stored, or sent to another machine."""

    @property
    def about(self) -> dict[str, Any]: ...

    def unpack(self) -> Encoder: ...


@dataclass(frozen=True)
class Packed:
    """An encoder as files hold it: that of an encoder file, or the copy in a taught model."""

    stream: str
    about: dict[str, Any]  # its name, reach, stride and width, and how to match its frames
    graph: bytes

    def unpack(self) -> Encoder:
        """Raises `ValueError` or the like if its parts do not fit together."""
        sense, about = SENSES[self.stream], self.about
        if about["preprocessing"] != sense.preprocessing:
            raise ValueError("the encoder expects other input")
        encoder = Encoder(
            Graph(self.graph),
            int(about["reach"]),
            int(about["stride"]),
            sense.prepare,
            sense.form == voice.FORM,
        )
        if not (0 <= encoder.reach <= 1000 and 1 <= encoder.stride <= 8):
            raise ValueError("the encoder's reach or stride is out of range")
        blank = np.zeros((2 * encoder.stride, *sense.form.shape), sense.form.dtype)
        if encoder(blank).shape != (2, about["width"]):
            raise ValueError("the encoder gives other frames than it says")
        return encoder


def packed_encoder(path: Path, label: str) -> Packed:
    """From an encoder file, the graph that tells apart the `label`: "text" or "speaker"."""
    content = modelfile.load(path)
    with modelfile.interpreting(path):
        description = content.description
        if description["kind"] != ENCODER_KIND:
            raise ModelError(f"{path}: is not an encoder; leave it out to use the bundled one")
        shared = {key: description[key] for key in ("name", "licence", "preprocessing")}
        packed = Packed(description["stream"], shared | description[label], content.graphs[label])
        packed.unpack()
        return packed


@cache
def bundled_encoder(stream: str, label: str) -> Packed:
    return packed_encoder(BUNDLED_FOLDER / f"{stream}-encoder.lipwise", label)
