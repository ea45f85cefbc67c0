"""Decoding a video file, or a folder of pictures, one picture at a time."""

import math
from collections.abc import Iterator
from pathlib import Path

import av
from av.container import InputContainer
from av.format import Flags
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from lipwise.errors import MediaError
from lipwise.frames import VIDEO_RATE
from lipwise.media.names import is_picture, numbered_pictures
from lipwise.media.picture import PLANAR_FORMATS, Geometry, Picture

MAX_PIXELS = 8192 * 8192
MAX_SECONDS = 6 * 3600

_OPTIONS = {
    "protocol_whitelist": "file",  # a playlist must never lead to the network
    "pattern_type": "none",  # a % in a picture's name is just a character
    "max_pixels": str(MAX_PIXELS),
}
_MOST_THREADS = 4  # each holds pictures, and more would only wait for the face networks
_CODEC_DELAY = 0.1  # seconds by which sound may lead the first picture through its codec alone
_CLOCK_RESET = 1.0  # seconds of going backwards that mark files joined end to end
_CLOCK_LEAP = 10.0  # and of going forwards
_MISSING_TAIL = 0.5  # seconds by which a file may end before its header says that it does


def pictures(path: Path, threads: int = 1) -> Iterator[tuple[int, Picture]]:
    """Yield (tick, picture), where tick k stands for k / `VIDEO_RATE` seconds.

    Each tick gets the picture nearest to it in time. Where the video is slower than the clock,
    ticks are left out rather than repeated; the last tick of the video is always there.
    """
    maker = _PictureMaker(path)
    held: tuple[int, float, av.VideoFrame, float] | None = None
    frames = _folder_frames(path) if path.is_dir() else _file_frames(path, threads)
    for time, frame, aspect in frames:
        if time > MAX_SECONDS:
            raise MediaError(f"{path}: runs past {MAX_SECONDS // 3600} hours; cut it into parts")
        tick = math.floor(time * VIDEO_RATE + 0.5)
        distance = abs(time * VIDEO_RATE - tick)
        if held and tick > held[0]:
            yield held[0], maker.make(*held[2:])
        if not held or tick > held[0] or (tick == held[0] and distance < held[1]):
            held = (tick, distance, frame, aspect)
    if not held:
        raise MediaError(f"{path}: no picture in it can be decoded; save or copy it again")
    picture = maker.make(*held[2:])
    yield held[0], picture
    end = min(time + float((frame.duration or 0) * (frame.time_base or 0)), MAX_SECONDS)
    if (last := round(end * VIDEO_RATE) - 1) > held[0]:
        yield last, picture


class _PictureMaker:
    """Keeps what one frame can share with the next."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._reformatter = VideoReformatter()
        self._geometries: dict[tuple[int, int, int, float], Geometry] = {}

    def make(self, frame: av.VideoFrame, aspect: float) -> Picture:
        key = (frame.width, frame.height, frame.rotation, aspect)
        if key not in self._geometries:
            self._geometries[key] = Geometry.of(frame, aspect)
        if frame.format.name not in PLANAR_FORMATS or frame.planes[0].line_size < 0:
            # The scaler refuses some colour spaces, and crops need only the brightness.
            frame.colorspace = Colorspace.ITU601
            try:
                frame = self._reformatter.reformat(
                    frame, format="yuvj420p", dst_color_range=ColorRange.JPEG, threads=1
                )
            except av.FFmpegError as error:
                raise MediaError(
                    f"{self._path}: its pixel format cannot be converted; save it as H.264"
                ) from error
        return Picture(frame, self._geometries[key])


def _folder_frames(folder: Path) -> Iterator[tuple[float, av.VideoFrame, float]]:
    """Pictures have no clock, so each lasts one tick."""
    files = numbered_pictures(folder)
    if not files:
        raise MediaError(f"{folder}: holds no numbered pictures; name a video file instead")
    for index, file in enumerate(files):
        with _open(file) as container:
            frame = next(_decode(file, container, _video_stream(file, container)), None)
        if frame is None:
            raise MediaError(f"{file}: the picture is damaged; replace or remove it")
        frame.duration = 0
        yield index / VIDEO_RATE, frame, 1.0


def _file_frames(path: Path, threads: int) -> Iterator[tuple[float, av.VideoFrame, float]]:
    """Yield (seconds from the start, frame, pixel width / height)."""
    with _open(path) as container:
        stream = _video_stream(path, container)
        stream.codec_context.thread_type = "AUTO"
        stream.codec_context.thread_count = min(threads, _MOST_THREADS)
        aspect = float(stream.sample_aspect_ratio or 1)
        period = 1 / float(stream.guessed_rate or VIDEO_RATE)
        # In broadcast formats a leap forward is a new clock too. In others it is a held picture.
        longest_step = _CLOCK_LEAP if _is_broadcast(container) else math.inf
        time, origin, count = -period, None, 0
        for frame in _decode(path, container, stream):
            stamp = frame.time
            if stamp is not None and origin is None:
                start = stamp if container.start_time is None else container.start_time / 1e6
                origin = start if stamp - start > _CODEC_DELAY else stamp
            if stamp is None or origin is None:
                time += period
            elif not -_CLOCK_RESET < stamp - origin - time < longest_step:
                time += period
                origin = stamp - time
            else:
                time = max(stamp - origin, 0.0)
            count += 1
            yield time, frame, aspect
    if count == 1 and is_picture(path):
        raise MediaError(f"{path}: is a single picture; name a video, or its folder of pictures")


def _is_broadcast(container: InputContainer) -> bool:
    """MPEG program and transport streams and their like, which may be cut and joined anywhere."""
    return Flags.ts_discont in Flags(container.format.flags)


def _open(path: Path) -> InputContainer:
    try:
        return av.open(f"file:{path}", options=_OPTIONS, metadata_errors="replace")
    except OSError as error:
        raise unreadable(path, error) from error
    except av.FFmpegError as error:
        raise MediaError(
            f"{path}: is cut off, damaged or not a video; save or copy it again"
        ) from error


def unreadable(path: Path, error: OSError) -> MediaError:
    """The error for a recording that the operating system will not hand over."""
    return MediaError(f"{path}: cannot be opened ({error.strerror}); check the path and the file")


def _video_stream(path: Path, container: InputContainer) -> av.VideoStream:
    cover_art = av.stream.Disposition.attached_pic
    stream = next((s for s in container.streams.video if not s.disposition & cover_art), None)
    if stream is None:
        raise MediaError(f"{path}: has no picture; lipreading needs a video of the face")
    if stream.codec_context is None:
        raise MediaError(f"{path}: FFmpeg cannot decode its picture; save it as H.264")
    if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
        raise MediaError(f"{path}: its picture has more than {MAX_PIXELS:,} pixels; shrink it")
    stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    stream.codec_context.thread_count = 1
    return stream


def _decode(
    path: Path, container: InputContainer, stream: av.VideoStream
) -> Iterator[av.VideoFrame]:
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
    # Some formats count their duration from zero, others from their first packet.
    promised = (container.duration or 0) / 1e6 + min(container.start_time or 0, 0) / 1e6
    reached = [end * (container.streams[index].time_base or 0) for index, end in ends.items()]
    early = bool(reached) and promised - max(reached) > _MISSING_TAIL
    torn &= not _is_broadcast(container)
    if (torn or early) and not 0 < stream.frames <= packets:
        raise MediaError(f"{path}: is cut off before its end; save or copy it again")
