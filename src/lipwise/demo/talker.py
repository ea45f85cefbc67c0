"""Films the drawn face mouthing words, one lip shape for each letter."""

import cmath
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

import numpy as np
from PIL import Image

from lipwise.demo.drawing import SIDE, WALL, Lips, head
from lipwise.media.write import write_video

_REST = Lips(44, 0, 0)
_OTHER = Lips(45, 7, 0.4)  # most consonants, and letters of other scripts
_SHAPES = {
    letter: lips
    for letters, lips in {
        "a": Lips(46, 20, 0.2),
        "e": Lips(52, 12, 0.35),
        "iy": Lips(56, 6, 0.8),
        "o": Lips(33, 17, 0),
        "uwq": Lips(27, 6, 0),
        "bmp ": Lips(42, 0, 0),
        "fv": Lips(46, 3, 1),
        "cjsxz": Lips(48, 7, 1),
        "r": Lips(36, 7, 0.3),
    }.items()
    for letter in letters
}
_LETTER_SECONDS = 0.13


@dataclass(frozen=True)
class Take:
    """How one video is performed and filmed."""

    speed: float = 1.0
    pause: float = 0.5  # seconds of stillness before, between and after the words
    size: tuple[int, int] = (320, 256)  # of the picture
    rate: float = 25.0  # pictures a second
    scale: float = 1.0  # of the head; at 1 the eyes are 54 pixels apart
    offset: complex = 0j  # of the head from the middle, in pixels
    tilt: float = 0.0  # degrees
    sway: float = 1.0  # pixels by which the head wanders
    light: float = 1.0

    @classmethod
    def random(cls, seed: int) -> "Take":
        """A take with its own speed, place and light."""
        draw = np.random.default_rng(seed).uniform
        return cls(
            speed=draw(0.85, 1.15),
            pause=draw(0.3, 0.6),
            scale=draw(0.85, 1.1),
            offset=complex(draw(-30, 30), draw(-10, 10)),
            tilt=draw(-8, 8),
            sway=draw(0, 3),
            light=draw(0.7, 1.05),
        )


def film(
    words: str | Sequence[str], path: str | PathLike[str], take: Take | None = None
) -> list[tuple[float, float]]:
    """Write an MP4 of the talker mouthing each word or phrase; return their times in seconds."""
    take = take or Take()
    times, shapes, spans = [0.0], [_REST], []
    now = take.pause
    for word in [words] if isinstance(words, str) else words:
        steps = now + np.arange(len(word) + 2) * _LETTER_SECONDS / take.speed
        times += steps.tolist()
        shapes += [_REST, *(_SHAPES.get(letter, _OTHER) for letter in word.lower()), _REST]
        spans.append((now, times[-1]))
        now = times[-1] + take.pause
    clock = np.arange(round(now * take.rate)) / take.rate
    tracks = [np.interp(clock, times, track) for track in np.transpose(shapes)]
    write_video(Path(path), _pictures(clock, np.transpose(tracks), take), take.rate)
    return spans


def _pictures(clock: np.ndarray, shapes: np.ndarray, take: Take) -> Iterator[np.ndarray]:
    step = cmath.rect(1 / take.scale, math.radians(take.tilt))
    for time, shape in zip(clock, shapes, strict=True):
        wander = take.sway * complex(math.sin(2.1 * time), math.sin(1.3 * time) / 2)
        corner = SIDE / 2 * (1 + 1j) - (complex(*take.size) / 2 + take.offset + wander) * step
        matrix = (step.real, -step.imag, corner.real, step.imag, step.real, corner.imag)
        picture = head(Lips(*shape)).transform(
            take.size, Image.Transform.AFFINE, matrix, Image.Resampling.BILINEAR, fillcolor=WALL
        )
        yield np.asarray(picture.point(lambda value: min(round(value * take.light), 255)))
