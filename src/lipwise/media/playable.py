"""Whether a browser plays a recording on lipwise's clock, and a copy that it does play so."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np

from lipwise.frames import SAMPLE_RATE, VIDEO_RATE
from lipwise.media.arrays import is_array, stored_crops, stored_sound
from lipwise.media.audio import sample_rate, samples
from lipwise.media.container import duration, has_picture, has_sound, open_media, picture_stream
from lipwise.media.video import pictures
from lipwise.media.write import write_sound, write_video

# By FFmpeg's name for the container: the suffixes that browsers know it by, and the codecs in which
# they find a time exactly. In an MP3 they only estimate where it is.
_EXACT = {
    "wav": ({".wav"}, {"pcm_u8", "pcm_s16le", "pcm_s24le", "pcm_f32le"}),
    "flac": ({".flac"}, {"flac"}),
    "ogg": ({".ogg", ".oga", ".opus"}, {"opus", "vorbis"}),
    "mov": ({".mp4", ".m4a", ".m4v", ".mov"}, {"h264", "aac", "opus"}),
    "matroska": ({".webm"}, {"vp8", "vp9", "opus", "vorbis"}),
}
_SLIP = 0.01  # seconds by which the clocks may differ
_LOWEST_RATE, _HIGHEST_RATE = 8000, 24_000  # of a copy
_LONGEST_SIDE = 640  # pixels, of a copy
_QUALITY = 26


def plays_exactly(path: Path) -> bool:
    """A browser keeps a file's timestamps, where lipwise counts from its first picture or sound."""
    if path.is_dir() or is_array(path):
        return False
    with open_media(path, for_pictures=True) as container:
        suffixes, codecs = _EXACT.get(container.format.name.split(",")[0], (set(), set()))
        video, sounds = picture_stream(container), container.streams.audio
        streams: list[av.VideoStream | av.AudioStream] = [*sounds, *([video] if video else [])]
        return (
            path.suffix.lower() in suffixes
            and bool(container.duration)  # without one there is no index to seek by
            and len(sounds) < 2
            and all(
                s.codec_context and s.codec_context.codec.canonical_name in codecs for s in streams
            )
            and all(abs(float((s.start_time or 0) * (s.time_base or 0))) < _SLIP for s in streams)
            and all(s.rate >= _LOWEST_RATE and s.channels <= 2 for s in sounds)
            and (not video or video.pix_fmt in ("yuv420p", "yuvj420p"))
        )


def write_copy(path: Path, target: Path) -> None:
    """The pictures and any sound as an MP4, if that is the target's suffix, or else FLAC."""
    if target.suffix == ".mp4":
        sound = _sound(path, SAMPLE_RATE) if has_sound(path) else None
        write_video(target, _pictures(path), VIDEO_RATE, _QUALITY, sound)
    else:
        own = SAMPLE_RATE if is_array(path) else sample_rate(path)
        rate = min(max(own, _LOWEST_RATE), _HIGHEST_RATE)
        write_sound(target, _sound(path, rate), rate)


def length(path: Path) -> float:
    """In seconds. It is decoded if its header does not say."""
    if seconds := duration(path):
        return seconds
    if has_picture(path):
        return sum(1 for _ in _pictures(path)) / VIDEO_RATE
    return sum(map(len, _sound(path, SAMPLE_RATE))) / SAMPLE_RATE


def _sound(path: Path, rate: int) -> Iterator[np.ndarray]:
    return stored_sound(path) if is_array(path) else samples(path, rate)


def _pictures(path: Path) -> Iterator[np.ndarray]:
    """One for every tick."""
    if is_array(path):
        yield from stored_crops(path)
        return
    count, held = 0, None
    for tick, picture in pictures(path):
        shown = picture.whole(_LONGEST_SIDE)
        yield from [shown if held is None else held] * (tick - count)
        yield shown
        count, held = tick + 1, shown
