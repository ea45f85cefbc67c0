"""Opening a media file, decoding one of its streams, and the clock that its streams share."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.format import Flags

from lipwise.errors import MediaError
from lipwise.frames import VIDEO_RATE
from lipwise.media.arrays import holds_crops, is_array
from lipwise.media.names import numbered_pictures

MAX_PIXELS = 8192 * 8192
MAX_SECONDS = 6 * 3600

_OPTIONS = {
    "protocol_whitelist": "file",  # a playlist must never lead to the network
    "pattern_type": "none",  # a % in a picture's name is just a character
    "max_pixels": str(MAX_PIXELS),
}
# Tags may be in any encoding. PyAV 18 has to be told so, and later ones refuse to be.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
_CODEC_DELAY = 0.1  # seconds by which sound may lead the first picture through its codec alone
_CLOCK_RESET = 1.0  # seconds of going backwards that mark files joined end to end
_CLOCK_LEAP = 10.0  # and of going forwards
_MISSING_TAIL = 0.5  # seconds by which a file may end before its header says that it does
# Bare sound, whose length is often guessed from the file's size or left open by the recorder.
_NO_PROMISE = {"aac", "ac3", "amr", "au", "mp3", "nistsphere", "w64", "wav"}


class Clock:
    """Timestamps to seconds from the start of the recording, across resets and leaps.

    A recording starts at its first picture, unless the sound begins well before it.
    """

    def __init__(self, path: Path, container: InputContainer, first_picture: float | None = None):
        self._path = path
        self._start = None if container.start_time is None else container.start_time / 1e6
        self._origin = None if first_picture is None else self._origin_for(first_picture)
        # In broadcast formats a leap forward is a new clock too. In others it is a held picture.
        self._longest_step = _CLOCK_LEAP if _is_broadcast(container) else math.inf

    def time(self, stamp: float | None, expected: float) -> float:
        """Where a frame belongs. It is `expected` right after the frame before it."""
        time = expected
        if stamp is not None:
            if self._origin is None:
                self._origin = self._origin_for(stamp)
            if -_CLOCK_RESET < stamp - self._origin - expected < self._longest_step:
                time = stamp - self._origin
            else:
                self._origin = stamp - expected
        if time > MAX_SECONDS:
            raise MediaError(
                f"{self._path}: runs past {MAX_SECONDS // 3600} hours; cut it into parts"
            )
        return time

    def _origin_for(self, stamp: float) -> float:
        start = stamp if self._start is None else self._start
        return start if stamp - start > _CODEC_DELAY else stamp


def open_media(path: Path) -> InputContainer:
    try:
        _refuse_big_endian(path)
        return av.open(f"file:{path}", options=_OPTIONS, **_ANY_TAGS)
    except OSError as error:
        raise unreadable(path, error) from error
    except av.FFmpegError as error:
        raise MediaError(
            f"{path}: is cut off, damaged or not a recording; save or copy it again"
        ) from error


def _refuse_big_endian(path: Path) -> None:
    """FFmpeg fails on some such files, and reads others with their bytes the wrong way round."""
    if os.path.isfile(path):
        with path.open("rb") as file:
            if file.read(4) == b"RIFX":
                raise MediaError(
                    f"{path}: is a big-endian WAV (RIFX), which FFmpeg misreads; "
                    "save it as an ordinary WAV, with SoX or Audacity"
                )


def duration(path: Path) -> float:
    """In seconds, as the file's header or the number of pictures says; 0 if nothing says."""
    with suppress(MediaError):
        if os.path.isdir(path):
            return len(numbered_pictures(path)) / VIDEO_RATE
        if os.path.isfile(path):
            with open_media(path) as container:
                seconds = (container.duration or 0) / 1e6
            return seconds if 0 < seconds <= MAX_SECONDS else 0
    return 0


def unreadable(path: Path, error: OSError) -> MediaError:
    """The error for a recording that the operating system will not hand over."""
    return MediaError(f"{path}: cannot be opened ({error.strerror}); check the path and the file")


def picture_stream(container: InputContainer) -> av.VideoStream | None:
    cover_art = av.stream.Disposition.attached_pic
    return next((s for s in container.streams.video if not s.disposition & cover_art), None)


def has_picture(path: Path) -> bool:
    """Whether a recording is a video, or a folder of pictures."""
    if path.is_dir():
        return True
    if is_array(path):
        return holds_crops(path)
    with open_media(path) as container:
        return picture_stream(container) is not None


def has_sound(path: Path) -> bool:
    if path.is_dir() or is_array(path):
        return not has_picture(path)
    with open_media(path) as container:
        return bool(container.streams.audio)


def decode(
    path: Path, container: InputContainer, stream: av.VideoStream | av.AudioStream
) -> Iterator[Any]:
    """Decode past damaged packets, as a player does, but refuse a file that lacks its end."""
    ends: dict[int, int] = {}  # of each stream, in its own units
    packets, torn, wanted = 0, False, stream.index
    try:
        for packet in container.demux():
            index = packet.stream.index
            if packet.pts is not None:
                ends[index] = max(ends.get(index, 0), packet.pts + (packet.duration or 0))
            if packet.size:
                torn = packet.is_corrupt
            if index != wanted:
                continue
            packets += bool(packet.size)
            try:
                yield from stream.decode(packet)
            except av.InvalidDataError:
                continue
    except av.FFmpegError as error:
        raise MediaError(f"{path}: is damaged ({error.strerror}); save or copy it again") from error
    if container.format.name in _NO_PROMISE:
        return
    # Some formats count their duration from zero, others from their first packet.
    promised = (container.duration or 0) / 1e6 + min(container.start_time or 0, 0) / 1e6
    reached = [end * (container.streams[index].time_base or 0) for index, end in ends.items()]
    early = bool(reached) and promised - max(reached) > _MISSING_TAIL
    torn &= not _is_broadcast(container)
    if (torn or early) and not 0 < stream.frames <= packets:
        raise MediaError(f"{path}: is cut off before its end; save or copy it again")


def _is_broadcast(container: InputContainer) -> bool:
    """MPEG program and transport streams and their like, which may be cut and joined anywhere."""
    return Flags.ts_discont in Flags(container.format.flags)
