"""What a camera or a microphone hands over, as pictures and sound frames."""

from pathlib import Path

import av
import numpy as np

from lipwise.errors import MediaError, UsageError
from lipwise.media.picture import Picture
from lipwise.media.video import PictureMaker

MAX_LIVE_PIXELS = 4096 * 2304
RATES = range(4000, 384_001)

Shot = np.ndarray | av.VideoFrame | bytes | memoryview  # RGB or grey uint8, a frame, or a JPEG

_SMALLEST = 16  # pixels on a side


class Camera:
    def __init__(self, name: Path) -> None:
        self._name, self._maker = name, PictureMaker(name)
        self._jpeg = av.CodecContext.create("mjpeg", "r")
        self._jpeg.thread_count = 1
        self._jpeg.options = {"max_pixels": str(MAX_LIVE_PIXELS)}

    def picture(self, shot: Shot) -> Picture:
        if isinstance(shot, bytes | memoryview):
            shot = self._decoded(shot)
        elif not isinstance(shot, av.VideoFrame):
            shot = np.asarray(shot)
            if shot.dtype != np.uint8 or shot.ndim < 2 or shot.shape[2:] not in ((), (3,)):
                raise UsageError(
                    f"a picture is {shot.dtype} of shape {shot.shape}; give uint8 of shape "
                    "(height, width) or (height, width, 3)"
                )
            self._check_size(*shot.shape[:2])
            layout = "rgb24" if shot.ndim == 3 else "gray"
            shot = av.VideoFrame.from_ndarray(np.ascontiguousarray(shot), layout)
        self._check_size(shot.height, shot.width)
        return self._maker.make(shot, 1.0)

    def _decoded(self, jpeg: bytes | memoryview) -> av.VideoFrame:
        try:
            # An empty packet would tell the decoder that the stream has ended.
            return self._jpeg.decode(av.Packet(bytes(jpeg) or b" "))[0]
        except (av.FFmpegError, IndexError) as error:
            raise MediaError(
                f"{self._name}: a picture is not a JPEG of at most {MAX_LIVE_PIXELS:,} pixels; "
                "send smaller JPEGs"
            ) from error

    def _check_size(self, height: int, width: int) -> None:
        if min(height, width) < _SMALLEST or height * width > MAX_LIVE_PIXELS:
            raise MediaError(
                f"{self._name}: a picture is {width}x{height}; give at least {_SMALLEST} pixels "
                f"on a side, and at most {MAX_LIVE_PIXELS:,} in all"
            )


def checked_samples(samples: np.ndarray, rate: int) -> np.ndarray:
    """(time, channels) float32, from floats at full scale 1 or signed integers at their own."""
    samples = np.asarray(samples)
    channels = samples.shape[1] if samples.ndim == 2 else 1
    if samples.dtype.kind not in "fi" or samples.ndim not in (1, 2) or not 1 <= channels <= 8:
        raise UsageError(
            f"samples are {samples.dtype} of shape {samples.shape}; give floats or signed integers "
            "of shape (time,) or (time, channels), with at most 8 channels"
        )
    if rate not in RATES:
        raise UsageError(f"the sample rate is {rate}; give one from {RATES[0]} to {RATES[-1]}")
    scale = -np.iinfo(samples.dtype).min if samples.dtype.kind == "i" else 1
    return samples.reshape(-1, channels).astype(np.float32) / np.float32(scale)


def sound_frame(samples: np.ndarray, rate: int) -> av.AudioFrame:
    """Of (time, channels) float32."""
    interleaved = np.ascontiguousarray(samples).reshape(1, -1)
    frame = av.AudioFrame.from_ndarray(interleaved, "flt", f"{samples.shape[1]}c")
    frame.sample_rate = int(rate)
    return frame
