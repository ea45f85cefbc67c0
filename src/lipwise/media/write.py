"""Writing pictures and sound in forms that every browser plays."""

import io
import wave
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import Any, BinaryIO

import av
import numpy as np

from lipwise.frames import SAMPLE_RATE, VIDEO_RATE
from lipwise.media.devices import sound_frame
from lipwise.storage import replacing


def write_video(
    path: Path,
    pictures: Iterable[np.ndarray],
    rate: float = VIDEO_RATE,
    quality: int = 18,
    sound: Iterable[np.ndarray] | None = None,
) -> None:
    """Write uint8 pictures, grey or RGB, as an H.264 MP4. `quality` runs from 0, best, to 51.

    `sound` is chunks of samples at `SAMPLE_RATE`.
    """
    with replacing(path, durable=False) as file:
        _mp4(file, pictures, sound, rate, quality)


def write_sound(path: Path, chunks: Iterable[np.ndarray], rate: int) -> None:
    """Write samples as FLAC, in which a browser finds any time exactly."""
    with replacing(path, durable=False) as file, _muxing(file, "flac") as container:
        audio = container.add_stream("flac", rate, {"compression_level": "0"}, layout="mono")
        for packets in _encoded(audio, chunks):
            container.mux(packets)


def clip_bytes(crops: np.ndarray | None, sound: np.ndarray | None) -> bytes:
    """An MP4 of a signal's mouth crops, its samples or both, good enough to learn from again."""
    file = io.BytesIO()
    _mp4(file, crops, None if sound is None else [sound], VIDEO_RATE, 8)
    return file.getvalue()


def wav_bytes(sound: np.ndarray, rate: int) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as target:
        target.setparams((1, 2, rate, 0, "NONE", ""))
        target.writeframes((sound.clip(-1, 1) * 32767).astype("<i2").tobytes())
    return file.getvalue()


@contextmanager
def _muxing(file: BinaryIO, form: str) -> Iterator[av.container.OutputContainer]:
    """The file's first error is kept for the end: PyAV prints a traceback if it meets a second."""
    errors: list[OSError] = []

    def guarded(call: Callable[..., int], *arguments: Any) -> int:
        try:
            return call(*arguments)
        except OSError as error:
            errors.append(error)
            return -1

    calls = {name: partial(guarded, getattr(file, name)) for name in ("write", "seek", "tell")}
    try:
        with av.open(SimpleNamespace(**calls), "w", format=form) as container:
            yield container
    finally:
        if errors:
            raise errors[0]


def _mp4(
    file: BinaryIO,
    pictures: Iterable[np.ndarray] | None,
    sound: Iterable[np.ndarray] | None,
    rate: float,
    quality: int,
) -> None:
    with _muxing(file, "mp4") as container:
        if sound is not None:
            quick = {"aac_coder": "fast"}  # by six times, and at this rate no worse
            audio = container.add_stream("aac", SAMPLE_RATE, quick, layout="mono", bit_rate=64_000)
        if pictures is not None:
            options = {"crf": str(quality), "preset": "veryfast"}
            video = container.add_stream("libx264", Fraction(rate).limit_denominator(1001), options)
            video.pix_fmt = "yuv420p"
            for index, picture in enumerate(pictures):
                if index == 0:
                    video.height, video.width = picture.shape[:2]
                frame = av.VideoFrame.from_ndarray(
                    picture, "gray" if picture.ndim == 2 else "rgb24"
                )
                frame = frame.reformat(format="yuv420p", dst_color_range="MPEG")
                container.mux(video.encode(frame))
            container.mux(video.encode())
        if sound is not None:
            for packets in _encoded(audio, sound):
                container.mux(packets)


def _encoded(audio: av.AudioStream, chunks: Iterable[np.ndarray]) -> Iterator[list[Any]]:
    written = 0
    for chunk in filter(len, chunks):
        frame = sound_frame(chunk.reshape(-1, 1).clip(-1, 1), audio.rate)
        frame.pts, written = written, written + chunk.size
        yield audio.encode(frame)
    yield audio.encode()
