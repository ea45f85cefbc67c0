"""Making videos in awkward forms, and comparing crops and weights."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image

import lipwise
from lipwise import modelfile

WORDS = ("help me", "no", "water", "yes")


def pictures(path):
    with av.open(str(path)) as container:
        return [frame.to_ndarray(format="rgb24") for frame in container.decode(video=0)]


def save(path, frames, times=None, codec="libx264", pixels="yuv420p", setup=None, options=None):
    """Write RGB arrays as video; `times` are in seconds, and `setup` may alter the stream."""
    times = np.arange(len(frames)) / 25 if times is None else times
    with av.open(str(path), "w", options=options) as container:
        stream = container.add_stream(codec, 25)
        stream.height, stream.width = frames[0].shape[:2]
        stream.pix_fmt, stream.bit_rate = pixels, 2_000_000
        stream.codec_context.time_base = Fraction(1, 1000)
        if setup:
            setup(stream)
        for time, array in zip(times, frames, strict=True):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(array), "rgb24")
            frame.pts, frame.time_base = round(time * 1000), Fraction(1, 1000)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def encode(path, frames, rate=25, codec="libx264", pixels="yuv420p", options=None, setup=None):
    """The same at a constant rate, with `options` for the encoder."""
    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate, options, pix_fmt=pixels)
        stream.height, stream.width = frames[0].shape[:2]
        if setup:
            setup(stream)
        for array in frames:
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(array), "rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def resized(frames, across, down=None):
    height, width = frames[0].shape[:2]
    size = (round(width * across / 2) * 2, round(height * (down or across) / 2) * 2)
    return [np.asarray(Image.fromarray(frame).resize(size)) for frame in frames]


def crops_of(path, out, **options):
    (cropping,) = lipwise.crop(path, out, **options)
    assert cropping.error is None
    return np.load(cropping.crops)


def likeness(first, second, reach=3):
    """For each frame, the best correlation of the mouths over shifts of a few pixels."""

    def unit(crops, y, x):
        mouths = crops[:, 30 + y : 70 + y, 20 + x : 76 + x].reshape(len(crops), -1).astype(float)
        mouths -= mouths.mean(1, keepdims=True)
        return mouths / (np.linalg.norm(mouths, axis=1, keepdims=True) + 1e-9)

    shifts, fixed = range(-reach, reach + 1), unit(first, 0, 0)
    return np.max([(fixed * unit(second, y, x)).sum(1) for y in shifts for x in shifts], axis=0)


def weights(model):
    return modelfile.load(model.path, weights=True).weights


def same_weights(first, second):
    pairs = zip(*(weights(model).values() for model in (first, second)), strict=True)
    return all(np.array_equal(*pair) for pair in pairs)
