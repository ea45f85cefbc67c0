"""Decoding the sound of any media file to mono samples, on the same clock as its pictures."""

from collections.abc import Iterator
from contextlib import AbstractContextManager
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from lipwise.errors import AbsentStreamError, MediaError
from lipwise.media.arrays import LOUDEST, bridge
from lipwise.media.container import Clock, decode, open_media, packets, picture_stream, preferred
from lipwise.media.limits import SAMPLE_RATES

_CHUNK = 1 << 15  # samples
_SLIP = 0.05  # seconds by which samples may stray from their timestamps before they are moved
_FLOATS = {"flt": "f4", "fltp": "f4", "dbl": "f8", "dblp": "f8"}


def sample_rate(path: Path) -> int:
    """The recording's own."""
    with _open(path) as container:
        return _sound_stream(path, container).rate


def samples(path: Path, rate: int) -> Iterator[np.ndarray]:
    """Yield float32 chunks, full scale at 1. Where the sound starts late or breaks off, silence."""
    with _open(path) as container:
        stream, video = _sound_stream(path, container), picture_stream(container)
        first_picture = None
        if video and video.start_time is not None and video.time_base:
            first_picture = float(video.start_time * video.time_base)
        clock, mixer = Clock(path, container, first_picture), Mixer(path, rate, _CHUNK)
        for frame in decode(path, stream, packets(path, container, stream)):
            yield from mixer.push(frame, clock.time(frame.time, mixer.expected))
        yield from mixer.flush()
    if not mixer.written:
        raise MediaError(f"{path}: its sound is too short or cannot be decoded; record it again")


class Mixer:
    """Resamples frames, averages their channels, and lays them end to end.

    It gives out `chunk` samples at a time or, without that, whatever is ready.
    """

    def __init__(self, path: Path, rate: int, chunk: int | None = None) -> None:
        self._path, self._rate, self._chunk = path, rate, chunk
        self.expected = 0.0  # the time at which the last frame ends
        self._resampler: av.AudioResampler | None = None
        self._form: tuple[str, str, int] | None = None
        self._agreement = np.zeros((0, 0))  # between the channels so far
        self._waiting = av.AudioFifo()  # one large frame costs far less than its small ones
        self._skip = self.written = 0  # samples

    def _move(self, position: int) -> Iterator[np.ndarray]:
        """Let the next frame start at this sample, after silence or less what overlaps."""
        yield from self.flush()
        self._skip = max(self.written - position, 0)
        while self.written < position:
            silence = np.zeros(min(position - self.written, _CHUNK), np.float32)
            self.written += len(silence)
            yield silence

    def push(self, frame: av.AudioFrame, time: float) -> Iterator[np.ndarray]:
        _check_rate(self._path, frame.sample_rate)
        if not self._form or abs(time - self.expected) > _SLIP:
            yield from self._move(round(time * self._rate))
            self.expected = time
        self.expected += frame.samples / frame.sample_rate
        form = (frame.format.name, frame.layout.name, frame.sample_rate)
        if form != self._form:
            yield from self.flush()
            self._form = form
            self._resampler = av.AudioResampler("flt", frame.layout, self._rate, self._chunk)
        frame.pts = None
        self._waiting.write(frame)
        if self._waiting.samples >= (self._chunk or 0):
            yield from self._drain()

    def flush(self) -> Iterator[np.ndarray]:
        yield from self._drain()
        yield from self._resample(None)
        self._waiting, self._resampler, self._form = av.AudioFifo(), None, None

    def _drain(self) -> Iterator[np.ndarray]:
        if frame := self._waiting.read():
            frame.pts = None
            yield from self._resample(_mended(frame))

    def _resample(self, frame: av.AudioFrame | None) -> Iterator[np.ndarray]:
        try:
            ready = self._resampler.resample(frame) if self._resampler else []
        except av.FFmpegError as error:
            raise MediaError(
                f"{self._path}: its sound cannot be converted; save it as a stereo WAV"
            ) from error
        for part in ready:
            mono = self._mix(part.to_ndarray().reshape(part.samples, -1))[self._skip :]
            self._skip = max(self._skip - part.samples, 0)
            self.written += len(mono)
            yield mono

    def _mix(self, channels: np.ndarray) -> np.ndarray:
        """A channel wired the wrong way round is turned, or it would cancel the others."""
        count = channels.shape[1]
        if count == 1:
            return channels[:, 0]
        if len(self._agreement) != count:
            self._agreement = np.zeros((count, count))
        swings = np.diff(channels, axis=0)  # an offset or a hum that they share is no agreement
        self._agreement += swings.T @ swings
        powers = self._agreement.diagonal()
        opposed = self._agreement[powers.argmax()] < -0.5 * np.sqrt(powers * powers.max())
        return channels @ (np.where(opposed, -1, 1) / count).astype(np.float32)


def _mended(frame: av.AudioFrame) -> av.AudioFrame:
    """Bridge samples that are no numbers, or absurd ones, before the resampler spreads them."""
    kind = _FLOATS.get(frame.format.name)
    if not kind:
        return frame
    count = frame.samples * (1 if frame.format.is_planar else frame.layout.nb_channels)
    planes = [np.frombuffer(plane, kind, count) for plane in frame.planes]  # type: ignore[call-overload]
    if all(np.abs(plane).max(initial=0) <= LOUDEST for plane in planes):
        return frame
    mended = av.AudioFrame(frame.format.name, frame.layout, frame.samples)
    mended.sample_rate = frame.sample_rate
    for plane, target in zip(planes, mended.planes, strict=True):
        channels = np.frombuffer(target, kind, count).reshape(frame.samples, -1)  # type: ignore[call-overload]
        channels[:] = plane.reshape(channels.shape)
        for channel in channels.T:
            bridge(channel)
    return mended


def _check_rate(path: Path, rate: int) -> None:
    if rate not in SAMPLE_RATES:
        raise MediaError(
            f"{path}: its sound claims {rate:,} samples a second, not {SAMPLE_RATES[0]:,} to "
            f"{SAMPLE_RATES[-1]:,}; save it again at 16,000 or more"
        )


def _open(path: Path) -> AbstractContextManager[InputContainer]:
    if path.is_dir():
        raise _silent(path)
    return open_media(path)


def _silent(path: Path) -> MediaError:
    return AbsentStreamError(f"{path}: has no sound; reading the voice needs a recording of it")


def _sound_stream(path: Path, container: InputContainer) -> av.AudioStream:
    stream = preferred(container.streams.audio)
    if stream is None:
        raise _silent(path)
    if stream.codec_context is None or not stream.rate:
        raise MediaError(f"{path}: FFmpeg cannot decode its sound; save it as WAV")
    _check_rate(path, stream.rate)
    return stream
