"""Writing the features of recordings as arrays, with a picture of each."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from lipwise.corpora import Data, Record, records
from lipwise.errors import MediaError, UsageError
from lipwise.frames import SAMPLE_RATE, Span
from lipwise.jobs.choices import default_use, output_names
from lipwise.jobs.recordings import each_record
from lipwise.media.audio import sample_rate
from lipwise.reports.features import write_features
from lipwise.results import Extraction, OnProgress, followed, ignore
from lipwise.sound.analysis import PRESETS, Analysis
from lipwise.sound.extractor import Extractor
from lipwise.storage import replacing
from lipwise.streams import cache
from lipwise.streams.lips import LipOptions
from lipwise.streams.senses import SENSES, bundled_encoder, streams_of
from lipwise.streams.signal import Signal
from lipwise.streams.track import Front, Track
from lipwise.streams.voice import sample_signal

ENCODER = "encoder"  # the kind of features that `teach` matches
_SECONDS = 10  # read at a time


@cache.in_use()
def features(
    data: Data,
    out: str | PathLike[str],
    *,
    use: str | None = None,
    kind: str | None = None,
    preset: str | None = None,
    pictures: bool = True,
    face: int = 1,
    cropped: bool = False,
    progress: OnProgress = ignore,
    **settings: Any,
) -> list[Extraction]:
    """Write each clip's features as an array and a picture, in DATA's own tree.

    `kind` is "logmel", "mfcc", "plp" or "encoder"; by default MFCC for the voice, and else the
    encoders'. `settings` are fields of `Analysis`, and change the `preset`.
    """
    found = records(data, keep_going=True)
    acoustic = bool(preset or settings or kind not in (None, ENCODER))
    use = use or ("voice" if acoustic else default_use(found))
    if acoustic and (use != "voice" or kind == ENCODER):
        raise UsageError("those settings are for the voice's logmel, mfcc or plp; leave them out")
    analysis = _analysis(kind, preset, settings) if use == "voice" and kind != ENCODER else None
    front = Front({stream: bundled_encoder(stream, "text") for stream in streams_of(use)})
    names = output_names(found, Path(out).absolute())

    def handler(track: Track) -> Callable[[Record, Span], Extraction]:
        return lambda record, span: _write(track, record, span, analysis, names[record], pictures)

    opener = partial(front.open, LipOptions(face, cropped), streams_of(use))
    outcomes = followed(found, each_record(found, opener, handler), "Extracting", progress)
    return [
        outcome if isinstance(outcome, Extraction) else Extraction(record.path, error=str(outcome))
        for record, outcome in outcomes
    ]


def _analysis(kind: str | None, preset: str | None, settings: dict[str, Any]) -> Analysis:
    if (preset := preset or "default") not in PRESETS:
        raise UsageError(f"there is no preset {preset!r}; try {', '.join(PRESETS)}")
    if unknown := set(settings) - set(vars(PRESETS[preset])):
        raise UsageError(f"there is no setting {min(unknown)!r}; try {', '.join(vars(Analysis()))}")
    return replace(PRESETS[preset], **settings, kind=kind or "mfcc")


def _write(
    track: Track, record: Record, span: Span, analysis: Analysis | None, name: Path, draw: bool
) -> Extraction:
    if track.absent:
        raise next(iter(track.absent.values()))
    if analysis:
        values, rate, first = _analysed(track, record, analysis)
    else:
        frames = track.frames(span)
        values, rate, first = frames.values, frames.rate, (frames.first + 0.5) / frames.rate
    array, picture = (Path(f"{name}.features{suffix}") for suffix in (".npy", ".png"))
    with replacing(array, durable=False) as file:
        np.save(file, values)
    senses = {stream: sense for stream, sense in SENSES.items() if track.signal(stream)}
    activity = track.activity(span, {stream: sense.speech[1] for stream, sense in senses.items()})
    utterances = activity.utterances(max(sense.pause for sense in senses.values()))
    speech = tuple((round(a / track.rate, 3), round(b / track.rate, 3)) for a, b in utterances)
    if draw:
        seconds = (span.start / track.rate, span.end / track.rate)
        write_features(picture, seconds, track.signal("voice"), activity.strength, values, speech)
    count, dimension = values.shape
    return Extraction(
        track.source,
        count,
        dimension,
        rate,
        round(first, 5),
        speech,
        array,
        picture if draw else None,
    )


def _analysed(track: Track, record: Record, analysis: Analysis) -> tuple[np.ndarray, float, float]:
    """The frames, their rate, and the time of the first."""
    rate, signal = analysis.rate or sample_rate(track.source), track.signal("voice")
    # The voice stream is padded to whole hops, which would add an uncentred frame.
    if not (signal and rate == SAMPLE_RATE and analysis.centred):
        signal = sample_signal(track.source, rate)
    span, extractor = signal.span(record.start, record.end), Extractor(analysis, rate)
    values = extractor.whole(_samples(signal, span))
    if not len(values):
        raise MediaError(f"{track.source}: is shorter than one window; give a longer stretch")
    return values, extractor.rate, span.first / signal.rate + extractor.offset


def _samples(signal: Signal, span: Span) -> Iterator[np.ndarray]:
    step = _SECONDS * signal.rate
    for start in range(span.first, span.stop, step):
        yield signal.read(start, min(start + step, span.stop))[0].reshape(-1)
