"""Recordings that are already arrays: the `.npz` files of the usual LRW preparation."""

import math
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from numpy.lib import format as npy

from lipwise.errors import AbsentStreamError, MediaError
from lipwise.frames import CROP, SAMPLE_RATE
from lipwise.media.limits import MAX_SECONDS, check_ordinary, too_long, unreadable

MAX_BYTES = 1 << 30  # unpacked
LOUDEST = 1e6  # times full scale; some programs write 16-bit values into float files

_BT_601 = np.array([0.299, 0.587, 0.114], np.float32)
_CHUNK = 1 << 16  # samples that are converted at once


def is_array(path: Path) -> bool:
    return path.suffix.lower() == ".npz"


def holds_crops(path: Path) -> bool:
    return len(_form(path)[0]) > 1


def stored_crops(path: Path) -> np.ndarray:
    """(time, CROP, CROP) uint8."""
    shape, kind = _form(path)
    if len(shape) == 1:
        raise AbsentStreamError(f"{path}: has no picture; lipreading needs mouth crops")
    if kind != np.uint8 or shape[1:] not in ((CROP, CROP), (CROP, CROP, 3)):
        raise MediaError(
            f"{path}: holds {kind} of shape {shape}; save uint8 (time, {CROP}, {CROP})"
        )
    data = _data(path)
    if data.ndim == 3:
        return data
    return np.stack([(crop @ _BT_601 + 0.5).astype(np.uint8) for crop in data])


def stored_sound(path: Path) -> Iterator[np.ndarray]:
    """Chunks of float32 samples, which are taken to be at 16 kHz."""
    shape, kind = _form(path)
    if len(shape) != 1:
        raise AbsentStreamError(f"{path}: has no sound; reading the voice needs a waveform")
    if shape[0] > MAX_SECONDS * SAMPLE_RATE:
        raise too_long(path)
    scale = 1 if kind.kind == "f" else 2.0 ** (8 * kind.itemsize - 1)
    data = _data(path)
    for start in range(0, len(data), _CHUNK):
        with np.errstate(all="ignore"):
            chunk = data[start : start + _CHUNK].astype(np.float32) / scale - (kind.kind == "u")
        yield bridge(chunk)


def bridge(samples: np.ndarray) -> np.ndarray:
    """In place, draw a line over samples that are not numbers or are beyond `LOUDEST`."""
    sound = np.abs(samples) <= LOUDEST
    if not sound.all():
        good, bad = np.flatnonzero(sound), np.flatnonzero(~sound)
        samples[bad] = np.interp(bad, good, samples[good]) if len(good) else 0
    return samples


def _form(path: Path) -> tuple[tuple[int, ...], np.dtype]:
    """The shape and the type, from the header alone."""
    with _member(path) as member:
        first = npy.read_magic(member) == (1, 0)
        shape, _, kind = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(member)
    if min(shape, default=0) < 1 or kind.kind not in "fiu":
        raise MediaError(f"{path}: is damaged or holds no frames or samples; save it again")
    if math.prod(shape) * kind.itemsize > MAX_BYTES:
        raise MediaError(f"{path}: unpacks to over {MAX_BYTES >> 30} GB; cut it into parts")
    return shape, kind


def _data(path: Path) -> np.ndarray:
    with _member(path) as member:
        return npy.read_array(member, allow_pickle=False)


@contextmanager
def _member(path: Path) -> Iterator[IO[bytes]]:
    try:
        check_ordinary(path)
        file = path.open("rb")
    except OSError as error:
        raise unreadable(path, error) from error
    try:
        with file, zipfile.ZipFile(file) as archive, archive.open("data.npy") as member:
            yield member
    except Exception as error:  # zipfile, its codecs and NumPy's parser raise a dozen kinds
        raise MediaError(f"{path}: is damaged or has no array named data; save it again") from error
