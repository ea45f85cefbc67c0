"""Mouth crops from a video that already shows only a mouth, framed in any way."""

from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

from lipwise.face.mesh import LIPS, MOUTH_CORNERS, SIDE, landmarks
from lipwise.face.mouth import Cut
from lipwise.frames import CROP, VIDEO_RATE, VIEW
from lipwise.media.picture import Grey, Picture

LOOK_AHEAD = 2 * VIDEO_RATE  # ticks at the start from which the framing is chosen

_SAMPLES = 5  # pictures in which the lips are measured
_WAITING_WIDTH = 320  # pixels to which large pictures are shrunk, twice the most that a crop shows
_ROUNDS = 3  # of measuring and framing again
_MOUTH_WIDTH = 43  # canvas pixels, for an average person while speaking
_MOUTH = 34j  # in the stand-in face, from its middle


class CloseUpCutter:
    """Finds the lips once, and cuts every picture alike. Ready-made crops pass unchanged."""

    def __init__(self) -> None:
        self._waiting: list[tuple[int, Grey]] = []
        self._framing: tuple[complex, float] | None = None

    def push(self, tick: int, picture: Picture) -> list[Cut]:
        step = picture.size.real / _WAITING_WIDTH
        whole = picture.part(picture.size / 2, step, abs(picture.size) / step)
        self._waiting.append((tick, whole))
        return self.finish() if self._framing or tick >= LOOK_AHEAD else []

    def peek(self) -> list[Cut]:
        """Crops are never early: they wait only until the framing is chosen."""
        return []

    def finish(self) -> list[Cut]:
        waiting, self._waiting = self._waiting, []
        if not waiting:
            return []
        self._framing = self._framing or _frame([picture for _, picture in waiting])
        return [(tick, _cut(picture, *self._framing)) for tick, picture in waiting]


def _cut(picture: Grey, centre: complex, step: float) -> np.ndarray:
    """The crop, with the picture's edges drawn out over whatever it does not cover."""
    columns, rows = (np.flatnonzero(depth >= 0.5) for depth in _depths(picture, centre, step, CROP))
    crop = picture.grey(centre, step, CROP)
    if not (len(rows) and len(columns)):
        return crop
    every = np.arange(CROP)
    return crop[every.clip(rows[0], rows[-1])][:, every.clip(columns[0], columns[-1])]


def _depths(picture: Grey, centre: complex, step: float, side: int) -> list[np.ndarray]:
    """How far inside the picture each column, and each row, of a cut lies, in its own pixels."""
    offsets = np.arange(side) + 0.5 - side / 2
    axes = ((centre.real, picture.size.real), (centre.imag, picture.size.imag))
    return [np.minimum(at / step + offsets, (end - at) / step - offsets) for at, end in axes]


def _frame(pictures: list[Grey]) -> tuple[complex, float]:
    """The mouth's centre, and picture pixels for each crop pixel.

    The mesh network knows only whole faces, so the mouth is shown to it set in a drawn one.
    """
    size = pictures[0].size
    centre, first_step = size / 2, size.real / 80
    if size in (CROP * (1 + 1j), VIEW * (1 + 1j)):
        return centre, 1.0
    samples = pictures[:: -(-len(pictures) // _SAMPLES)]
    step = first_step
    for _ in range(_ROUNDS):
        points = np.array([_lips(picture, centre, step) for picture in samples])
        centre += (complex(points[:, LIPS].mean()) - _MOUTH) * step
        centre = complex(np.clip(centre.real, 0, size.real), np.clip(centre.imag, 0, size.imag))
        step *= np.abs(np.diff(points[:, MOUTH_CORNERS])).mean() / _MOUTH_WIDTH
        step = float(np.clip(step, first_step / 2, first_step * 2))
    return centre, step


def _lips(picture: Grey, centre: complex, step: float) -> np.ndarray:
    face, window = _stand_in()
    middle = centre - _MOUTH * step
    columns, rows = _depths(picture, middle, step, SIDE)
    share = window * np.clip(np.minimum(columns, rows[:, None]) / 4, 0, 1)
    grey = picture.grey(middle, step, SIDE)
    skin = np.percentile(grey[share >= share.max() / 2], 60) + 1
    blend = 0.6 * (grey / skin * share + face * (1 - share))
    return landmarks(np.stack([blend] * 3, dtype=np.float32))[0]


@cache
def _stand_in() -> tuple[np.ndarray, np.ndarray]:
    """A mouthless face whose skin is 1, and the soft window through which a mouth shows in it."""
    image = Image.new("L", (SIDE, SIDE), 60)
    draw = ImageDraw.Draw(image)
    draw.ellipse((38, 0, 154, 172), fill=128)
    for side in (-1, 1):
        eye, nostril = 96 + 27 * side, 96 + 7 * side
        draw.ellipse((eye - 11, 62, eye + 11, 72), fill=170)
        draw.ellipse((eye - 5, 62, eye + 5, 72), fill=30)
        draw.line((eye - 14, 53, eye + 14, 53), fill=50, width=4)
        draw.ellipse((nostril - 3, 104, nostril + 3, 108), fill=60)
    y, x = np.mgrid[:SIDE, :SIDE] - SIDE / 2
    window = np.clip(3 * (1.15 - np.hypot(x / 50, (y - _MOUTH.imag) / 36)), 0, 1)
    return np.asarray(image.filter(ImageFilter.GaussianBlur(1.5))) / 128, window
