"""Opening a media file, decoding one of its streams, and the clock that its streams share."""

import io
import math
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, TypeAlias, TypeVar

import av
from av.container import InputContainer
from av.format import Flags
from av.stream import Disposition

from lipwise.errors import MediaError
from lipwise.frames import VIDEO_RATE
from lipwise.media.arrays import holds_crops, is_array
from lipwise.media.limits import (
    FREE_SECONDS,
    LEAST_BYTE_RATE,
    MAX_PIXELS,
    MAX_SECONDS,
    check_ordinary,
    too_long,
    unreadable,
)
from lipwise.media.names import numbered_pictures

Packet: TypeAlias = "av.Packet[Any]"  # generic only to type checkers
_Stream = TypeVar("_Stream", av.VideoStream, av.AudioStream)

_OPTIONS = {
    "protocol_whitelist": "none",
    "pattern_type": "none",  # a % in a picture's name is just a character
    "max_pixels": str(MAX_PIXELS),
}
# Tags may be in any encoding. PyAV 18 has to be told so, and later ones refuse to be.
_ANY_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__ < "19" else {}
# HLS, FFmpeg's concat, SDP, PLS and DASH. These are known only so as to say what is wrong.
_PLAYLIST = re.compile(
    rb"(\xef\xbb\xbf)?\s*(#EXTM3U|ffconcat|v=0\s|\[playlist]|(<\?[^>]*>\s*)?<MPD)"
)
_HEADER = 256  # bytes
_GAP = 1.0  # seconds from one frame's end to the next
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
        # The timestamp that stands for 0 s, once it is known.
        self.origin = None if first_picture is None else self._origin_for(first_picture)
        # In broadcast formats a leap forward is a new clock too. In others it is a held picture.
        self._longest_step = _CLOCK_LEAP if _is_broadcast(container) else math.inf
        self._credible = FREE_SECONDS + (container.size or 0) / LEAST_BYTE_RATE
        if _states_length(container):
            self._refuse_long((container.duration or 0) / 1e6 - max(self._start or 0, 0))

    def time(self, stamp: float | None, expected: float) -> float:
        """Where a frame belongs. It is `expected` right after the frame before it."""
        time = expected
        if stamp is not None:
            if self.origin is None:
                self.origin = self._origin_for(stamp)
            if -_CLOCK_RESET < stamp - self.origin - expected < self._longest_step:
                time = stamp - self.origin
            else:
                self.origin = stamp - expected
        self.reach(time, expected)
        return time

    def reach(self, time: float, expected: float) -> None:
        """Refuse a time that is too late. Gaps get filled, which costs as much as speech does."""
        self._refuse_long(time)
        if time > self._credible and time - expected >= _GAP:
            raise MediaError(
                f"{self._path}: its timestamps leap to {time:.0f} s, far more than so small a file "
                "can hold; save it again at a constant rate"
            )

    def _refuse_long(self, seconds: float) -> None:
        if seconds > MAX_SECONDS:
            raise too_long(self._path)

    def _origin_for(self, stamp: float) -> float:
        start = stamp if self._start is None else self._start
        return start if stamp - start > _CODEC_DELAY else stamp


class _File(io.FileIO):
    def seek(self, offset: int, whence: int = 0, /) -> int:
        """FFmpeg tries places that cannot be, and expects a number where Python would raise."""
        try:
            return super().seek(offset, whence)
        except OSError:
            return -1


@contextmanager
def open_media(path: Path, *, for_pictures: bool = False) -> Iterator[InputContainer]:
    """FFmpeg is handed this one file and may open nothing itself, so no playlist leads anywhere.

    Unless it is opened `for_pictures`, FFmpeg does not decode several to learn their order.
    """
    options = _OPTIONS if for_pictures else _OPTIONS | {"skip_frame": "nokey"}
    with ExitStack() as stack:
        try:
            check_ordinary(path)
            file = stack.enter_context(_File(str(path)))
            _refuse_by_header(path, file.read(_HEADER))
            file.seek(0)
            container = av.open(file, "r", options=options, **_ANY_TAGS)
        except av.FFmpegError as error:
            raise MediaError(
                f"{path}: is cut off, damaged or not a recording; save or copy it again"
            ) from error
        except OSError as error:
            raise unreadable(path, error) from error
        yield stack.enter_context(container)


def _refuse_by_header(path: Path, header: bytes) -> None:
    if header.startswith(b"RIFX"):  # FFmpeg fails on some, and swaps the bytes of others
        raise MediaError(
            f"{path}: is a big-endian WAV (RIFX), which FFmpeg misreads; "
            "save it as an ordinary WAV, with SoX or Audacity"
        )
    if _PLAYLIST.match(header):
        raise MediaError(
            f"{path}: is a playlist, not a recording; save what it plays as one file, and name that"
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


def picture_stream(container: InputContainer) -> av.VideoStream | None:
    """The one that a player shows. Cover art is none, even as a track of one picture."""

    def is_cover(stream: av.VideoStream) -> bool:
        # The header of a fragmented MP4 counts only its first fragment.
        still = stream.frames == 1 >= len(stream.index_entries) and len(container.streams) > 1
        return still or bool(stream.disposition & Disposition.attached_pic)

    return preferred([stream for stream in container.streams.video if not is_cover(stream)])


def preferred(streams: Sequence[_Stream]) -> _Stream | None:
    """The first that FFmpeg can decode, and if it can, one that is marked as the default.

    Phones add a spatial sound track that it cannot decode. Broadcasts list empty ones, of no rate.
    """

    def merit(stream: _Stream) -> tuple[bool, bool]:
        usable = stream.codec_context is not None and getattr(stream, "rate", None) != 0
        return usable, bool(stream.disposition & Disposition.default)

    return max(streams, key=merit, default=None)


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


def decode(path: Path, stream: _Stream, coded: Iterable[Packet]) -> Iterator[Any]:
    """Decode past damaged packets, as a player does."""
    try:
        for packet in coded:
            with suppress(av.InvalidDataError):
                yield from stream.decode(packet)
    except av.FFmpegError as error:
        raise MediaError(f"{path}: is damaged ({error.strerror}); save or copy it again") from error
    except OSError as error:
        raise unreadable(path, error) from error


def packets(path: Path, container: InputContainer, stream: _Stream) -> Iterator[Packet]:
    """Those of one stream, for `decode`. A file that lacks its end is refused."""
    ends: dict[int, int] = {}  # of each stream, in its own units
    count, torn, wanted = 0, False, stream.index
    for packet in container.demux():
        index = packet.stream.index
        if packet.pts is not None:
            ends[index] = max(ends.get(index, 0), packet.pts + (packet.duration or 0))
        if packet.size:
            torn = packet.is_corrupt
        if index == wanted:
            count += bool(packet.size)
            yield packet
    if container.format.name in _NO_PROMISE:
        return
    # Some formats count their duration from zero, others from their first packet.
    promised = (container.duration or 0) / 1e6 + min(container.start_time or 0, 0) / 1e6
    reached = [end * (container.streams[index].time_base or 0) for index, end in ends.items()]
    early = bool(reached) and promised - max(reached) > _MISSING_TAIL
    torn &= not _is_broadcast(container)
    if (torn or early) and not 0 < stream.frames <= count:
        raise MediaError(f"{path}: is cut off before its end; save or copy it again")


def _is_broadcast(container: InputContainer) -> bool:
    """MPEG program and transport streams and their like, which may be cut and joined anywhere."""
    return Flags.ts_discont in Flags(container.format.flags)


def _states_length(container: InputContainer) -> bool:
    """Whether its duration is more than a guess. FFmpeg holds a WAV's against the file's size."""
    name = container.format.name
    return name == "wav" or not (name in _NO_PROMISE or _is_broadcast(container))
