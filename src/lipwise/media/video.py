"""Decoding a video file, or a folder of pictures, one picture at a time."""

from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import ColorRange, Colorspace, VideoReformatter

from lipwise.errors import AbsentStreamError, MediaError
from lipwise.frames import VIDEO_RATE
from lipwise.media.container import Clock, decode, open_media, packets, picture_stream
from lipwise.media.limits import MAX_PIXELS, too_large
from lipwise.media.names import is_picture, numbered_pictures
from lipwise.media.picture import PLANAR_FORMATS, Geometry, Picture
from lipwise.media.thrift import nearest_tick, thinned

_MOST_THREADS = 4  # each holds pictures, and more would only wait for the face networks
_TEN_BITS = {f"yuv{layout}p10le": f"yuv{layout}p" for layout in ("420", "422", "444")}


def pictures(path: Path, threads: int = 1) -> Iterator[tuple[int, Picture]]:
    """Yield (tick, picture), where tick k stands for k / `VIDEO_RATE` seconds.

    Each tick gets the picture nearest to it in time. Where the video is slower than the clock,
    ticks are left out rather than repeated; the last tick of the video is always there.
    """
    maker = PictureMaker(path)
    held: tuple[int, float, av.VideoFrame, float] | None = None
    frames = _folder_frames(path) if path.is_dir() else _file_frames(path, threads)
    for time, frame, aspect in frames:
        tick, distance = nearest_tick(time)
        if held and tick > held[0]:
            yield held[0], maker.make(*held[2:])
        if not held or tick > held[0] or (tick == held[0] and distance < held[1]):
            held = (tick, distance, frame, aspect)
    if not held:
        raise MediaError(f"{path}: no picture in it can be decoded; save or copy it again")
    picture = maker.make(*held[2:])
    yield held[0], picture
    end = time + _length(frame)
    if (last := round(end * VIDEO_RATE) - 1) > held[0]:
        yield last, picture


def _length(frame: av.VideoFrame) -> float:
    return float((frame.duration or 0) * (frame.time_base or 0))


class PictureMaker:
    """Keeps what one frame can share with the next."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._reformatter = VideoReformatter()
        self._geometry: tuple[object, Geometry] | None = None  # the latest, and what it is for

    def make(self, frame: av.VideoFrame, aspect: float) -> Picture:
        key = (frame.width, frame.height, frame.rotation, aspect)
        if not self._geometry or self._geometry[0] != key:
            self._geometry = key, Geometry.of(frame, aspect)
        upright = frame.planes[0].line_size > 0
        if upright and frame.format.name in _TEN_BITS:
            frame = _eight_bits(frame)
        elif not upright or frame.format.name not in PLANAR_FORMATS:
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
        return Picture(frame, self._geometry[1])


def _eight_bits(deep: av.VideoFrame) -> av.VideoFrame:
    """Phones film in ten bits. Dropping two takes an eighth of the time that the scaler does."""
    frame = av.VideoFrame(deep.width, deep.height, _TEN_BITS[deep.format.name])
    frame.color_range = deep.color_range
    for planes in zip(deep.planes, frame.planes, strict=True):
        source, target = (
            np.frombuffer(plane, kind).reshape(plane.height, -1)[:, : plane.width]  # type: ignore[call-overload]
            for plane, kind in zip(planes, ("<u2", "u1"), strict=True)
        )
        np.right_shift(source, 2, out=target, casting="unsafe")
    return frame


def _folder_frames(folder: Path) -> Iterator[tuple[float, av.VideoFrame, float]]:
    """Pictures have no clock, so each lasts one tick."""
    files = numbered_pictures(folder)
    if not files:
        raise MediaError(f"{folder}: holds no numbered pictures; name a video file instead")
    for index, file in enumerate(files):
        with open_media(file) as container:
            stream = _video_stream(file, container)
            frame = next(decode(file, stream, packets(file, container, stream)), None)
        if frame is None:
            raise MediaError(f"{file}: the picture is damaged; replace or remove it")
        frame.duration = 0
        yield index / VIDEO_RATE, frame, 1.0


def _file_frames(path: Path, threads: int) -> Iterator[tuple[float, av.VideoFrame, float]]:
    """Yield (seconds from the start, frame, pixel width / height)."""
    with open_media(path, for_pictures=True) as container:
        stream = _video_stream(path, container)
        stream.codec_context.thread_type = "AUTO"
        stream.codec_context.thread_count = min(threads, _MOST_THREADS)
        aspect = float(stream.sample_aspect_ratio or 1)
        period = 1 / max(float(stream.guessed_rate or VIDEO_RATE), 1)  # a longer one is a gap
        clock, time, count = Clock(path, container), -period, 0
        coded = packets(path, container, stream)
        if container.format.name == "avi":
            frames = _counted(decode(path, stream, coded), stream.start_time or 0)
        else:
            frames = decode(path, stream, thinned(coded, stream, clock))
        for frame in frames:
            time = max(clock.time(frame.time, time + period), 0.0)
            count += 1
            yield time, frame, aspect
        if count:
            clock.reach(time + _length(frame), time)
    if count == 1 and is_picture(path):
        raise MediaError(f"{path}: is a single picture; name a video, or its folder of pictures")


def _counted(frames: Iterator[av.VideoFrame], start: int) -> Iterator[av.VideoFrame]:
    """AVI has no timestamps, and FFmpeg's guesses keep the order in which pictures are stored.

    So each takes the time at which it left the decoder, less the lag of the first.
    """
    lag = None
    for frame in frames:
        frame.pts = frame.dts
        if frame.pts is not None:
            lag = frame.pts - start if lag is None else lag
            frame.pts -= lag
        yield frame


def _video_stream(path: Path, container: InputContainer) -> av.VideoStream:
    stream = picture_stream(container)
    if stream is None:
        raise AbsentStreamError(f"{path}: has no picture; lipreading needs a video of the face")
    if stream.codec_context is None:
        raise MediaError(f"{path}: FFmpeg cannot decode its picture; save it as H.264")
    if stream.codec_context.width * stream.codec_context.height > MAX_PIXELS:
        raise too_large(path)
    stream.codec_context.options = {"max_pixels": str(MAX_PIXELS)}
    stream.codec_context.thread_count = 1
    return stream
