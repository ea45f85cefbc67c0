"""What a book keeps of a recording: an example with a clip to review, or a phrase's sound."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from lipwise.errors import AbsentStreamError, MediaError
from lipwise.frames import Span
from lipwise.jobs.reading.listener import Said
from lipwise.media.audio import sample_rate, samples
from lipwise.media.write import clip_bytes, wav_bytes
from lipwise.recognizers.lesson import MAX_EXAMPLE_SECONDS, Take, take_of
from lipwise.streams import cache
from lipwise.streams.lips import LipOptions
from lipwise.streams.senses import Packed
from lipwise.streams.track import Front, Track

MAX_SOUND_SECONDS = 60

_LACKING = {
    "lips": "no face was in view; face the camera and try again",
    "voice": "no sound came from the microphone; check it and try again",
}
_FAINT, _MARGIN = 0.02, 0.2  # the share of a sound's peak that starts it, and seconds kept before


def live_take(front: Front[Packed], said: Said) -> tuple[Take, bytes]:
    for stream in front.packed.keys() - said.excerpt.signals.keys():
        raise AbsentStreamError(_LACKING[stream])
    track = front.over(said.excerpt.signals)
    take, media = _kept(track, track.span(said.start, said.end))
    return replace(take, source=""), media


@cache.in_use()
def file_take(
    front: Front[Packed], path: Path, name: str, options: LipOptions
) -> tuple[Take, bytes]:
    track = front.open(options, tuple(front.packed), path)
    take, media = _kept(track, track.span())
    return replace(take, source=name), media


def _kept(track: Track, span: Span) -> tuple[Take, bytes]:
    take = take_of(track, span, "", marked=False)
    start = span.start / track.rate
    end = min(span.end / track.rate, start + 2 * MAX_EXAMPLE_SECONDS)
    signals = (track.signal(stream) for stream in ("lips", "voice"))
    crops, sound = (
        signal
        and signal.read(round(start * signal.rate), min(round(end * signal.rate), len(signal)))[0]
        for signal in signals
    )
    return take, clip_bytes(crops, sound)  # type: ignore[arg-type]


def phrase_sound(path: Path) -> bytes:
    """Any recording as a WAV, without the quiet at its ends, which would delay it."""
    rate, chunks = min(max(sample_rate(path), 8000), 48_000), list[np.ndarray]()
    for chunk in samples(path, rate):
        chunks.append(chunk)
        if sum(map(len, chunks)) > MAX_SOUND_SECONDS * rate:
            raise MediaError(f"{path}: lasts over {MAX_SOUND_SECONDS} s; record just the phrase")
    sound = np.concatenate(chunks)
    if (peak := np.abs(sound).max()) < 1e-3:
        raise MediaError(f"{path}: is silent; check the microphone and record it again")
    first, last = np.flatnonzero(np.abs(sound) > _FAINT * peak)[[0, -1]]
    margin = round(_MARGIN * rate)
    return wav_bytes(sound[max(first - margin, 0) : last + margin] / max(peak, 1), rate)
