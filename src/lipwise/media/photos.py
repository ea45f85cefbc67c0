"""Still pictures, as phones and scanners save them."""

import math
import warnings
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from lipwise.errors import MediaError
from lipwise.media.names import is_picture

MAX_PIXELS = 2 * Image.MAX_IMAGE_PIXELS if Image.MAX_IMAGE_PIXELS else 0  # Pillow refuses more

# Some of Pillow's other readers start programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "BMP", "GIF", "TIFF", "PPM")
_SHAPES = np.array([1 / 4, 1 / 3, 1 / 2, 3 / 4, 1, 4 / 3, 2, 3, 4])  # width over height


def is_photo(path: Path) -> bool:
    """By its name. HEIC counts, so that it is refused and not passed over."""
    return is_picture(path) or path.suffix.lower() in (".avif", ".gif", ".heic", ".heif", ".jfif")


def photo(path: Path, side: int, *, square: bool = False) -> np.ndarray:
    """(height, width, 3) uint8, upright and on white, with `side` pixels on its shorter side.

    It is stretched a little to the nearest of a few shapes, so that pictures can share a batch.
    """
    with _opened(path) as stored:
        try:
            stored.draft(None, (side, side))
            picture = ImageOps.exif_transpose(stored)
            shape = _SHAPES[np.abs(np.log(_SHAPES * picture.height / picture.width)).argmin()]
            shape = 1 if square else shape
            size = (round(side * max(shape, 1)), round(side * max(1 / shape, 1)))
            if picture.mode.startswith("I"):  # 16 bits, which Pillow would clip to 8
                picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
            small = picture.convert("RGBA").resize(size, Image.Resampling.BILINEAR)
        except (OSError, ValueError, SyntaxError) as error:
            raise MediaError(f"{path}: is a damaged picture; get a fresh copy") from error
    return np.array(Image.alpha_composite(Image.new("RGBA", size, "white"), small).convert("RGB"))


def sides(path: Path) -> tuple[int, int]:
    """The shorter and the longer, in pixels. It reads only the header, so it is a quick check."""
    with _opened(path) as stored:
        return min(stored.size), max(stored.size)


def _opened(path: Path) -> Image.Image:
    try:
        if path.exists() and not path.is_file():
            raise OSError(0, "not an ordinary file")
        with warnings.catch_warnings(action="ignore"):
            return Image.open(path, formats=_FORMATS)
    except Image.DecompressionBombError as error:
        most = math.floor(MAX_PIXELS / 1e6)
        raise MediaError(f"{path}: has over {most} million pixels; shrink it") from error
    except (OSError, ValueError) as error:
        if cause := getattr(error, "strerror", None):
            raise MediaError(f"{path}: cannot be opened ({cause}); check the path") from error
        raise MediaError(f"{path}: is not a picture that can be read; save it as JPEG") from error
