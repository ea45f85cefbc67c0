"""A face made of ellipses, real enough for the face networks to follow.

Lengths are in pixels of the canvas of `lipwise.face.mesh`, where the eyes are 54 apart, measured
from the middle of the face.
"""

from functools import cache
from typing import NamedTuple

from PIL import Image, ImageDraw, ImageFilter

SIDE = 256  # of the square that holds the head
WALL = (96, 140, 170)

_ZOOM = 3  # drawn larger and then shrunk, which softens the edges
_MOUTH_Y = 42
_SKIN, _SHADE, _HAIR = (222, 176, 148), (184, 134, 110), (62, 44, 34)


class Lips(NamedTuple):
    width: float  # from corner to corner
    gap: float  # between the lips
    teeth: float  # the share of the gap that the upper teeth fill


def _ellipse(
    draw: ImageDraw.ImageDraw, x: float, y: float, width: float, height: float, fill: object
) -> None:
    box = (x - width / 2, y - height / 2, x + width / 2, y + height / 2)
    draw.ellipse([(edge + SIDE / 2) * _ZOOM for edge in box], fill)  # type: ignore[arg-type]


@cache
def _mouthless() -> Image.Image:
    image = Image.new("RGB", (SIDE * _ZOOM,) * 2, WALL)
    draw = ImageDraw.Draw(image)
    _ellipse(draw, 0, 92, 66, 70, _SHADE)  # neck
    _ellipse(draw, 0, -34, 136, 144, _HAIR)
    for side in (-1, 1):
        _ellipse(draw, 60 * side, -6, 14, 34, _SHADE)  # ear
    _ellipse(draw, 0, 2, 118, 164, _SKIN)
    _ellipse(draw, 0, 4, 14, 34, (208, 160, 134))  # nose
    _ellipse(draw, 0, 17, 28, 12, _SHADE)
    _ellipse(draw, 0, 12, 13, 13, (230, 186, 160))
    for side in (-1, 1):
        _ellipse(draw, 27 * side, -22, 28, 16, _SHADE)
        _ellipse(draw, 27 * side, -21, 21, 9, (240, 236, 230))
        _ellipse(draw, 27 * side, -21, 9, 9, (50, 38, 30))
        _ellipse(draw, 28 * side, -35, 28, 5, _HAIR)
        _ellipse(draw, 7 * side, 19, 6, 4, (96, 60, 50))  # nostril
    return image.filter(ImageFilter.GaussianBlur(_ZOOM))


def head(lips: Lips) -> Image.Image:
    """The head, (SIDE, SIDE) RGB, with its lips so."""
    image = _mouthless().copy()
    draw = ImageDraw.Draw(image)
    y = _MOUTH_Y + lips.gap / 4
    _ellipse(draw, 0, y, lips.width, lips.gap + 13, (176, 92, 88))
    _ellipse(draw, 0, y, lips.width - 6, lips.gap + 1.5, (58, 22, 24))
    if (teeth := lips.gap * lips.teeth) > 0.5:
        _ellipse(draw, 0, y - (lips.gap - teeth) / 2, lips.width * 0.55, teeth, (236, 232, 220))
    return image.reduce(_ZOOM)
