"""Still pictures, as phones and scanners save them."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from lipwise.errors import MediaError
from lipwise.media.limits import MAX_PIXELS, check_ordinary, too_large, unreadable
from lipwise.media.names import is_picture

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
        stored.draft(None, (side, side))
        picture = ImageOps.exif_transpose(stored)
        shape = _SHAPES[np.abs(np.log(_SHAPES * picture.height / picture.width)).argmin()]
        shape = 1 if square else shape
        size = (round(side * max(shape, 1)), round(side * max(1 / shape, 1)))
        if picture.mode.startswith("I"):  # 16 bits, which Pillow would clip to 8
            picture = Image.fromarray((np.asarray(picture) >> 8).astype(np.uint8))
        small = picture.convert("RGBA").resize(size, Image.Resampling.BILINEAR)
    return np.array(Image.alpha_composite(Image.new("RGBA", size, "white"), small).convert("RGB"))


def sides(path: Path) -> tuple[int, int]:
    """The shorter and the longer, in pixels. It reads only the header, so it is a quick check."""
    with _opened(path) as stored:
        return min(stored.size), max(stored.size)


@contextmanager
def _opened(path: Path) -> Iterator[Image.Image]:
    """Each of Pillow's readers raises its own kinds of exception, in the block too."""
    try:
        check_ordinary(path)
        with warnings.catch_warnings(action="ignore"):
            stored = Image.open(path, formats=_FORMATS)
    except Image.DecompressionBombError as error:
        raise too_large(path, 2 * (Image.MAX_IMAGE_PIXELS or 0)) from error
    except Exception as error:
        if isinstance(error, OSError) and error.strerror:
            raise unreadable(path, error) from error
        raise MediaError(f"{path}: is not a picture that can be read; save it as JPEG") from error
    with stored:
        # Only a JPEG can be decoded at a fraction of its size.
        if stored.format not in ("JPEG", "MPO") and stored.width * stored.height > MAX_PIXELS:
            raise too_large(path)
        try:
            yield stored
        except Exception as error:
            raise MediaError(f"{path}: is a damaged picture; get a fresh copy") from error
